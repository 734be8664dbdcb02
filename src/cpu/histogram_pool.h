// Memory for nodes' histograms. A slot that is given back is the next to be taken, while it is
// still in cache, and memory is allocated only when the slots that exist are all in use.
#pragma once

#include <vector>

#include "base/fixed_point.h"
#include "memory/array.h"

namespace ell::cpu {

constexpr int kNoSlot = -1;

class HistogramPool {
 public:
  HistogramPool(const Budget& budget, Index slot_cells, int slots)
      : budget_(budget), slot_cells_(slot_cells), capacity_(slots) {
    budget.require(Side::kHost, slots * slot_cells * Index{sizeof(GradientSum)});
  }

  bool exhausted() const { return free_.empty() && made() == capacity_; }

  int take() {
    if (free_.empty()) grow();
    const int slot = free_.back();
    free_.pop_back();
    return slot;
  }

  void give_back(int& slot) {
    if (slot != kNoSlot) free_.push_back(slot);
    slot = kNoSlot;
  }

  GradientSum* operator[](int slot) const { return slots_[slot]; }

 private:
  int made() const { return static_cast<int>(slots_.size()); }

  // In blocks that are large enough for huge pages.
  void grow() {
    constexpr Index kBlockCells = (Index{8} << 20) / sizeof(GradientSum);
    const auto count =
        static_cast<int>(lesser<Index>(divide_up(kBlockCells, slot_cells_), capacity_ - made()));
    blocks_.emplace_back(budget_, Place::kHeap, count * slot_cells_);
    for (int i = 0; i < count; ++i) slots_.push_back(&blocks_.back()[i * slot_cells_]);
    for (int i = 1; i <= count; ++i) free_.push_back(made() - i);
  }

  Budget budget_;
  Index slot_cells_;
  int capacity_;
  std::vector<Array<GradientSum>> blocks_;
  std::vector<GradientSum*> slots_;
  std::vector<int> free_;
};

}  // namespace ell::cpu

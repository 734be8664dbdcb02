// Scores, by walking binned rows down the trees.
#pragma once

#include <algorithm>

#include "comm/comm.h"
#include "score/runner.h"
#include "score/scorer.h"
#include "score/walk.h"

namespace ell {

// The rows of a set that lie in one stretch of a page.
struct Visitors {
  PageView page;
  Index first;  // among the set's rows
  Index count;
  const Index* picked;  // their numbers among all rows; null if none is left out
  Index page_top;       // likewise

  ELL_SHARED int row(Index i) const {
    return static_cast<int>(picked != nullptr ? picked[first + i] - page_top : i);
  }
};

// Adds the trees' leaves to `margins` or, if that is null, writes the first tree's to `leaves`.
template <class Row, class Runner>
void walk_rows(Runner& runner, WalkView walk, Visitors visitors, Index stride, double* margins,
               int* leaves) {
  constexpr int kLanes = Runner::kLanes;
  const Index steps = Index{40} * kLanes * walk.tree_count;
  runner.each(
      divide_up(visitors.count, kLanes), steps, ELL_LAMBDA(Index visit) {
        const Index first = visit * kLanes;
        const auto lanes = static_cast<int>(lesser<Index>(kLanes, visitors.count - first));
        Row rows[kLanes];
        for (int i = 0; i < kLanes; ++i) {
          rows[i] = Row::at(visitors.page, visitors.row(first + lesser(i, lanes - 1)));
        }
        for (int t = 0; t < walk.tree_count; ++t) {
          const WalkedTree tree = walk.trees[t];
          int at[kLanes];
          walk.template find_leaves<kLanes>(tree, rows, at);
          if (margins == nullptr) {
            for (int i = 0; i < lanes; ++i) leaves[visitors.first + first + i] = at[i];
            return;
          }
          for (int k = 0; k < walk.leaf_size; ++k) {
            double* mine = margins + (tree.output + k) * stride + visitors.first + first;
            for (int i = 0; i < lanes; ++i)
              mine[i] += walk.values[Index{at[i]} * walk.leaf_size + k];
          }
        }
      });
}

template <class Runner>
void start_at(Runner& runner, double intercept, LabelColumns labels, double* margins) {
  runner.each(
      labels.rows, 2,
      ELL_LAMBDA(Index row) { margins[row] = starting_margin(intercept, labels.offset, row); });
}

template <class Runner>
void copy_visitors(Runner& runner, Visitors visitors, const double* from, double* to) {
  runner.each(
      visitors.count, 2, ELL_LAMBDA(Index i) { to[visitors.first + i] = from[visitors.row(i)]; });
}

template <class Runner>
class WalkedScores final : public Scores {
 public:
  WalkedScores(Runner& runner, const RowSet& set, int outputs)
      : runner_(runner),
        data_(set.data),
        layout_(set.data.features),
        outputs_(outputs),
        reader_(runner, set.pages) {
    picked_.resize(set.picked.size() - std::count(set.picked.begin(), set.picked.end(), 0));
    for (Index row = 0, count = 0; count < std::ssize(picked_); ++row) {
      picked_[count] = row;
      count += set.picked[row] != 0 ? 1 : 0;
    }
    if (!set.picked.empty()) picked_there_ = array_of(runner, picked_);
    gather_labels(set);
    margins_ = runner.template array<double>(labels_.rows * outputs);
    walk_ = runner.template array<char>(kUsualWalkBytes);
  }

  const LabelColumns& labels() const override { return labels_; }
  const double* margins() const override { return margins_.data(); }

  void restart(const std::vector<double>& intercept) override {
    for (int k = 0; k < outputs_; ++k) {
      start_at(runner_, intercept[k], labels_, &margins_[k * labels_.rows]);
    }
  }

  void add(const Forest& forest, const std::vector<int>& trees) override {
    if (!trees.empty()) walk(forest, trees, margins_.data(), nullptr);
  }

  void find_leaves(const Forest& forest, int tree, int* leaves) override {
    walk(forest, {tree}, nullptr, leaves);
  }

 private:
  static constexpr Index kUsualWalkBytes = Index{1} << 16;

  // Where the set's rows from the `row`-th of all on begin.
  Index rank_of(Index row) const {
    if (picked_there_.data() == nullptr) return row;
    return std::lower_bound(picked_.begin(), picked_.end(), row) - picked_.begin();
  }

  Visitors visitors_of(const PageView& page, Index top) const {
    const Index first = rank_of(top);
    return {page, first, rank_of(top + page.rows) - first, picked_there_.data(), top};
  }

  // Copies the set's rows among `count` values, the first of which is that of row `top`.
  template <class T>
  void gather(const T* from, Index top, Index count, T* to) const {
    constexpr Index kBlock = Index{1} << 16;
    if (picked_there_.data() == nullptr) return runner_.copy(to + top, from, count * sizeof(T));
    std::vector<T> block(lesser(kBlock, count));
    for (Index done = 0; done < count; done += kBlock) {
      const Index length = lesser(kBlock, count - done);
      const Index first = rank_of(top + done);
      const Index kept = rank_of(top + done + length) - first;
      runner_.copy(block.data(), from + done, length * sizeof(T));
      for (Index i = 0; i < kept; ++i) block[i] = block[picked_[first + i] - top - done];
      runner_.copy(to + first, block.data(), kept * sizeof(T));
    }
  }

  void gather_labels(const RowSet& set) {
    const PageShape& shape = set.pages.front().shape;
    const Index rows = rank_of(data_.totals.rows);
    columns_ = runner_.template array<double>(rows * shape.labels_a_row());
    Index top = 0;
    for (const Page& page : set.pages) {
      const PageView view = page.view();
      for (Index k = 0; k < shape.labels_a_row(); ++k) {
        const double* from = view.outcome + k * view.outcome_stride;
        if (on_card(page.places[kLabels])) {
          copy_visitors(runner_, visitors_of(view, top), from, &columns_[k * rows]);
        } else {
          gather(from, top, page.rows, &columns_[k * rows]);
        }
      }
      top += page.rows;
    }
    runner_.wait();
    if (set.groups.data() != nullptr) {
      groups_ = runner_.template array<int>(rows);
      gather(set.groups.data(), 0, set.groups.size(), groups_.data());
    }
    Comm& comm = runner_.comm();
    labels_ = {rows,
               shape.outcomes,
               columns_.data(),
               shape.weighted ? &columns_[shape.outcomes * rows] : nullptr,
               shape.has_offset ? &columns_[(shape.labels_a_row() - 1) * rows] : nullptr,
               groups_.data(),
               comm.sum(rows),
               comm.size() > 1 ? &comm : nullptr};
  }

  void walk(const Forest& forest, const std::vector<int>& trees, double* margins, int* leaves) {
    if (labels_.rows == 0) return;
    const RowFormat& format = data_.format;
    const Walk walk(forest, trees, outputs_, data_.features, format, layout_);
    const auto bytes = static_cast<Index>(walk.bytes().size());
    if (bytes > walk_.size()) {
      runner_.wait();
      walk_ = runner_.template array<char>(bytes + bytes / 2);
    }
    runner_.copy(walk_.data(), walk.bytes().data(), bytes);
    const bool is_wide = std::any_of(format.bands.begin(), format.bands.end(),
                                     [](BandBytes band) { return band.bits == 16; });
    const auto walk_stretch =
        format.entry_bytes == 2   ? walk_rows<ListedCells<std::uint16_t>, Runner>
        : format.entry_bytes == 4 ? walk_rows<ListedCells<std::uint32_t>, Runner>
        : is_wide                 ? walk_rows<DenseRow<true>, Runner>
                                  : walk_rows<DenseRow<false>, Runner>;
    Index top = 0;
    reader_.for_each([&](const PageView& page) {
      walk_stretch(runner_, walk.view_at(walk_.data()), visitors_of(page, top), labels_.rows,
                   margins, leaves);
      top += page.rows;
    });
  }

  Runner& runner_;
  const BinnedData& data_;
  HistogramLayout layout_;
  int outputs_;
  Runner::Reader reader_;
  std::vector<Index> picked_;
  Array<Index> picked_there_;
  Array<double> columns_;
  Array<int> groups_;
  LabelColumns labels_{};
  Array<double> margins_;
  Array<char> walk_;
};

}  // namespace ell

// A valid forest in the forms that predictions take. Those that are dear are made when first
// needed.
#pragma once

#include <optional>
#include <utility>

#include "memory/depot.h"
#include "model/explainer.h"
#include "model/symbol_forest.h"

namespace ell {

class ReadyForest {
 public:
  explicit ReadyForest(Predictor predictor) : predictor_(std::move(predictor)) {
    for (const TreeSpan& tree : predictor_.trees) steps_a_row_ += tree.depth;
  }

  const Predictor& predictor() const { return predictor_; }

  void set_link(InverseLink link) { predictor_.link = link; }

  // Of walking a row down every tree, at most.
  Index steps_a_row() const { return steps_a_row_; }

  // Null for a few rows, and until walking has cost as much as making the symbols would.
  const SymbolForest* symbols_for(Index rows, CrownLimit limit) {
    constexpr Index kLeastRows = 40;
    constexpr Index kStepsANode = 16;
    if (rows < kLeastRows) return nullptr;
    walked_ += rows * (steps_a_row_ + predictor_.columns());
    if (walked_ < kStepsANode * std::ssize(predictor_.steps)) return nullptr;
    walked_ = kStepsANode * std::ssize(predictor_.steps);
    return &symbols(limit);
  }

  const SymbolForest& symbols(CrownLimit limit) {
    if (!symbols_ || limit.splits != limit_.splits) symbols_.emplace(predictor_, limit_ = limit);
    return *symbols_;
  }

  const Explainer& explainer(Span<const double> cover) {
    if (!explainer_) explainer_.emplace(predictor_, cover);
    return *explainer_;
  }

  Depot::Shelf& shelf() const { return *shelf_; }

  // No other forest of this process has had it.
  Index serial() const { return serial_; }

 private:
  Predictor predictor_;
  Index steps_a_row_ = 0;
  Index walked_ = 0;
  CrownLimit limit_{};
  std::optional<SymbolForest> symbols_;
  std::optional<Explainer> explainer_;
  std::shared_ptr<Depot::Shelf> shelf_ = Depot::shared_shelf();
  Index serial_ = ++last_serial_;
  static inline Index last_serial_ = Depot::kNoStock;
};

}  // namespace ell

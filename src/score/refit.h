// Sets each leaf of a tree to a weighted quantile of its rows' residuals.
//
// Nothing is sorted. The quantile's key is found a digit at a time: a pass adds up, for each leaf,
// the weight of each next digit among the rows whose keys begin with the digits known so far.
#pragma once

#include "comm/comm.h"
#include "loss/quantile.h"
#include "score/runner.h"
#include "score/scorer.h"

namespace ell {

struct QuantileSearch {
  std::uint64_t key;    // the digits known so far
  Index below;          // the weight of the keys that are less than any with those digits
  QuantileRanks ranks;  // `high` is zero for a node that has no rows of its own
  double quantile;
};

// A table has a cell for each node and digit. Several copies of it keep threads apart. All its
// cells are zero between passes.
struct DigitTables {
  std::uint64_t* cells;
  Index nodes;
  int bits;
  Index copies;

  ELL_SHARED Index size() const { return nodes << bits; }
};

struct KeyedRows {
  LabelColumns labels;
  WholeWeights whole;
  const int* leaves;
  std::uint64_t* keys;
};

template <class Runner>
void key_residuals(Runner& runner, KeyedRows rows, const double* margins) {
  runner.each(
      rows.labels.rows, 2, ELL_LAMBDA(Index row) {
        rows.keys[row] = key_of_number(rows.labels.outcome[row] - margins[row]);
      });
}

// Gives each cell its sum over the ranks, or its largest value. MPI is told of signed numbers,
// which order the unsigned ones once their top bits are flipped.
template <class Runner>
void fold_ranks(Runner& runner, Comm& comm, DigitTables tables, Fold fold) {
  const Index top_bit = fold == Fold::kMax ? std::numeric_limits<Index>::min() : 0;
  const Index bytes = tables.size() * Index{sizeof(Index)};
  std::vector<Index> cells(tables.size());
  runner.copy(cells.data(), tables.cells, bytes);
  for (Index& cell : cells) cell ^= top_bit;
  comm.all_reduce(cells, fold);
  for (Index& cell : cells) cell ^= top_bit;
  runner.copy(tables.cells, cells.data(), bytes);
}

// Calls `visit(row, table)` for each row, then gathers the copies of all ranks into the first:
// their sum, or their largest.
template <bool kAdds, class Runner, class Visit>
void fill_tables(Runner& runner, const LabelColumns& labels, DigitTables tables, Visit visit) {
  const Index rows = labels.rows;
  const Index length = Runner::kSharesCells || rows == 0 ? 1 : divide_up(rows, tables.copies);
  runner.each(
      divide_up(rows, length), 4 * length, ELL_LAMBDA(Index part) {
        std::uint64_t* table = tables.cells + part % tables.copies * tables.size();
        const Visit mine = visit;
        const Index end = lesser((part + 1) * length, rows);
        for (Index row = part * length; row < end; ++row) mine(row, table);
      });
  runner.each(
      tables.copies > 1 ? tables.size() : 0, 2 * tables.copies, ELL_LAMBDA(Index cell) {
        std::uint64_t all = 0;
        for (Index copy = 0; copy < tables.copies; ++copy) {
          std::uint64_t& part = tables.cells[copy * tables.size() + cell];
          all = kAdds ? all + part : greater(all, part);
          part = 0;
        }
        tables.cells[cell] = all;
      });
  if (labels.comm != nullptr)
    fold_ranks(runner, *labels.comm, tables, kAdds ? Fold::kSum : Fold::kMax);
}

// The first `known` bits of each search's key are settled.
template <class Runner>
void find_next_digits(Runner& runner, KeyedRows rows, DigitTables tables, QuantileSearch* searches,
                      int known, double level) {
  const std::uint64_t unknown = ~std::uint64_t{0} >> known;
  const int shift = greater(64 - known - tables.bits, 0);
  // Until the exponent is known, too many rows match for a branch to be predicted.
  const bool few_match = known > 12;
  fill_tables<true>(
      runner, rows.labels, tables, ELL_LAMBDA(Index row, std::uint64_t* table) {
        const Index leaf = rows.leaves[row];
        const std::uint64_t key = rows.keys[row];
        const std::uint64_t difference = (key ^ searches[leaf].key) & ~unknown;
        if (difference * few_match != 0) return;
        Runner::add(&table[(leaf << tables.bits) + ((key & unknown) >> shift)],
                    rows.whole(rows.labels.weight(row)) * (difference == 0));
      });
  runner.each(
      tables.nodes, Index{2} << tables.bits, ELL_LAMBDA(Index node) {
        const int digits = 1 << tables.bits;
        std::uint64_t* weights = tables.cells + (node << tables.bits);
        QuantileSearch search = searches[node];
        if (known == 0) {
          std::uint64_t total = 0;
          for (int digit = 0; digit < digits; ++digit) total += weights[digit];
          search = {0, 0, quantile_ranks(level, static_cast<Index>(total)), 0};
        }
        if (search.ranks.high > 0) {
          std::uint64_t digit = 0;
          while (search.below + static_cast<Index>(weights[digit]) < search.ranks.low) {
            search.below += static_cast<Index>(weights[digit++]);
          }
          search.key |= digit << shift;
          if (shift == 0)
            search.below += static_cast<Index>(weights[digit]);  // now, through the key
          for (int cell = 0; cell < digits; ++cell) weights[cell] = 0;
        }
        searches[node] = search;
      });
}

// Once the keys are whole. The least key above each is found as the largest complement.
template <class Runner>
void finish_searches(Runner& runner, KeyedRows rows, DigitTables tables, QuantileSearch* searches) {
  tables.bits = 0;
  fill_tables<false>(
      runner, rows.labels, tables, ELL_LAMBDA(Index row, std::uint64_t* table) {
        const int leaf = rows.leaves[row];
        const std::uint64_t key = rows.labels.weight(row) > 0 ? rows.keys[row] : 0;
        Runner::raise(&table[leaf], ~key * (key > searches[leaf].key));
      });
  runner.each(
      tables.nodes, 10, ELL_LAMBDA(Index node) {
        QuantileSearch& search = searches[node];
        const std::uint64_t high =
            search.below < search.ranks.high ? ~tables.cells[node] : search.key;
        if (search.ranks.high > 0) {
          search.quantile = halfway(number_of_key(search.key), number_of_key(high));
        }
        tables.cells[node] = 0;
      });
}

template <class Runner>
class QuantileRefit {
 public:
  QuantileRefit(Runner& runner, const Loss& loss, Scores& scores)
      : runner_(runner),
        loss_(loss),
        scores_(scores),
        leaves_(runner.template array<int>(rows())),
        keys_(runner.template array<std::uint64_t>(rows())) {
    make_room(kUsualNodes);
  }

  void refit(Forest& forest, int tree, double max_step) {
    const int first = forest.tree_start[tree];
    const int nodes = forest.tree_start[tree + 1] - first;
    make_room(nodes);
    scores_.find_leaves(forest, tree, leaves_.data());
    for (int k = 0; k < forest.leaf_size; ++k) {
      const std::vector<QuantileSearch> found =
          search(forest.leaf_size > 1 ? k : tree % loss_.outputs, nodes);
      const auto value = [&](int node) -> double& {
        return forest.value[Index{first + node} * forest.leaf_size + k];
      };
      // Children follow their parent, which takes their mean.
      for (int node = nodes - 1; node >= 0; --node) {
        value(node) = lesser(greater(found[node].quantile, -max_step), max_step);
        if (forest.feature[first + node] == kLeaf) continue;
        const int left = forest.left[first + node];
        const double share = forest.cover[first + left] / forest.cover[first + node];
        value(node) = share * value(left) + (1 - share) * value(left + 1);
      }
    }
  }

 private:
  static constexpr Index kUsualNodes = 1024;
  static constexpr Index kMostCopies = 32;

  Index rows() const { return scores_.labels().rows; }

  // Clearing and reading the tables must cost less than filling them. All ranks' are alike.
  Index cells_for(Index nodes) const {
    return greater(scores_.labels().all_rows / runner_.comm().size() / 2, 16 * nodes);
  }

  void make_room(Index nodes) {
    if (nodes <= searches_.size()) return;
    runner_.wait();
    searches_ = zeros_of<QuantileSearch>(runner_, nodes + nodes / 2);
    cells_ = zeros_of<std::uint64_t>(runner_, cells_for(searches_.size()));
  }

  std::vector<QuantileSearch> search(int output, Index nodes) {
    const Index cells_a_node = cells_for(nodes) / nodes;
    const int bits = lesser(exponent_of(static_cast<double>(cells_a_node)), 8);
    const DigitTables tables{cells_.data(), nodes, bits, lesser(cells_a_node >> bits, kMostCopies)};
    const KeyedRows keyed{scores_.labels(),
                          WholeWeights(loss_.weight_exponent, scores_.labels().all_rows),
                          leaves_.data(), keys_.data()};
    key_residuals(runner_, keyed, scores_.margins() + output * rows());
    const double level = loss_.family == Family::kQuantile ? loss_.levels[output] : 0.5;
    for (int known = 0; known < 64; known += bits) {
      find_next_digits(runner_, keyed, tables, searches_.data(), known, level);
    }
    finish_searches(runner_, keyed, tables, searches_.data());
    std::vector<QuantileSearch> found(nodes);
    runner_.copy(found.data(), searches_.data(), nodes * Index{sizeof(QuantileSearch)});
    return found;
  }

  Runner& runner_;
  Loss loss_;
  Scores& scores_;
  Array<int> leaves_;
  Array<std::uint64_t> keys_;
  Array<QuantileSearch> searches_;
  Array<std::uint64_t> cells_;
};

}  // namespace ell

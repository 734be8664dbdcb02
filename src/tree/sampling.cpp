#include "tree/sampling.h"

#include <algorithm>
#include <numeric>

namespace ell {
namespace {

enum Purpose { kRows, kTreeColumns, kLevelColumns, kNodeColumns };

Index share_of(const std::vector<int>& columns, double share) {
  return greater<Index>(std::llround(share * static_cast<double>(columns.size())), 1);
}

}  // namespace

RowSampler::RowSampler(const SamplingSettings& settings, int round, const SizeCounts& sizes)
    : key_(derive(derive(settings.seed, round), kRows)),
      first_row_(settings.first_row),
      least_(settings.rows),
      rate_(0) {
  if (!settings.by_gradient) return;
  // Rows that are fitted already still have Hessians, so they keep some chance.
  least_ = settings.rows / 8;
  const auto rows = static_cast<double>(std::accumulate(sizes.begin(), sizes.end(), Index{0}));
  // Positive doubles are ordered as their bits are, so this bisects the rate.
  auto low = bit_cast<std::uint64_t>(0x1p-400);
  auto high = bit_cast<std::uint64_t>(1.0);
  while (high - low > 1) {
    const std::uint64_t middle = (low + high) / 2;
    rate_ = bit_cast<double>(middle);
    double expected = 0;
    for (int slot = 0; slot < kExponentSlots; ++slot) {
      expected += static_cast<double>(sizes[slot]) * chance_of(slot);
    }
    (expected < settings.rows * rows ? low : high) = middle;
  }
}

ColumnSampler::ColumnSampler(const SamplingSettings& settings, Index features)
    : settings_(settings), features_(features) {
  for (int j = 0; j < features; ++j) {
    if (settings.column_weights.empty() || settings.column_weights[j] > 0) eligible_.push_back(j);
  }
  columns_a_tree_ = share_of(eligible_, settings.columns_by_tree);
}

void ColumnSampler::start_round(int round) {
  key_ = derive(settings_.seed, round);
  columns_ = choose(eligible_, columns_a_tree_, derive(key_, kTreeColumns));
  std::ranges::sort(columns_);
}

ColumnMask ColumnSampler::mask(int output, int depth, Key path) const {
  const std::vector<int> level = choose(columns_, share_of(columns_, settings_.columns_by_level),
                                        derive(derive(derive(key_, kLevelColumns), output), depth));
  return mask_of(choose(level, share_of(level, settings_.columns_by_node),
                        derive(derive(key_, kNodeColumns), output) ^ path));
}

// The first to arrive, of exponential waits whose rates are the weights, in no set order.
std::vector<int> ColumnSampler::choose(const std::vector<int>& from, Index count, Key key) const {
  if (count == std::ssize(from)) return from;
  const std::vector<double>& weights = settings_.column_weights;
  std::vector<std::pair<double, int>> waits;
  waits.reserve(from.size());
  for (const int j : from) {
    waits.emplace_back(weights.empty() ? -draw(key, j) : -log_of(draw(key, j)) / weights[j], j);
  }
  std::nth_element(waits.begin(), waits.begin() + count, waits.end());
  std::vector<int> chosen(count);
  for (Index i = 0; i < count; ++i) chosen[i] = waits[i].second;
  return chosen;
}

ColumnMask ColumnSampler::mask_of(const std::vector<int>& columns) const {
  ColumnMask mask(divide_up(features_, 8));
  for (const int j : columns) mask[j / 8] |= 1U << j % 8;
  return mask;
}

}  // namespace ell

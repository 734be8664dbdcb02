#include "data/column.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/maths.h"

namespace ell {
namespace {

template <class Stored, class Convert>
void convert(const void* data, Index first, Index count, double* out, Convert to_double) {
  const Stored* values = static_cast<const Stored*>(data) + first;
  std::transform(values, values + count, out, to_double);
}

template <class Integer>
bool is_missing_integer(Integer x) {
  return x == std::numeric_limits<Integer>::min();
}

double from_code(int code) { return code < 0 ? kMissing : code; }

constexpr double kMagnitudeLimit = 0x1p63;

std::uint64_t magnitude_of(std::int64_t x) {
  const auto bits = static_cast<std::uint64_t>(x);
  return x < 0 ? 0 - bits : bits;
}

bool is_own_image(double x) { return !std::isfinite(x) || std::abs(x) <= Stretch::kPlain; }

}  // namespace

Stretch::Stretch(double anchor) {
  if (!(anchor >= 0 && anchor <= kMagnitudeLimit)) {
    fail(Fault::kModel, "The description of an integer64 column is damaged.");
  }
  const auto centre = static_cast<std::uint64_t>(anchor);
  exact_from_ = std::max(centre, kFar + kPlain) - kPlain;
  exact_to_ = std::max(centre + kPlain, exact_from_);
}

double Stretch::of_magnitude(std::uint64_t magnitude) const {
  if (magnitude <= kPlain) return static_cast<double>(magnitude);
  std::uint64_t rank = magnitude;
  if (magnitude > kFar) {
    rank = kFar + (magnitude - kFar + kFarStep - 1) / kFarStep +
           (std::clamp(magnitude, exact_from_, exact_to_) - exact_from_);
  }
  return bit_cast<double>(bit_cast<std::uint64_t>(static_cast<double>(kPlain)) + (rank - kPlain));
}

double Stretch::operator()(std::int64_t x) const {
  const double image = of_magnitude(magnitude_of(x));
  return x < 0 ? -image : image;
}

double Stretch::operator()(double x) const {
  if (is_own_image(x)) return x;
  const auto magnitude = static_cast<std::uint64_t>(std::min(std::abs(x), kMagnitudeLimit));
  return std::copysign(of_magnitude(magnitude), x);
}

double Stretch::invert(double cut) const {
  if (is_own_image(cut)) return cut;
  double low = -kMagnitudeLimit;
  double high = kMagnitudeLimit;
  while (true) {
    const double middle = 0.5 * low + 0.5 * high;
    if (middle == low || middle == high) return high;
    ((*this)(middle) < cut ? low : high) = middle;
  }
}

std::optional<std::int64_t> StretchSurvey::add(std::int64_t x) {
  const std::uint64_t magnitude = magnitude_of(x);
  if (is_missing_integer(x) || magnitude <= Stretch::kPlain) return std::nullopt;
  const bool is_far = magnitude > Stretch::kFar;
  // Only far values depend on the anchor, so setting it changes no image that is in use.
  if (!anchor || *anchor == 0) anchor = is_far ? static_cast<double>(magnitude) : 0;
  if (!is_far) return std::nullopt;
  const double image = Stretch(*anchor)(x);
  if (const auto found = far_values.find(image); found != far_values.end()) {
    return found->second == x ? std::nullopt : std::optional(found->second);
  }
  if (far_values.size() == kRemembered) far_values.clear();
  far_values.emplace(image, x);
  return std::nullopt;
}

SparseEntries Column::entries(Index first, Index count) const {
  const int* end = entry_rows + entry_count;
  const int* from = first > 0 ? std::lower_bound(entry_rows, end, first) : entry_rows;
  // Rows are distinct, so the range has at most `count` entries.
  const int* to = std::lower_bound(from, from + lesser<Index>(count, end - from), first + count);
  return {from, static_cast<const double*>(data) + (from - entry_rows), to - from};
}

void Column::copy(Index first, Index count, double* out) const {
  if (is_plain()) {
    std::copy_n(static_cast<const double*>(data) + first, count, out);
    return;
  }
  const double from = origin;
  const double by = scale;
  switch (type) {
    case Type::kAbsent:
      std::fill_n(out, count, kMissing);
      return;
    case Type::kDouble:
      if (stretch) return convert<double>(data, first, count, out, *stretch);
      return convert<double>(data, first, count, out, [=](double x) { return (x - from) * by; });
    case Type::kInteger:
      return convert<int>(data, first, count, out, [=](int x) {
        return is_missing_integer(x) ? kMissing : (x - from) * by;
      });
    case Type::kInteger64: {
      if (stretch) {
        return convert<std::int64_t>(data, first, count, out, [map = *stretch](std::int64_t x) {
          return is_missing_integer(x) ? kMissing : map(x);
        });
      }
      __extension__ using Wide = __int128;
      const auto exact_origin = static_cast<Wide>(from);
      return convert<std::int64_t>(data, first, count, out, [=](std::int64_t x) {
        return is_missing_integer(x) ? kMissing : static_cast<double>(x - exact_origin) * by;
      });
    }
    case Type::kLevel:
      return convert<int>(data, first, count, out, [codes = level_codes](int level) {
        return level < 1 || level > codes.size() ? kMissing : from_code(codes[level - 1]);
      });
    case Type::kLabel:
      return convert<const void*>(data, first, count, out, [&](const void* label) {
        const auto found = label_codes->find(label);
        return found == label_codes->end() ? kMissing : from_code(found->second);
      });
    case Type::kSparse: {
      std::fill_n(out, count, 0.0);
      const SparseEntries found = entries(first, count);
      for (Index i = 0; i < found.count; ++i) out[found.rows[i] - first] = found.values[i];
      return;
    }
  }
}

const double* Column::read(Index first, Index count, double* buffer) const {
  if (is_plain()) return static_cast<const double*>(data) + first;
  copy(first, count, buffer);
  return buffer;
}

// Neighbouring rows often share a level, and would wait for each other at one counter.
std::vector<double> count_levels(Span<const int> rows, Index levels, const double* weights) {
  const Index lanes = levels < 1024 ? 4 : 1;
  std::vector<Index> counts((levels + 1) * lanes);
#pragma GCC unroll 4
  for (Index row = 0; row < rows.size(); ++row) {
    const Index level = lesser<Index>(static_cast<unsigned>(rows[row]) - 1, levels);
    counts[level * lanes + (row & (lanes - 1))] += weights == nullptr || weights[row] > 0 ? 1 : 0;
  }
  std::vector<double> totals(levels);
  for (Index i = 0; i < levels * lanes; ++i) totals[i / lanes] += static_cast<double>(counts[i]);
  return totals;
}

}  // namespace ell

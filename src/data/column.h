// The caller's columns, read where they lie.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/span.h"

namespace ell {

// An increasing map from 64-bit integers to doubles, which keeps neighbours apart where rounding
// would not. By magnitude:
//   up to kPlain  a number is itself
//   up to kFar    successive integers take successive doubles
//   beyond kFar   doubles run short, so kFarStep integers share one, except within kPlain of the
//                 anchor
// Stored cuts are images under this map, so it is part of the model's format.
class Stretch {
 public:
  static constexpr std::uint64_t kPlain = std::uint64_t{1} << 53;
  static constexpr std::uint64_t kFar = 4'000'000'000'000'000'000;
  static constexpr std::uint64_t kFarStep = 16;

  // `anchor` is a magnitude beyond kFar, or zero for none.
  explicit Stretch(double anchor);

  double operator()(std::int64_t x) const;
  double operator()(double x) const;

  // The least double whose image is not below `cut`.
  double invert(double cut) const;

 private:
  double of_magnitude(std::uint64_t magnitude) const;

  std::uint64_t exact_from_;
  std::uint64_t exact_to_;
};

// Finds the stretch that a column of 64-bit integers needs, and values that it would merge.
struct StretchSurvey {
  // The limit on `far_values`. More values than this share bins in any case, and those that are
  // common enough for a bin of their own still meet in the table.
  static constexpr size_t kRemembered = 4096;

  // None until a value is beyond kPlain, and then zero until one is beyond kFar.
  std::optional<double> anchor;
  // By their images.
  std::unordered_map<double, std::int64_t> far_values;

  // Returns an earlier value that has the same image as `x`, if it knows one.
  std::optional<std::int64_t> add(std::int64_t x);
};

// Some entries of a sparse column. A value may be anything: zero and NaN too.
struct SparseEntries {
  const int* rows;  // increasing, and counted from the top of the batch
  const double* values;
  Index count;
};

struct Column {
  enum class Type {
    kAbsent,     // every value is missing
    kDouble,     // NaN is missing
    kInteger,    // the least value is missing
    kInteger64,  // likewise
    kLevel,      // integers from 1 that index `level_codes`
    kLabel,      // addresses of interned strings, the keys of `label_codes`
    kSparse,     // doubles at `entry_rows` and zero elsewhere, with no stretch, origin or scale
  };
  using LabelCodes = std::unordered_map<const void*, int>;

  Type type = Type::kAbsent;
  int entry_count = 0;
  const int* entry_rows = nullptr;
  const void* data = nullptr;
  // A number is read through `stretch` if there is one, and else as (x - origin) * scale.
  std::optional<Stretch> stretch;
  double origin = 0;
  double scale = 1;
  // Negative codes are missing.
  Span<const int> level_codes;
  std::shared_ptr<const LabelCodes> label_codes;

  static Column of_doubles(const double* values) {
    Column column;
    column.type = Type::kDouble;
    column.data = values;
    return column;
  }

  static Column of_entries(SparseEntries entries) {
    Column column;
    column.type = Type::kSparse;
    column.entry_count = static_cast<int>(entries.count);
    column.entry_rows = entries.rows;
    column.data = entries.values;
    return column;
  }

  bool is_sparse() const { return type == Type::kSparse; }

  // Of a sparse column: all its entries, or those in rows [first, first + count).
  SparseEntries entries() const {
    return {entry_rows, static_cast<const double*>(data), entry_count};
  }
  SparseEntries entries(Index first, Index count) const;

  bool is_plain() const { return type == Type::kDouble && !stretch && origin == 0 && scale == 1; }

  // Writes rows [first, first + count) as doubles, with NaN for missing.
  void copy(Index first, Index count, double* out) const;

  // The same values, in place if they are plain doubles and in `buffer` if not.
  const double* read(Index first, Index count, double* buffer) const;
};

// Some rows of a table. Sparse and dense columns may lie side by side.
struct Batch {
  Index rows = 0;
  std::vector<Column> features;
  std::vector<Column> outcomes;
  const double* weights = nullptr;
  const double* offset = nullptr;
  std::vector<std::shared_ptr<const void>>
      owned;  // what columns view that the caller does not hold

  Index width() const { return static_cast<Index>(features.size()); }

  bool has_sparse() const {
    return std::any_of(features.begin(), features.end(),
                       [](const Column& column) { return column.is_sparse(); });
  }
};

// The rows of each level from 1 to `levels`. With `weights`, only those whose weight is positive.
std::vector<double> count_levels(Span<const int> rows, Index levels, const double* weights);

}  // namespace ell

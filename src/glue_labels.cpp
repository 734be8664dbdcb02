// What R needs to know of each row of binned data.
#include <zlib.h>

#include "base/hash.h"
#include "glue_data.h"

namespace glue = ell::glue;

namespace {

// Calls visit(column, first row, values) for each label of each page.
template <class Visit>
void for_each_label(const glue::DataHandle& handle, Visit visit) {
  ell::Index top = 0;
  for (const ell::Page& page : handle.data.pages) {
    const ell::Page near = ell::on_host(page, handle.budget, {false, false, true});
    const ell::PageView view = near.view();
    for (ell::Index k = 0; k < page.shape.labels_a_row(); ++k) {
      visit(k, top, ell::Span<const double>(view.outcome + k * view.outcome_stride, page.rows));
    }
    top += page.rows;
    glue::check_interrupt();
  }
}

// Leaves out the padding, which depends on where the pages end.
template <class Entry>
uLong add_sparse_rows(uLong checksum, const ell::PageView& page) {
  for (int row = 0; row < page.rows; ++row) {
    const ell::SparseRow<Entry> cells = page.sparse.row<Entry>(row);
    const int count = ell::partition_point(
        cells.stride, [&](int i) { return cells.entries[i] != ell::SparseRow<Entry>::kPadding; });
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(&count), sizeof count);
    checksum =
        crc32_z(checksum, reinterpret_cast<const Bytef*>(cells.entries), count * sizeof(Entry));
  }
  return checksum;
}

uLong checksum_of_symbols(const glue::DataHandle& handle) {
  uLong checksum = 0;
  for (const ell::Page& page : handle.data.pages) {
    const ell::Page near = ell::on_host(page, handle.budget, {true, false, false});
    const ell::PageView view = near.view();
    checksum = page.shape.entry_bytes == 2 ? add_sparse_rows<std::uint16_t>(checksum, view)
               : page.shape.entry_bytes == 4
                   ? add_sparse_rows<std::uint32_t>(checksum, view)
                   : crc32_z(checksum, view.by_row, view.rows * view.row_stride);
    glue::check_interrupt();
  }
  return checksum;
}

}  // namespace

// The columns of the outcome, as numbers or codes, then any weights and offset.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_data_labels(SEXP data) {
  return glue::guarded([&] {
    const auto& handle = glue::handle_of<glue::DataHandle>(data);
    const ell::PageShape& shape = handle.data.pages.front().shape;
    std::vector<std::string> names(shape.outcomes, "outcome");
    if (shape.weighted) names.emplace_back("weights");
    if (shape.has_offset) names.emplace_back("offset");
    Rcpp::List columns(names.size());
    for (auto column : columns)
      column = Rcpp::NumericVector(Rcpp::no_init(handle.data.totals.rows));
    for_each_label(handle, [&](ell::Index k, ell::Index top, ell::Span<const double> values) {
      std::ranges::copy(values, REAL(columns[k]) + top);
    });
    columns.names() = names;
    return columns;
  });
}

// A hash of every row's symbols, labels and group, whatever the pages are.
// [[Rcpp::export(rng = false)]]
std::string engine_data_digest(SEXP data, const Rcpp::Nullable<Rcpp::IntegerVector>& groups) {
  return glue::guarded([&] {
    const auto& handle = glue::handle_of<glue::DataHandle>(data);
    ell::Key digest = checksum_of_symbols(handle);
    if (groups.isNotNull()) {
      for (const int group : Rcpp::IntegerVector(groups.get())) digest = ell::derive(digest, group);
    }
    for_each_label(handle, [&](ell::Index k, ell::Index row, ell::Span<const double> values) {
      for (const double value : values) {
        digest += ell::derive(ell::derive(ell::bit_cast<ell::Key>(value), k), row++);
      }
    });
    return std::to_string(digest);
  });
}

// Uniform draws that depend only on the seed and their position, and on none of the trees' draws.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_draws(int seed, double count) {
  Rcpp::NumericVector draws = Rcpp::no_init(static_cast<R_xlen_t>(count));
  const ell::Key key = ell::derive(static_cast<ell::Key>(seed), -3);
  for (R_xlen_t i = 0; i < draws.size(); ++i) draws[i] = ell::draw(key, i);
  return draws;
}

// Unlike `sum(weights > 0)`, this allocates nothing.
// [[Rcpp::export(rng = false)]]
double engine_count_positive(const Rcpp::NumericVector& weights) {
  return static_cast<double>(
      std::count_if(weights.begin(), weights.end(), [](double w) { return w > 0; }));
}

// The position, from 1, of the first value that is not finite or is below `least`; or 0.
// [[Rcpp::export(rng = false)]]
double engine_first_unsound(const Rcpp::NumericVector& values, double least, int threads) {
  return glue::guarded([&] {
    constexpr ell::Index kBlock = 1 << 15;
    const double* all = values.begin();
    const ell::Index count = values.size();
    std::vector<ell::Index> found(ell::divide_up(count, kBlock) + 1, count);
    ell::Team(threads, [] {}).run(std::ssize(found) - 1, 2 * count, [&](ell::Index block, int) {
      const double* end = all + ell::lesser((block + 1) * kBlock, count);
      const double* at = std::find_if(all + block * kBlock, end,
                                      [=](double x) { return !std::isfinite(x) || x < least; });
      if (at != end) found[block] = at - all;
    });
    const ell::Index first = std::ranges::min(found);
    return first == count ? 0 : static_cast<double>(first + 1);
  });
}

// The weighted sums of the gradients, of their sizes and of the Hessians, in the rows' order.
// [[Rcpp::export(rng = false)]]
std::vector<double> engine_derivative_sums(const Rcpp::NumericVector& gradients,
                                           const Rcpp::NumericVector& hessians,
                                           const Rcpp::NumericVector& weights) {
  double slope = 0;
  double size = 0;
  double curvature = 0;
  const double* g = gradients.begin();
  const double* h = hessians.begin();
  for (const double weight : weights) {
    slope += weight * *g;
    size += weight * std::abs(*g++);
    curvature += weight * *h++;
  }
  return {slope, size, curvature};
}

// `fold == k`, in a third of the time.
// [[Rcpp::export(rng = false)]]
Rcpp::LogicalVector engine_in_fold(const Rcpp::IntegerVector& fold, int k) {
  Rcpp::LogicalVector rows = Rcpp::no_init(fold.size());
  ell::prefer_huge_pages(rows.begin(), rows.size() * ell::Index{sizeof(int)});
  std::ranges::transform(fold, rows.begin(), [k](int own) { return own == k; });
  return rows;
}

// From a matrix for each fold, one with all the rows in their order.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix engine_join_folds(const Rcpp::List& parts, const Rcpp::IntegerVector& fold) {
  std::vector<const double*> next;
  for (const Rcpp::NumericMatrix part : parts) next.push_back(part.begin());
  Rcpp::NumericMatrix all = Rcpp::no_init(static_cast<int>(fold.size()), Rf_ncols(parts[0]));
  ell::prefer_huge_pages(all.begin(), all.size() * ell::Index{sizeof(double)});
  for (double* to = all.begin(); to != all.end();) {
    for (const int own : fold) *to++ = *next[own - 1]++;
  }
  return all;
}

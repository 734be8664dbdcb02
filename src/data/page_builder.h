// Fills pages from batches, joining small ones and cutting large ones.
#pragma once

#include <optional>

#include "data/binned_data.h"
#include "data/column.h"
#include "data/encoder.h"
#include "data/placement.h"
#include "data/sparse_encoder.h"
#include "memory/staging.h"

namespace ell {

struct StoragePlan {
  std::optional<Place> place;  // of every page; by default as Placement chooses
  std::optional<Index> page_rows;
  std::optional<Index> total_rows;
  double entries_a_row = 0;  // a forecast for a sparse table, without padding
};

class PageBuilder {
 public:
  // Appends to `data`, whose features and format are set. `shape` is its empty_shape().
  PageBuilder(BinnedData& data, const PageShape& shape, StoragePlan plan, Context& context);

  void append(const Batch& batch, Context& context);

  // Completes every page.
  void finish(Context& context);

 private:
  Page& add_page(const PageShape& shape, const Context& context);

  void plan_dense(Context& context);
  void open_dense_page(const Context& context);
  void append_dense(const Batch& batch, Context& context);
  void append_dense_rows(const Batch& batch, Index first, int rows, Context& context);

  void plan_sparse(Context& context);
  void append_sparse(const Batch& batch, Context& context);
  Index most_page_rows() const;
  int rows_of_full_page(const CompressedRows& rows) const;
  void write_sparse_pages(bool last, Context& context);
  void write_sparse_page(const CompressedRows& rows, Context& context);

  BinnedData& data_;
  PageShape shape_;
  StoragePlan plan_;
  HistogramLayout layout_;
  std::optional<DenseEncoder> dense_;
  std::optional<SparseEncoder> sparse_;
  std::optional<Placement> placement_;
  std::optional<Index> page_rows_;  // of a dense page, if not as Placement chooses
  Index sparse_page_bytes_ = 0;
  std::optional<Staging> staging_;
};

}  // namespace ell

// Fills pages from batches, joining small ones and cutting large ones.
#pragma once

#include <optional>

#include "data/binned_data.h"
#include "data/column.h"
#include "data/placement.h"
#include "data/symbol_finder.h"
#include "memory/staging.h"

namespace ell {

struct StoragePlan {
  std::optional<Place> place;  // of every page; by default as Placement chooses
  std::optional<Index> page_rows;
  std::optional<Index> total_rows;
};

class PageBuilder {
 public:
  // Appends to `data`, whose features are set. The shape's capacity is ignored.
  PageBuilder(BinnedData& data, PageShape shape, StoragePlan plan, Context& context);

  void append(const Batch& batch, Context& context);

  // Waits until every page is complete.
  void finish();

 private:
  void open_page(const Context& context);
  void append_rows(const Batch& batch, Index first, int rows, Context& context);

  BinnedData& data_;
  PageShape shape_;
  StoragePlan plan_;
  std::shared_ptr<void> finders_claim_;
  std::vector<SymbolFinder> finders_;
  Placement placement_;
  std::optional<Index> page_rows_;  // if not as Placement chooses
  std::optional<Staging> staging_;
};

}  // namespace ell

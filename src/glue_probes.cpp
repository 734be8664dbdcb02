// Views into the engine, for its tests and benchmarks.
#include <sys/mman.h>

#include <cstring>

#include "glue_data.h"
#include "memory/free_memory.h"

namespace glue = ell::glue;
using ell::Index;

namespace {

// A link whose far side is host memory too.
class LoopLink final : public ell::Link {
 public:
  explicit LoopLink(Index buffer_bytes) : buffer_(buffer_bytes) {}

  int direct_copies() const { return direct_copies_; }

  void send(char* to, const char* from, Index bytes) override {
    ++direct_copies_;
    std::memcpy(to, from, bytes);
  }

  ell::Span<char> borrow(Index bytes) override {
    return {buffer_.data(), ell::lesser(bytes, static_cast<Index>(buffer_.size()))};
  }

  void send_borrowed(char* to, ell::Span<char> buffer) override {
    std::memcpy(to, buffer.data(), buffer.size());
  }

 private:
  std::vector<char> buffer_;
  int direct_copies_ = 0;
};

int dense_symbol(const ell::PageView& page, const ell::RowFormat& format, bool by_row, int row,
                 int feature) {
  const ell::BandBytes band = format.bands[feature / ell::kBandFeatures];
  const int lane = feature % ell::kBandFeatures;
  const auto byte = [&](Index at) -> int {
    return by_row ? page.by_row[row * page.row_stride + at]
                  : page.by_column[at * page.column_stride + row];
  };
  const int at = band.byte_of(lane);
  if (band.bits == 16) return byte(at) | byte(at + 1) << 8;
  return byte(at) >> band.shift_of(lane) & ((1 << band.bits) - 1);
}

void read_symbols(const ell::PageView& page, const ell::RowFormat& format, const ell::Band& band,
                  bool by_row, int feature, int* out) {
  if (page.sparse.slice_starts == nullptr) {
    for (int row = 0; row < page.rows; ++row)
      out[row] = dense_symbol(page, format, by_row, row, feature);
    return;
  }
  const int omitted = format.omitted[feature];
  if (!by_row) {
    std::fill_n(out, page.rows, omitted);
    const ell::SparseColumn column = page.sparse_column(feature);
    for (int i = 0; i < column.count; ++i) out[column.row(i)] = column.symbols[i];
    return;
  }
  const auto symbol = [&](auto entries) {
    return static_cast<int>(entries.symbol(band.start, band.start + band.cells(),
                                           feature % ell::kBandFeatures, omitted));
  };
  for (int row = 0; row < page.rows; ++row) {
    out[row] = format.entry_bytes == 2 ? symbol(page.sparse.row<std::uint16_t>(row))
                                       : symbol(page.sparse.row<std::uint32_t>(row));
  }
}

}  // namespace

// Transfers the chosen items of `bytes`, as the planner would to a card. `chosen` is packed bits.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_transfer(const Rcpp::RawVector& bytes, int item_bytes, int items, int stride,
                           SEXP chosen, bool pinned, int buffer_bytes, const Rcpp::List& run) {
  return glue::guarded([&] {
    ell::Context context = glue::make_context(run);
    const auto* bits =
        Rf_isNull(chosen) ? nullptr : reinterpret_cast<const std::uint32_t*>(RAW(chosen));
    const ell::Layout layout{bytes.begin(), item_bytes, items, stride, bits};
    Rcpp::RawVector moved(ell::Segments(layout).bytes());
    LoopLink link(buffer_bytes);
    ell::transfer(layout, pinned, moved.begin(), link, context.team());
    return Rcpp::List::create(Rcpp::Named("bytes") = moved,
                              Rcpp::Named("direct_copies") = link.direct_copies());
  });
}

// [[Rcpp::export(rng = false)]]
double engine_free_host_bytes(const std::string& root) {
  return static_cast<double>(ell::free_host_bytes(root));
}

// Drops mapped pages from the file cache, where the system can, so that they are next read cold.
// [[Rcpp::export(rng = false)]]
void engine_data_evict(SEXP data) {
  glue::guarded([&] {
    for (const ell::Page& page : glue::handle_of<glue::DataHandle>(data).data.pages) {
      if (page.places[ell::kByRow] != ell::Place::kMapped) continue;
#ifdef MADV_PAGEOUT
      msync(page.parts[ell::kByRow].get(), page.shape.bytes(), MS_SYNC);
      madvise(page.parts[ell::kByRow].get(), page.shape.bytes(), MADV_PAGEOUT);
#endif
    }
  });
}

// Every symbol, as a matrix of rows by features, from either of the pages' two copies.
// [[Rcpp::export(rng = false)]]
Rcpp::IntegerMatrix engine_data_symbols(SEXP data, bool by_row = true) {
  return glue::guarded([&] {
    const ell::BinnedData& binned = glue::handle_of<glue::DataHandle>(data).data;
    Rcpp::IntegerMatrix symbols(static_cast<int>(binned.totals.rows),
                                static_cast<int>(binned.features.size()));
    const ell::HistogramLayout layout(binned.features);
    int first = 0;
    for (const ell::Page& page : binned.pages) {
      const ell::Page readable = ell::on_host(page, ell::Budget());
      // In pieces, as training reads a page.
      constexpr int kPieceRows = 64 * ell::kSliceRows;
      for (int top = 0; top < page.rows; top += kPieceRows) {
        const ell::PageView view =
            readable.view().narrowed(top, ell::lesser(kPieceRows, page.rows - top));
        for (int j = 0; j < symbols.ncol(); ++j) {
          read_symbols(view, binned.format, layout.bands[j / ell::kBandFeatures], by_row, j,
                       &symbols(first + top, j));
        }
      }
      first += page.rows;
    }
    return symbols;
  });
}

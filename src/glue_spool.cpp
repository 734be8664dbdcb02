// The copy of a source. A record is a description, which R serialises, and some long vectors. Those
// come back as views of the mapped file: new vectors would cost more than binning them does.
#include <array>
#include <unordered_map>

#include "data/scratch_file.h"
#include "glue.h"
// This needs R's types first.
#include <R_ext/Altrep.h>

namespace glue = ell::glue;
using ell::Index;

namespace {

constexpr Index kAlignment = sizeof(double);
constexpr Index kBytesBetweenChecks = Index{64} << 20;

struct SpoolHandle : glue::Handle, ell::ScratchFile {
  using ell::ScratchFile::ScratchFile;
};

struct RecordHandle : glue::Handle {
  std::shared_ptr<void> mapping;
};

// Comes before each vector in the file.
struct VectorHeader {
  Index type;
  Index length;

  Index bytes() const { return length * (type == REALSXP ? 8 : type == INTSXP ? 4 : 1); }
};

// A view's first datum is its record. Its second holds its offset there, and its length.
R_altrep_class_t double_view;
R_altrep_class_t integer_view;

Index view_field(SEXP view, int field) {
  return static_cast<Index>(REAL(R_altrep_data2(view))[field]);
}

R_xlen_t view_length(SEXP view) { return view_field(view, 1); }

void* view_data(SEXP view, Rboolean /*writable*/) {
  auto* record = static_cast<RecordHandle*>(glue::handle_or_null(R_altrep_data1(view)));
  if (record == nullptr) Rf_error("This batch is no longer in memory.");
  return static_cast<char*>(record->mapping.get()) + view_field(view, 0);
}

SEXP new_view(SEXP record, Index offset, VectorHeader header) {
  const Rcpp::NumericVector fields = {static_cast<double>(offset),
                                      static_cast<double>(header.length)};
  return R_new_altrep(header.type == REALSXP ? double_view : integer_view, record, fields);
}

}  // namespace

// [[Rcpp::init]]
void register_spool_views(DllInfo* dll) {
  double_view = R_make_altreal_class("spooled_double", "ellboost", dll);
  integer_view = R_make_altinteger_class("spooled_integer", "ellboost", dll);
  for (const R_altrep_class_t view : {double_view, integer_view}) {
    R_set_altrep_Length_method(view, view_length);
    R_set_altvec_Dataptr_method(view, view_data);
  }
}

// [[Rcpp::export(rng = false)]]
SEXP engine_spool_new(SEXP folder) {
  return glue::guarded(
      [&] { return glue::own(std::make_unique<SpoolHandle>(glue::path_of(folder))); });
}

// Appends raw, integer and double vectors, less their attributes. Returns the size of the file.
// [[Rcpp::export(rng = false)]]
double engine_spool_write(SEXP pointer, const Rcpp::List& vectors) {
  return glue::guarded([&] {
    auto& spool = glue::handle_of<SpoolHandle>(pointer);
    for (SEXP vector : vectors) {
      const VectorHeader header{TYPEOF(vector), XLENGTH(vector)};
      spool.append({reinterpret_cast<const char*>(&header), sizeof header});
      const std::string_view bytes(static_cast<const char*>(DATAPTR_RO(vector)), header.bytes());
      for (Index done = 0; done < header.bytes(); done += kBytesBetweenChecks) {
        spool.append(bytes.substr(done, kBytesBetweenChecks));
        glue::check_interrupt();
      }
      spool.append(std::string(ell::round_up(spool.size(), kAlignment) - spool.size(), '\0'));
    }
    return static_cast<double>(spool.size());
  });
}

// The `vectors` between two sizes that the file has had. They last until `pointer` is freed.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_spool_read(SEXP spool, double from, double to) {
  return glue::guarded([&] {
    const auto bytes = static_cast<Index>(to - from);
    auto record = std::make_unique<RecordHandle>();
    record->mapping = glue::handle_of<SpoolHandle>(spool).map(static_cast<Index>(from), bytes);
    const auto* start = static_cast<const Rbyte*>(record->mapping.get());
    ell::prefetch_mapped(start, bytes);
    const Rcpp::RObject pointer = glue::own(std::move(record));
    std::vector<Rcpp::RObject> vectors;
    for (Index at = 0; at < bytes;) {
      const VectorHeader header = *reinterpret_cast<const VectorHeader*>(start + at);
      at += sizeof header;
      if (header.type == RAWSXP) {
        vectors.emplace_back(Rcpp::RawVector(start + at, start + at + header.length));
      } else {
        vectors.emplace_back(new_view(pointer, at, header));
      }
      at += ell::round_up(header.bytes(), kAlignment);
    }
    return Rcpp::List::create(Rcpp::Named("pointer") = pointer,
                              Rcpp::Named("vectors") = Rcpp::List(vectors.begin(), vectors.end()));
  });
}

// Each string's position among `keys`, or NA. Equal strings share an address, and a small table of
// recent ones spares most look-ups.
// [[Rcpp::export(rng = false)]]
Rcpp::IntegerVector engine_spool_positions(const Rcpp::CharacterVector& strings,
                                           const Rcpp::CharacterVector& keys) {
  return glue::guarded([&] {
    constexpr Index kStringsBetweenChecks = 1 << 18;
    constexpr size_t kRecent = 1021;
    std::unordered_map<SEXP, int> known(keys.size());
    for (int k = 0; k < keys.size(); ++k) {
      if ((k + 1) % kStringsBetweenChecks == 0) glue::check_interrupt();
      known.emplace(STRING_ELT(keys, k), k + 1);
    }
    std::array<std::pair<SEXP, int>, kRecent> recent{};
    const Index count = strings.size();
    const SEXP* from = STRING_PTR_RO(strings);
    Rcpp::IntegerVector positions = Rcpp::no_init(count);
    int* to = positions.begin();
    for (Index i = 0; i < count; ++i) {
      if ((i + 1) % kStringsBetweenChecks == 0) glue::check_interrupt();
      auto& [string, position] = recent[reinterpret_cast<std::uintptr_t>(from[i]) % kRecent];
      if (string != from[i]) {
        const auto found = known.find(string = from[i]);
        position = found == known.end() ? NA_INTEGER : found->second;
      }
      to[i] = position;
    }
    return positions;
  });
}

// [[Rcpp::export(rng = false)]]
double engine_disk_room(const std::string& folder) { return ell::disk_room(folder); }

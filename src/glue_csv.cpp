// Delimited text files, cut into chunks for R to parse.
#include "data/csv_reader.h"
#include "glue.h"

namespace glue = ell::glue;

namespace {

struct CsvHandle : glue::Handle, ell::CsvReader {
  using ell::CsvReader::CsvReader;
};

struct ScratchHandle : glue::Handle, ell::ScratchFile {};

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_scratch_new() {
  return glue::guarded([] {
    auto scratch = std::make_unique<ScratchHandle>();
    const std::string path = scratch->path();
    const Rcpp::RObject pointer = glue::own(std::move(scratch));
    return Rcpp::List::create(Rcpp::Named("pointer") = pointer, Rcpp::Named("path") = path);
  });
}

// An empty `separator` is taken from the header.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_csv_open(const std::string& path, const std::string& separator, int skip,
                           bool keep_empty) {
  return glue::guarded([&] {
    auto csv = std::make_unique<CsvHandle>(path, separator[0], skip, keep_empty);
    const Rcpp::CharacterVector header = Rcpp::wrap(csv->header());
    const Rcpp::RObject pointer = glue::own(std::move(csv));
    return Rcpp::List::create(Rcpp::Named("pointer") = pointer, Rcpp::Named("header") = header,
                              Rcpp::Named("field_mark") = std::string(1, ell::kFieldMark));
  });
}

// Puts the next records in `scratch`.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_csv_next(SEXP pointer, SEXP scratch, double most_records, double most_bytes,
                           const Rcpp::List& run) {
  return glue::guarded([&] {
    ell::Context context = glue::make_context(run);
    auto& csv = glue::handle_of<CsvHandle>(pointer);
    const ell::CsvChunk chunk =
        csv.next(static_cast<ell::Index>(most_records), static_cast<ell::Index>(most_bytes),
                 glue::handle_of<ScratchHandle>(scratch), context.team());
    return Rcpp::List::create(Rcpp::Named("records") = static_cast<double>(chunk.records),
                              Rcpp::Named("is_plain") = chunk.is_plain);
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::CharacterVector engine_csv_unescape(const Rcpp::CharacterVector& fields) {
  Rcpp::CharacterVector texts = Rcpp::clone(fields);
  for (R_xlen_t i = 0; i < fields.size(); ++i) {
    const std::string_view field = CHAR(STRING_ELT(fields, i));
    if (field.contains(ell::kEscape)) texts[i] = ell::unescape(field);
  }
  return texts;
}

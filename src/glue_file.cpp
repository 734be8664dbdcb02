// Binned data and models in files.
#include "data/model_file.h"
#include "data/page_file.h"
#include "glue_data.h"
#include "glue_forest.h"
#include "memory/file.h"
#include "memory/gpu.h"

namespace glue = ell::glue;

namespace {

ell::Span<const char> bytes_of(const Rcpp::RawVector& bytes) {
  return {reinterpret_cast<const char*>(bytes.begin()), bytes.size()};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
void engine_model_save(const Rcpp::RawVector& contents, SEXP path) {
  glue::guarded(
      [&] { ell::save_model(bytes_of(contents), glue::path_of(path), glue::check_interrupt); });
}

// Signals an error unless the trees of a model are safe to walk.
// [[Rcpp::export(rng = false)]]
void engine_validate_forest(const Rcpp::List& forest, int features, int outputs) {
  glue::guarded([&] { glue::forest_from_r(forest).validate(features, outputs); });
}

// The checked contents, or NULL if the file is not a model's.
// [[Rcpp::export(rng = false)]]
SEXP engine_model_load(SEXP path) {
  return glue::guarded([&]() -> SEXP {
    const std::string name = glue::path_of(path);
    const ell::MappedFile file = ell::map_for_reading(name);
    if (!ell::is_model_file(file)) return R_NilValue;
    const ell::Span<const char> contents = ell::model_contents(file, name);
    return Rcpp::RawVector(contents.begin(), contents.end());
  });
}

// [[Rcpp::export(rng = false)]]
void engine_data_save(SEXP data, const Rcpp::RawVector& description, SEXP path,
                      const Rcpp::List& run) {
  glue::guarded([&] {
    const auto& handle = glue::handle_of<glue::DataHandle>(data);
    if (handle.data.device != ell::kNoDevice) ell::gpu::select(handle.data.device);
    ell::Context context = glue::make_context(run, handle.budget);
    ell::save_pages(handle.data, bytes_of(description), glue::path_of(path), context);
  });
}

// Replaces the file in one step, or leaves it as it was.
// [[Rcpp::export(rng = false)]]
void engine_replace_file(SEXP path, const Rcpp::RawVector& bytes) {
  glue::guarded([&] {
    ell::NewFile file(glue::path_of(path), bytes.size());
    std::copy(bytes.begin(), bytes.end(), static_cast<Rbyte*>(file.mapping().get()));
    file.publish(glue::check_interrupt);
  });
}

// `read_description` turns the saved bytes into a list of the cuts, which are categorical, and the
// numbers of classes and of outcomes.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_data_load(SEXP path, const Rcpp::Function& read_description,
                            const Rcpp::List& run) {
  return glue::guarded([&] {
    const ell::PageFile file(glue::path_of(path));
    const Rcpp::List layout =
        read_description(Rcpp::RawVector(file.description().begin(), file.description().end()));
    auto handle = std::make_unique<glue::DataHandle>();
    handle->data.features = glue::make_features(layout["cuts"], layout["categorical"]);
    handle->data.totals.class_weights.resize(Rcpp::as<int>(layout["classes"]));
    handle->data.totals.residuals.resize(Rcpp::as<int>(layout["outcomes"]));
    ell::Context context = glue::make_context(run, handle->budget);
    file.load(handle->data, context);
    const Rcpp::List pages = glue::describe(handle->data);
    const Rcpp::RObject pointer = glue::own(std::move(handle));
    return Rcpp::List::create(Rcpp::Named("pointer") = pointer, Rcpp::Named("pages") = pages);
  });
}

// The calls by which XGBoost's R package boosts with a loss written in R. That package is not built
// for GPUs, so these go to the library of the Python one.
#include <algorithm>
#include <cstdint>
#include <string>

#define R_NO_REMAP
#include <Rinternals.h>

extern "C" {
const char* XGBGetLastError();
int XGDMatrixCreateFromDense(const char* values, const char* config, void** table);
int XGDMatrixSetInfoFromInterface(void* table, const char* field, const char* values);
int XGDMatrixFree(void* table);
int XGBoosterCreate(void* const* tables, std::uint64_t count, void** booster);
int XGBoosterSetParam(void* booster, const char* name, const char* value);
int XGBoosterPredictFromDMatrix(void* booster, void* table, const char* config,
                                const std::uint64_t** shape, std::uint64_t* rank,
                                const float** margins);
int XGBoosterTrainOneIter(void* booster, void* table, int round, const char* gradients,
                          const char* hessians);
int XGBoosterSaveJsonConfig(void* booster, std::uint64_t* length, const char** config);
int XGBoosterFree(void* booster);
}

namespace {

void* table = nullptr;
void* booster = nullptr;

void check(int status) {
  if (status != 0) Rf_error("%s", XGBGetLastError());
}

// NumPy's array interface to a vector or matrix of doubles.
std::string interface_to(SEXP x) {
  using std::to_string;
  return R"({"typestr": "<f8", "version": 3, "data": [)" +
         to_string(reinterpret_cast<std::uintptr_t>(REAL_RO(x))) + R"(, true], "shape": [)" +
         to_string(Rf_nrows(x)) + ", " + to_string(Rf_ncols(x)) + R"(], "strides": [8, )" +
         to_string(8L * Rf_nrows(x)) + "]}";
}

}  // namespace

extern "C" {

SEXP set_table(SEXP x, SEXP y) {
  if (table != nullptr) check(XGDMatrixFree(table));
  check(XGDMatrixCreateFromDense(interface_to(x).c_str(), R"({"missing": NaN})", &table));
  check(XGDMatrixSetInfoFromInterface(table, "label", interface_to(y).c_str()));
  return R_NilValue;
}

SEXP new_booster(SEXP names, SEXP values) {
  check(XGBoosterCreate(&table, 1, &booster));
  for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
    check(XGBoosterSetParam(booster, CHAR(STRING_ELT(names, i)), CHAR(STRING_ELT(values, i))));
  }
  return R_NilValue;
}

SEXP find_margins() {
  constexpr const char* kConfig = R"({"type": 1, "training": true, "strict_shape": false,
                                      "iteration_begin": 0, "iteration_end": 0})";
  const std::uint64_t* shape = nullptr;
  std::uint64_t rank = 0;
  const float* margins = nullptr;
  check(XGBoosterPredictFromDMatrix(booster, table, kConfig, &shape, &rank, &margins));
  SEXP result = Rf_allocVector(REALSXP, static_cast<R_xlen_t>(shape[0]));
  std::copy_n(margins, shape[0], REAL(result));
  return result;
}

SEXP grow_tree(SEXP round, SEXP gradients, SEXP hessians) {
  check(XGBoosterTrainOneIter(booster, table, Rf_asInteger(round), interface_to(gradients).c_str(),
                              interface_to(hessians).c_str()));
  return R_NilValue;
}

// Returns the settings that the booster ended with, as JSON.
SEXP free_booster() {
  std::uint64_t length = 0;
  const char* config = nullptr;
  check(XGBoosterSaveJsonConfig(booster, &length, &config));
  SEXP result = Rf_mkString(config);
  check(XGBoosterFree(booster));
  return result;
}
}

// What the build compiles once for the bindings.
#include <Rcpp/Light>
#include <algorithm>
#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>

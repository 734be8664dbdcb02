// How trees grow, from the list of settings.
#pragma once

#include "glue.h"
#include "tree/constraints.h"
#include "tree/settings.h"

namespace ell::glue {

inline TreeSettings tree_settings_from_r(const Rcpp::List& settings) {
  const auto limit = [&](const char* name, int none) {
    const double value = settings[name];
    return std::isinf(value) ? none : static_cast<int>(value);
  };
  return {
      settings["learning_rate"],   limit("max_depth", kAnyDepth), settings["lambda"],
      settings["alpha"],           settings["min_gain"],          settings["min_child_weight"],
      settings["level_smoothing"], settings["level_penalty"],     limit("max_leaves", kAnyLeaves),
      settings["max_step"]};
}

inline Constraints constraints_from_r(const Rcpp::List& list) {
  return {Rcpp::as<std::vector<int>>(list["directions"]),
          Rcpp::as<std::vector<std::vector<int>>>(list["sets"]), Rcpp::as<int>(list["features"])};
}

}  // namespace ell::glue

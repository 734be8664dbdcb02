// The arrays of numbers in a JSON text. They are nearly all of a model's, and a general parser
// makes an object of each element.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/span.h"

namespace ell {

struct LiftedJson {
  std::string outline;  // the text, with "[i]" in place of the i-th array, counted from one
  std::vector<std::vector<double>> arrays;
};

// Lifts out each array that is not empty and holds only numbers, booleans and nulls. Numbers with a
// fraction or an exponent are read as floats, and so are NaN and Infinity, which XGBoost writes.
// Gives nothing if the text has a comment or a zero byte, or nests deeply enough to endanger a
// recursive parser; other faults stay in the outline.
std::optional<LiftedJson> lift_numbers(Span<const char> text);

// An array of whole numbers, or of finite floats that a reader gets back exactly.
std::string json_array(Span<const int> values);
std::string json_array(Span<const double> values);

}  // namespace ell

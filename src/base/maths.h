// Elementary functions built from single IEEE operations. Library versions differ in the last bit
// between devices; these do not, as long as contraction is off. They have no branches, so that
// loops over them vectorise.
#pragma once

#include <limits>

#include "base/portable.h"

namespace ell {

constexpr double kLogOfTwo = 0.6931471805599453;

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

ELL_SHARED bool is_missing(double x) { return x != x; }

// 2^exponent, for an exponent from -1022 to 1023.
ELL_SHARED double power_of_two(int exponent) {
  return bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

// floor(log2(|x|)), and -1023 for zero and subnormal numbers.
ELL_SHARED int exponent_of(double x) {
  return static_cast<int>(bit_cast<std::uint64_t>(x) >> 52 & 0x7ff) - 1023;
}

// e^x for x <= 0, to about one unit in the last place. Results below 1e-307 are raised to that.
ELL_SHARED double exp_of_negative(double x) {
  constexpr double kLog2E = 1.4426950408889634;
  constexpr double kLn2High = 0x1.62e42fee00000p-1;
  constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  x = greater(x, -707.0);
  const double shifted = x * kLog2E + kRounder;
  const double twos = shifted - kRounder;
  const double r = (x - twos * kLn2High) - twos * kLn2Low;
  // The Taylor series to r^13, as even and odd halves so that two chains run side by side.
  const double r2 = r * r;
  double even = 1.0 / 479001600;
  double odd = 1.0 / 6227020800;
  even = even * r2 + 1.0 / 3628800, odd = odd * r2 + 1.0 / 39916800;
  even = even * r2 + 1.0 / 40320, odd = odd * r2 + 1.0 / 362880;
  even = even * r2 + 1.0 / 720, odd = odd * r2 + 1.0 / 5040;
  even = even * r2 + 1.0 / 24, odd = odd * r2 + 1.0 / 120;
  even = even * r2 + 1.0 / 2, odd = odd * r2 + 1.0 / 6;
  const double series = 1.0 + (r + r2 * (even + r * odd));
  return series * bit_cast<double>((bit_cast<std::uint64_t>(shifted) + 1023) << 52);
}

// e^x for any x. Results are kept from 1e-307 to 8e307.
ELL_SHARED double exp_of(double x) { return exp_of_negative(lesser(x, 709.0)); }

// 1 - e^-x for x >= 0, to 13 digits even when it is small.
ELL_SHARED double one_less_exp_of_minus(double x) {
  return x < 1e-3 ? x * (1 - x / 2 * (1 - x / 3 * (1 - x / 4))) : 1 - exp_of_negative(-x);
}

// The natural logarithm of a positive, normal x, to a few units in the last place.
ELL_SHARED double log_of(double x) {
  constexpr double kRootHalf = 0.7071067811865476;
  const int twos = exponent_of(x * kRootHalf) + 1;
  const double near_one = x * power_of_two(-twos);
  const double s = (near_one - 1.0) / (near_one + 1.0);
  double series = 0.0;
  for (int odd = 23; odd > 0; odd -= 2) series = series * (s * s) + 1.0 / odd;
  return twos * kLogOfTwo + 2.0 * s * series;
}

// The same for any x, which is first brought within 4e-308 to 4e307.
ELL_SHARED double bounded_log_of(double x) {
  return log_of(lesser(greater(x, 0x1p-1021), 0x1p1022));
}

// log(1 + x) for x > -1, accurate when x is small.
ELL_SHARED double log_of_one_plus(double x) {
  const double sum = 1 + x;
  return log_of(sum) + (x - (sum - 1)) / sum;
}

// log(1 + e^x).
ELL_SHARED double softplus(double x) {
  return greater(x, 0.0) + log_of_one_plus(exp_of_negative(lesser(x, -x)));
}

// The normal distribution's upper tail over its density, for z >= 0, to 14 digits. The polynomial
// interpolates (1 + z) times that at the Chebyshev points of t.
ELL_SHARED double mills_ratio(double z) {
  constexpr double kCoefficients[] = {
      4.4203656455906062e-09,  2.2383006121585748e-08,  -2.2937425480442533e-08,
      -2.2552814874461275e-07, -3.2476498457586977e-08, 1.3123412509918835e-06,
      1.0437643168884933e-06,  -6.4899506378496216e-06, -8.6190216421036094e-06,
      3.4125551412249997e-05,  5.3271299411269661e-05,  -0.00022020430523860934,
      -0.00023670265785717294, 0.0017418463858638658,   -0.00071595079930636331,
      -0.012539103324993401,   0.044959129071176343,    -0.080708009697773794,
      0.071690481201516387,    0.03509188023520967,     -0.24239967052180647,
      1.1832619145678018};
  const double t = (z - 4) / (z + 4);
  double sum = 0;
  ELL_HOST_UNROLL(22)
  for (const double coefficient : kCoefficients) sum = sum * t + coefficient;
  return sum / (1 + z);
}

}  // namespace ell

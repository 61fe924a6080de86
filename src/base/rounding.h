#pragma once

#include <cmath>

namespace kirsch::core {

// A measured cost as a target file shows it: three significant digits, or a whole number. None is below 0.
inline double three_digits(double value) {
  if (value <= 0) return 0;
  const double scale = std::pow(10, 2 - std::floor(std::log10(value)));
  return scale >= 1 ? std::round(value * scale) / scale : std::round(value);
}

}  // namespace kirsch::core

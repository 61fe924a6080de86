#include "report/units.h"

#include <cmath>

namespace kirsch::core {
namespace {

std::string print_scaled(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  return fmt::format("{} {}", print_number(value), *unit);
}

}  // namespace

std::string print_number(double value) {
  return std::abs(value) >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

std::string print_seconds(double seconds) {
  return print_scaled(seconds * 1e9, 1000, {"ns", "µs", "ms", "s"});
}

std::string print_bytes(double bytes) { return print_scaled(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB"}); }

std::string print_count(double count) {
  return count < 1e5 ? print_number(count) : print_scaled(count / 1000, 1000, {"k", "M", "G", "T"});
}

std::string print_plural(i64 count, std::string_view one, std::string_view many) {
  if (count == 1) return fmt::format("1 {}", one);
  return many.empty() ? fmt::format("{} {}s", count, one) : fmt::format("{} {}", count, many);
}

}  // namespace kirsch::core

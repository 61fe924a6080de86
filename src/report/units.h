#pragma once

#include <string>

#include "base/arithmetic.h"

// Numbers for people, to about three digits.
namespace kirsch::core {

std::string print_number(double value);     // "0.125", "12.5", "1250"
std::string print_seconds(double seconds);  // "12.5 ms"
std::string print_bytes(double bytes);      // "1.25 MiB"
std::string print_count(double count);      // "3200", "12.5 M"
// "1 thread", "2 threads"
std::string print_plural(i64 count, std::string_view one, std::string_view many = {});

}  // namespace kirsch::core

#pragma once

#include <string>
#include <string_view>

#include "base/arithmetic.h"

// Users' text and numbers, as C.
namespace kirsch::core::c {

// A comment on one line, which nothing in `text` can end or extend.
std::string comment(std::string_view text);

// `prefix`, and then `name` with an underscore for each run of bytes that an identifier cannot have.
std::string identifier(std::string_view prefix, std::string_view name);

// Refuses what is no identifier, or is one that C, C++ or the C library has taken.
void check_function_name(std::string_view name);

// An expression that has the value whatever integer type it is converted to.
std::string integer_literal(i64 number);
// " + 3", " - 3" or nothing, to follow a uint64_t.
std::string added(i64 number);

}  // namespace kirsch::core::c

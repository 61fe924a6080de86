#pragma once

#include <string>

#include "front/functions.h"

// What C, NumPy and PyTorch call things. A name's nearest spelling is a bad guide to these: `exp10` is no
// `exp2`.
namespace kirsch::core {

// For `float32`, `double` and the like. Nothing for one of Kirsch's own names.
std::optional<DType> type_meant_by(std::string_view name);

// What to write for a function that the dialect lacks, as "; write ..." or "; did you mean ...?". May be
// empty.
std::string fix_for_function(std::string_view name, Dialect dialect);

}  // namespace kirsch::core

#pragma once

#include "cli/json.h"
#include "driver/answers.h"
#include "tune/workload.h"

namespace kirsch::core {

// `cost`, `peak`, `schedule`, `search_ms` and the like, followed by `more`. The first two are null for a
// schedule that has no cost.
JsonText answer_json(const Answer& answer, const JsonText::Members& more = {});

// "searched in 3.2 ms"
std::string print_source(const Answer& answer);
// "avx512, 2 threads"
std::string print_machine(const Schedule& schedule);
// "right: all 64 elements match the reference"
std::string print_check(const Workload::Check& check);
std::string chain_of(const Schedule& schedule);

}  // namespace kirsch::core

#pragma once

#include "emit/trial.h"
#include "target/isa.h"

// These change nothing outside Bochs.
namespace kirsch::core {

// Takes out of the entry each statement whose code Bochs would get wrong. What it assigned becomes zero.
void drop_statements_that_bochs_fails(Trial& trial, Isa isa);

// The argument, or another where Bochs would get the result wrong.
u64 shift_count_for_bochs(u64 count, DType type);
u64 conversion_source_for_bochs(u64 bits, DType from, DType to);

}  // namespace kirsch::core

#pragma once

#include "emit/x86/builder.h"
#include "ir/ir.h"

// Arithmetic on general registers. Value i is ir::Reg{i}.
namespace kirsch::core::x86 {

Operand add_constant(Builder& builder, Operand number, i64 constant);
Operand value_of(Builder& builder, const ir::Scalar& scalar);
Operand compute_scalar(Builder& builder, ir::Arithmetic::Kind kind, const ir::Scalar& a, const ir::Scalar& b);

}  // namespace kirsch::core::x86

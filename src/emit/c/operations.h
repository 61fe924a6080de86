#pragma once

#include "emit/c/prelude.h"
#include "graph/op.h"

// Each function here adds a C function to the prelude, and returns its name. The comments give its
// parameters. Plain C does everything lane by lane; the other instruction sets do so where they have nothing
// better.
namespace kirsch::core::c {

// (a[, b[, c]]) for a primitive other than Convert, Bitcast and Library, on arguments of `shape`. Select
// takes a bool as wide first, and a comparison gives one.
std::string operation(Prelude& prelude, Op op, Shape shape);

// (bool, a, b, otherwise)
std::string library_call(Prelude& prelude, Op callee, Shape shape);

// (a lane's value)
std::string splat(Prelude& prelude, Shape shape);

// (bool): whether any lane is true.
std::string any_lane(Prelude& prelude, Shape shape);

// Not a function but a template: `expression`, an integer vector, wrapped to the shape's type.
std::string wrapped(Shape shape, std::string_view expression);

}  // namespace kirsch::core::c

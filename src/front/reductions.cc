#include <cmath>

#include "front/complex_rules.h"
#include "front/operations.h"
#include "front/unwrapped_sums.h"

namespace kirsch::core {
namespace {

// The term of a sum or a product, in the type that it adds up in.
Value widen_term(ValueBuilder& values, const Value& term) {
  if (is_float(term.type)) return term;
  if (values.dialect() == Dialect::NumPy) {
    return values.convert(term,
                          term.type == DType::Bool || is_signed_integer(term.type) ? DType::I64 : DType::U64);
  }
  if (term.is_weak) return term.type == DType::Bool ? call(values, "+", term, Value::of_integer(0)) : term;
  return bytes_of(term.type) == 1 ? values.convert(term, DType::I32) : term;
}

// The term where the mask holds, and elsewhere what changes no result.
Value masked(ValueBuilder& values, Op combine, const Terms& terms, const Value& term) {
  if (!terms.mask) return term;
  Value identity = Value::of_integer(combine == Op::Multiply ? 1 : 0);
  if (combine == Op::Minimum || combine == Op::Maximum) {
    const Range range = is_float(term.type) ? Range{-HUGE_VAL, HUGE_VAL}
                        : term.is_weak      ? values.range_of(term)
                                            : range_of_type(term.type);
    identity = {combine == Op::Minimum ? range.high : range.low, term.type, term.is_weak};
  }
  return where(values, *terms.mask, term, identity);
}

// The least position, counted row-major over `indices`, at which the term is its extreme or is NaN.
Value find_extreme(ValueBuilder& values, Op combine, const Terms& terms, const Value& weak_term) {
  const std::vector<int>& indices = terms.indices;
  const Value term = values.settle(weak_term);
  const Value extreme = accumulate(values, combine, indices, masked(values, combine, terms, term));
  Value attains = call(values, combine == Op::Maximum ? ">=" : "<=", term, extreme);
  if (is_float(term.type)) attains = call(values, "|", attains, call(values, "!=", term, term));
  if (terms.mask) attains = where(values, *terms.mask, attains, Value::of({0, DType::Bool}));
  const bool has_start = std::ranges::count(terms.starts, Access{}) != std::ssize(terms.starts);
  if (indices.size() > 1 && (has_start || terms.mask))
    refuse("over several indices, positions are counted from 0 up to fixed bounds, so they take no range");

  Value position = Value::of_integer(0);
  for (const int index : indices) {
    const Value outer = call(values, "*", position, Value::of_size(values.statement().indices.size(index)));
    position = call(values, "+", Value::of_access(Access::of_index(index)), outer);
  }
  const Value last = Value::of_size(values.statement().term_count(indices) - 1);
  const Value candidate = where(values, attains, position, last);
  const Value first = accumulate(values, Op::Minimum, indices, candidate);
  return values.settle(has_start ? call(values, "+", first, Value::of_access(terms.starts[0])) : first);
}

}  // namespace

Value divide_by_count(ValueBuilder& values, const std::vector<int>& indices, const Value& sum) {
  return call(values, "/", sum, Value::of_size(values.statement().term_count(indices)));
}

Value reduce(ValueBuilder& values, Reducer reducer, const Terms& terms, const Value& term) {
  const std::vector<int>& indices = terms.indices;
  if (reducer == Reducer::Mean) {
    // A sum of narrower integers does not wrap on its way to a float.
    const bool may_wrap = is_integer(term.type) && bytes_of(term.type) == 8 && !term.is_weak;
    const Value sum = reduce(values, Reducer::Sum, terms, may_wrap ? values.convert(term, DType::F64) : term);
    if (!terms.mask) return divide_by_count(values, indices, sum);
    return call(values, "/", sum, reduce(values, Reducer::Sum, terms, Value::of_integer(1)));
  }
  const Op arithmetic = reducer == Reducer::Prod ? Op::Multiply : Op::Add;
  if (is_complex(term.type))
    return reduce_complex(values, reducer, indices, masked(values, arithmetic, terms, term));
  if (reducer == Reducer::Sum || reducer == Reducer::Prod)
    return accumulate_both_ways(values, arithmetic, indices,
                                masked(values, arithmetic, terms, widen_term(values, term)));
  const auto failure = [&] { return fmt::format("'{}' of an empty range has no value", name_of(reducer)); };
  // The caller checks a masked range, since its guards may excuse that.
  if (!terms.mask) {
    if (values.statement().term_count(indices) == 0) refuse("{}", failure());
    for (const int index : indices)
      values.statement().require(values.statement().indices.size(index) - 1, {}, failure);
  }
  const Op combine = reducer == Reducer::Max || reducer == Reducer::Argmax ? Op::Maximum : Op::Minimum;
  if (reducer == Reducer::Max || reducer == Reducer::Min)
    return accumulate(values, combine, indices, masked(values, combine, terms, term));
  return find_extreme(values, combine, terms, term);
}

}  // namespace kirsch::core

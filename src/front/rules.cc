#include "front/rules.h"

#include <cmath>

#include "front/complex_value.h"
#include "front/operations.h"
#include "front/promotion.h"

namespace kirsch::core {
namespace {

using Arguments = std::span<const Value>;

bool are_weak(Arguments arguments) { return std::ranges::all_of(arguments, &Value::is_weak); }
bool are_numbers(Arguments arguments) {
  return std::ranges::all_of(arguments, [](const Value& value) { return value.number() != nullptr; });
}

DType floating_type(Arguments arguments) {
  if (arguments.size() == 2 && !arguments[0].is_weak && !arguments[1].is_weak) {
    const DType type = common_type(arguments);
    return is_float(type) ? type
                          : promote(float_type_for(arguments[0].type), float_type_for(arguments[1].type));
  }
  return are_weak(arguments) ? DType::F64 : float_type_for(common_type(arguments));
}

std::optional<Op> logic_for(Op op) {
  if (op == Op::Add || op == Op::Maximum || op == Op::Or) return Op::Or;
  if (op == Op::Multiply || op == Op::Minimum || op == Op::And) return Op::And;
  if (op == Op::Xor || op == Op::Not) return op;
  return std::nullopt;
}

bool is_huge(const Value& value) {
  return value.number() != nullptr && is_integer(value.type) && !fits_64_bits(*value.number());
}

// Python's integers have no bound. Past 64 bits they are rounded here, so they may only grow until they meet
// a float.
Value fold_constants(Dialect dialect, Op op, DType type, Arguments arguments) {
  const Number a = *arguments[0].number();
  const Number b = arguments.size() > 1 ? *arguments[1].number() : 0;
  if (type == DType::F64) return Value::of({fold_reals(op, a, b), type});
  const bool has_huge = std::ranges::any_of(arguments, is_huge);
  const bool grows =
      op == Op::Multiply || op == Op::Power || op == Op::Negate || op == Op::Abs ||
      ((op == Op::Add || op == Op::Subtract) && std::abs(fold_integers(op, a, b)) * 4 >= std::abs(a));
  if (has_huge && !grows) refuse("this integer overflows 64 bits");
  const Number result = type == DType::Bool && op == Op::Not ? 1 - a : fold_integers(op, a, b);
  const bool is_held = dialect == Dialect::NumPy ? std::abs(result) <= std::numeric_limits<double>::max() &&
                                                       !(has_huge && fits_64_bits(result))
                                                 : fits_64_bits(result);
  if (!is_held) refuse("this integer overflows 64 bits");
  return Value::of({result, type});
}

// What run-time sizes can do besides adding up.
std::optional<Size> combine_sizes(Op op, Size a, Size b) {
  constexpr i64 most_power = 8;
  if (op == Op::Multiply) return a * b;
  if (op == Op::Minimum || op == Op::Maximum) return op == Op::Minimum ? minimum(a, b) : maximum(a, b);
  if (!b.is_fixed() || b.fixed() <= 0) return std::nullopt;
  if (op == Op::FloorDivide || op == Op::Modulo)
    return op == Op::Modulo ? modulo(a, b.fixed()) : floor_div(a, b.fixed());
  if (op != Op::Power || b.fixed() > most_power) return std::nullopt;
  return element_count(Shape(b.fixed(), a));
}

std::optional<Access> combine_affine(const IndexSpace& indices, Op op, Arguments arguments) {
  const std::optional<Access> a = arguments.front().affine();
  const std::optional<Access> b = arguments.back().affine();
  if (!a || !b) return std::nullopt;
  if (op == Op::Add || op == Op::Subtract) return add_scaled(*a, *b, op == Op::Add ? 1 : -1);
  if (op == Op::Negate) return add_scaled({}, *a, -1);
  if (op == Op::Multiply && arguments.front().number() != nullptr)
    return add_scaled({}, *b, a->offset.fixed());
  if (op == Op::Multiply && arguments.back().number() != nullptr)
    return add_scaled({}, *a, b->offset.fixed());
  // A batch of one, in `L * b + i`.
  const auto is_zero = [&](const Access& access) {
    return indices.symbols_of(access) == 0 && indices.range_of(access).is_within({0, 0});
  };
  if (op == Op::Multiply && ((a->terms.empty() && is_zero(*b)) || (b->terms.empty() && is_zero(*a))))
    return Access{};
  const std::optional<Size> size =
      a->terms.empty() && b->terms.empty() ? combine_sizes(op, a->offset, b->offset) : std::nullopt;
  return size ? std::optional(Access{.offset = *size}) : std::nullopt;
}

// Does `op` in `type`, the result being weak if the arguments are.
Value apply_in(ValueBuilder& values, Op op, DType type, Arguments arguments) {
  const bool is_weak = are_weak(arguments);
  if (is_weak && are_numbers(arguments)) return fold_constants(values.dialect(), op, type, arguments);
  DType node_type = type;
  if (is_weak && type == DType::I64) {
    const std::optional<Access> affine = combine_affine(values.statement().indices, op, arguments);
    if (affine && values.statement().indices.fits_64_bits(*affine)) return Value::of_access(*affine);
    const Range a = values.range_of(arguments.front());
    const Range b = values.range_of(arguments.back());
    node_type = narrowest_type_for(hull(hull(a, b), range_of_integers(op, a, b)));
  }
  const NodeId a = values.operand(arguments[0], node_type);
  const NodeId b = arguments.size() > 1 ? values.operand(arguments[1], node_type) : no_node;
  return {values.nodes().apply(op, compute_type_of(node_type), a, b), type, is_weak};
}

Value apply_to_bools(ValueBuilder& values, const Function& function, Arguments arguments) {
  const Op op = function.op;
  // Python's own bools count, where NumPy's do logic.
  const bool counts = values.dialect() == Dialect::NumPy && are_weak(arguments) && function.precedence > 0 &&
                      function.rule == Typing::Arithmetic;
  if (counts) return apply_in(values, op, DType::I64, arguments);
  if (const std::optional<Op> logic = logic_for(op)) return apply_in(values, *logic, DType::Bool, arguments);
  if (op == Op::Abs || op == Op::Relu) return arguments[0];
  if (op == Op::Subtract || op == Op::Negate || op == Op::Sign) {
    refuse("'{}' does not take bools; write {}, or convert them to numbers", function.name,
           op == Op::Subtract ? "a ^ b" : "~a");
  }
  return apply_in(values, op, are_weak(arguments) ? DType::I64 : DType::I8, arguments);
}

Value apply_arithmetic(ValueBuilder& values, const Function& function, Arguments arguments) {
  DType type = common_type(arguments);
  if (type == DType::Bool) return apply_to_bools(values, function, arguments);
  if (function.rule == Typing::Bitwise && is_float(type)) {
    const bool has_float = is_float(arguments.front().type) || is_float(arguments.back().type);
    if (has_float && function.op == Op::Xor)
      refuse("'^' is the exclusive or of integers or bools; for a power, write **");
    refuse("'{}' takes integers or bools{}", function.name,
           has_float ? ", not floats; put comparisons in brackets, as in (a < b) & (c < d)"
                     : ", and no integer type holds both a u64 and a signed one; convert one");
  }
  if (function.op == Op::Power && is_integer(type)) {
    const Value& exponent = arguments[1];
    const bool is_known =
        exponent.number() != nullptr || (are_weak(arguments) && values.dialect() == Dialect::Kir);
    if (exponent.number() == nullptr && exponent.size()) {
      values.statement().require(*exponent.size(), {}, [&] {
        return fmt::format("the power {} of an integer must not be negative", *exponent.size());
      });
    } else if (is_known && values.range_of(exponent).low < 0) {
      if (!are_weak(arguments))
        refuse("an integer cannot be raised to a negative power; convert it to a float");
      type = DType::F64;
    }
  }
  return apply_in(values, function.op, type, arguments);
}

// No type holds both a u64 and a negative number, so the sign is looked at first.
NodeId compare_with_u64(ValueBuilder& values, Op op, const Value& a, const Value& b, bool is_first_signed) {
  NodeBuilder& nodes = values.nodes();
  const NodeId is_negative =
      nodes.apply(Op::Less, DType::Bool, values.node_as(is_first_signed ? a : b, DType::I64),
                  nodes.constant(0, DType::I64));
  // A conversion of a Python scalar would refuse a negative one.
  const auto bits = [&](const Value& value) {
    const bool is_scalar = values.dialect() == Dialect::NumPy && value.is_weak && value.number() == nullptr;
    return is_scalar ? nodes.apply(Op::Bitcast, DType::U64, values.node_as(value, DType::I64))
                     : values.node_as(value, DType::U64);
  };
  const NodeId left = bits(a);
  const NodeId otherwise = nodes.apply(op, DType::Bool, left, bits(b));
  if (op == Op::NotEqual || (op != Op::Equal && is_first_signed)) {
    return nodes.apply(Op::Or, DType::Bool, is_negative, otherwise);
  }
  return nodes.apply(Op::And, DType::Bool, nodes.apply(Op::Not, DType::Bool, is_negative), otherwise);
}

// Integers compare exactly, whatever their types.
NodeId compare_integers(ValueBuilder& values, Op op, const Value& a, const Value& b) {
  const auto limits = [&](const Value& value) {
    return value.is_weak ? values.range_of(value) : range_of_type(value.type);
  };
  const Range both = hull(limits(a), limits(b));
  const DType own = common_type(std::array{a, b});
  for (const DType type :
       {is_integer(own) && bytes_of(own) < 8 ? own : DType::I32, DType::I32, DType::I64, DType::U64}) {
    if (!both.fits(type)) continue;
    const NodeId left = values.node_as(a, type);
    return values.nodes().apply(op, DType::Bool, left, values.node_as(b, type));
  }
  return compare_with_u64(values, op, a, b, limits(a).low < 0);
}

Value compare(ValueBuilder& values, Op op, Value a, Value b) {
  const std::array pair = {a, b};
  const bool is_weak = are_weak(pair);
  if (is_weak && are_numbers(pair)) return fold_constants(values.dialect(), op, DType::Bool, pair);
  if (!is_float(a.type) && !is_float(b.type)) {
    // Every integer of 64 bits is on the same side of a larger one as 0 is.
    if (is_huge(a) || is_huge(b)) {
      return {fold_integers(op, is_huge(a) ? *a.number() : 0, is_huge(b) ? *b.number() : 0), DType::Bool,
              is_weak};
    }
    return {compare_integers(values, op, a, b), DType::Bool, is_weak};
  }
  const DType type = is_weak && values.dialect() == Dialect::Kir ? DType::F32 : common_type(pair);
  // A literal is rounded as its neighbour was, so that an f16 can equal 0.1.
  for (Value* value : {&a, &b}) {
    if (value->is_weak) *value = values.convert(*value, type);
  }
  const NodeId left = values.operand(a, type);
  return {values.nodes().apply(op, DType::Bool, left, values.operand(b, type)), DType::Bool, is_weak};
}

Value choose(ValueBuilder& values, const Value& condition, Arguments branches) {
  const DType type = common_type(branches);
  const bool is_weak = are_weak(branches);
  DType node_type = type;
  if (is_weak && type == DType::I64) {
    node_type = narrowest_type_for(hull(values.range_of(branches[0]), values.range_of(branches[1])));
  }
  if (condition.number() != nullptr) {
    Value chosen = branches[*condition.number() != 0 ? 0 : 1];
    if (chosen.type == type && chosen.is_weak == is_weak) return chosen;
    if (is_weak && chosen.number() != nullptr) return Value::of({*chosen.number(), type});
    return {values.operand(chosen, node_type), type, is_weak};
  }
  const NodeId test = values.node_as(condition, DType::Bool);
  const NodeId if_true = values.operand(branches[0], node_type);
  const NodeId if_false = values.operand(branches[1], node_type);
  return {values.nodes().apply(Op::Select, compute_type_of(node_type), test, if_true, if_false), type,
          is_weak};
}

Value clip(ValueBuilder& values, Arguments arguments) {
  const DType type = common_type(arguments);
  Value result = are_weak(arguments) ? arguments[0] : Value{values.operand(arguments[0], type), type};
  for (const Op op : {Op::Maximum, Op::Minimum}) {
    const Value& limit = arguments[op == Op::Maximum ? 1 : 2];
    const Range held = range_of_type(type);
    // A limit past the type's own does nothing, and is no error.
    if (limit.number() != nullptr &&
        (op == Op::Maximum ? *limit.number() < held.low : *limit.number() > held.high)) {
      continue;
    }
    result = apply_arithmetic(values, {"clip", 2, Typing::Arithmetic, op}, std::array{result, limit});
  }
  return result;
}

Value classify(ValueBuilder& values, Typing rule, const Value& value) {
  if (!is_float(value.type))
    return {Number{rule == Typing::IsFinite ? 1.0 : 0.0}, DType::Bool, value.is_weak};
  if (rule == Typing::IsNan) return compare(values, Op::NotEqual, value, value);
  return compare(values, rule == Typing::IsInf ? Op::Equal : Op::Less,
                 apply_in(values, Op::Abs, value.type, {&value, 1}), Value::of({HUGE_VAL, DType::F64}));
}

Value sign_bit(ValueBuilder& values, const Value& value) {
  const std::array pair = {Value::of_integer(1), value};
  return compare(values, Op::Less, apply_in(values, Op::CopySign, floating_type(pair), pair),
                 Value::of_integer(0));
}

// Neighbouring floats of one sign have neighbouring bits.
Value next_after(ValueBuilder& values, Arguments arguments) {
  const DType type = floating_type(arguments);
  if (type != compute_type_of(type)) refuse("'nextafter' takes f32 or f64, not {}", name_of(type));
  const DType bits_type = type == DType::F32 ? DType::I32 : DType::I64;
  NodeBuilder& nodes = values.nodes();
  const Value from = values.convert(arguments[0], type);
  const Value to = values.convert(arguments[1], type);
  const Value zero = Value::of_integer(0);
  const Value rises = compare(values, Op::Less, from, to);
  const Value grows = compare(values, Op::Equal, rises, compare(values, Op::Less, zero, from));
  const Value bits{nodes.apply(Op::Bitcast, bits_type, values.node_as(from, type)), bits_type};
  const Value stepped =
      call(values, "+", bits, where(values, grows, Value::of_integer(1), Value::of_integer(-1)));
  Value next{nodes.apply(Op::Bitcast, type, values.node_as(stepped, bits_type)), type};
  const Value least =
      apply_in(values, Op::CopySign, type, std::array{Value{number_of_bits(1, type), type}, to});
  next = where(values, compare(values, Op::Equal, from, zero), least, next);
  const Value moves = call(values, "|", rises, compare(values, Op::Less, to, from));
  return where(values, moves, next, where(values, classify(values, Typing::IsNan, from), from, to));
}

}  // namespace

DType common_type(Arguments arguments) {
  SmallVector<DType, 3> strong;
  DType weak = DType::Bool;
  for (const Value& value : arguments) {
    if (value.is_weak) {
      weak = std::max(weak, value.type);
    } else {
      strong.push_back(value.type);
    }
  }
  return promote_with_weak(promote(strong), weak);
}

Value apply_rule(ValueBuilder& values, const Function& function, Arguments arguments) {
  const Value& first = arguments[0];
  switch (function.rule) {
    case Typing::Arithmetic:
    case Typing::Bitwise:
      return apply_arithmetic(values, function, arguments);
    case Typing::Divide: {
      const DType type = common_type(arguments);
      return apply_in(values, function.op, is_float(type) ? type : DType::F64, arguments);
    }
    case Typing::Floating:
      return apply_in(values, function.op, floating_type(arguments), arguments);
    case Typing::Rounding:
      return is_float(first.type) ? apply_in(values, function.op, first.type, arguments) : first;
    case Typing::Compare:
      return compare(values, function.op, first, arguments[1]);
    case Typing::CompareSwapped:
      return compare(values, function.op, arguments[1], first);
    case Typing::IsNan:
    case Typing::IsInf:
    case Typing::IsFinite:
      return classify(values, function.rule, first);
    case Typing::SignBit:
      return sign_bit(values, first);
    case Typing::NextAfter:
      return next_after(values, arguments);
    case Typing::Where:
      return choose(values, first, arguments.subspan(1));
    case Typing::Clip:
      return clip(values, arguments);
    case Typing::Identity:
    case Typing::RealPart:
    case Typing::Conjugate:
      return first;
    case Typing::Angle: {
      const std::array pair = {Value::of_integer(0), first};
      return apply_in(values, Op::Arctan2, first.type == DType::Bool ? DType::F64 : floating_type(pair),
                      pair);
    }
    case Typing::FromParts:
      return complex_of(values, first, arguments[1]);
    case Typing::ImaginaryPart:
    case Typing::Ones:
      return {Number{function.rule == Typing::Ones ? 1.0 : 0.0}, first.type, first.is_weak};
  }
  KIRSCH_UNREACHABLE();
}

Value accumulate(ValueBuilder& values, Op combine, std::vector<int> indices, const Value& term) {
  DType node_type = compute_type_of(term.type);
  if (term.type == DType::Bool) combine = logic_for(combine).value_or(combine);
  if (term.is_weak && term.type == DType::I64 && combine != Op::Multiply) {
    const Range range = values.range_of(term);
    const Range count = combine == Op::Add ? values.statement().range_of_count(indices) : Range{1, 1};
    node_type = narrowest_type_for(hull(range, range_of_integers(Op::Multiply, range, count)));
  }
  Value result = term;
  result.unwrapped = no_node;
  result.form = values.statement().reduce({combine, std::move(indices)}, values.operand(term, node_type));
  return result;
}

}  // namespace kirsch::core

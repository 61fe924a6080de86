#include "front/index_range.h"

#include "front/operations.h"

namespace kirsch::core {
namespace {

// With nothing else to go by, an index runs over all the values of its bounds, if they are this few.
constexpr Number most_unbounded_values = 1 << 16;

// The affine values that a bound is the `extreme` of, or is. `is_whole` is cleared if it has others too.
void add_pieces(Definition& statement, NodeId id, Op extreme, std::vector<Access>& pieces, bool& is_whole) {
  const FormulaNode node = statement.nodes[id];
  if (const Access* access = statement.counted_by(node)) return pieces.push_back(*access);
  if (node.op == Op::Constant && is_signed_integer(node.type))
    return pieces.push_back({.offset = to_integer(node.immediate, node.type)});
  if (node.op != extreme || pieces.size() > max_rank) {
    is_whole = false;
    return;
  }
  for (const int side : {0, 1}) add_pieces(statement, node.arguments.at(side), extreme, pieces, is_whole);
}

// One end of a range: the first position, or the one past the last.
struct RangeEnd {
  std::vector<Access> pieces;
  bool is_whole = true;
};

RangeEnd end_of(const GivenRange::Bound& bound, Op extreme, Definition& statement) {
  RangeEnd end;
  if (const std::optional<Access> access = bound.value.affine()) {
    end.pieces = {*access};
  } else if (const auto* node = std::get_if<NodeId>(&bound.value.form)) {
    add_pieces(statement, *node, extreme, end.pieces, end.is_whole);
  } else {
    refuse("this bound overflows 64 bits");
  }
  for (Access& piece : end.pieces) piece.offset += bound.is_reached == (extreme == Op::Minimum) ? 1 : 0;
  return end;
}

Value position_of(const GivenRange::Bound& bound, bool is_upper, ValueBuilder& values) {
  const Value wide = bound.value.is_weak ? bound.value : values.convert(bound.value, DType::I64);
  return bound.is_reached == is_upper ? call(values, "+", wide, Value::of_integer(1)) : wide;
}

class RangePlacer {
 public:
  RangePlacer(GivenRange range, ValueBuilder& values, TensorReader& reader)
      : range_(std::move(range)), values_(values), statement_(values.statement()), reader_(reader) {
    for (std::optional<GivenRange::Bound>* bound : {&range_.lower, &range_.upper}) {
      if (!bound->has_value()) continue;
      Value& value = (*bound)->value;
      if (!is_integer(value.type))
        refuse("a bound of '{}' is not an integer; convert it with i64(...)", range_.name);
      // Positions are signed.
      const Value most = Value::of_integer(INT64_MAX - 1);
      if (value.type == DType::U64) value = where(values, call(values, "<", value, most), value, most);
    }
    if (!range_.lower) range_.lower = {Value::of_integer(0), true};
    if (!range_.upper) range_.upper = {Value::of_size(range_.subscripted.value())};
  }

  IndexRange place() && {
    const RangeEnd lower = end_of(*range_.lower, Op::Maximum, statement_);
    const RangeEnd upper = end_of(*range_.upper, Op::Minimum, statement_);
    const bool is_plain = lower.is_whole && upper.is_whole && lower.pieces.size() + upper.pieces.size() == 2;
    for (const Access& first : lower.pieces) {
      for (const Access& end : upper.pieces) {
        const Access length = margin_between(first, end);
        if (length.terms.empty() && (is_plain || !first.terms.empty()))
          return {first, maximum(length.offset, 0), !is_plain, range_};
      }
    }
    std::optional<Size> first;
    std::optional<Size> end;
    for (const Access& piece : lower.pieces)
      first = maximum(first.value_or(ends_of(piece).first), ends_of(piece).first);
    for (const Access& piece : upper.pieces)
      end = minimum(end.value_or(ends_of(piece).last), ends_of(piece).last);
    // Past `i < j`, vectors along j still start where its tensors do.
    if (first == 1) first = 0;
    if (!first) first = by_other_means(false);
    if (!end) end = by_other_means(true);
    return {{.offset = *first}, maximum(*end - *first, 0), true, range_};
  }

 private:
  [[nodiscard]] Ends ends_of(const Access& access) const { return statement_.indices.ends_of(access); }

  Size by_other_means(bool is_upper) {
    GivenRange::Bound& bound = is_upper ? *range_.upper : *range_.lower;
    const Value position = position_of(bound, is_upper, values_);
    if (!range_.subscripted) {
      const Range values = values_.range_of(position);
      if (std::abs(is_upper ? values.high : values.low) <= most_unbounded_values)
        return static_cast<i64>(is_upper ? values.high : values.low);
      refuse(
          "'{0}' subscripts no dimension alone, so nothing says how far its range can reach; write that "
          "bound as {1}(..., {2})",
          range_.name, is_upper ? "minimum" : "maximum", is_upper ? "N" : "0");
    }
    const Size limit = is_upper ? *range_.subscripted : 0;
    const Value is_within = call(values_, is_upper ? "<=" : ">=", position, Value::of_size(limit));
    const Value is_empty = call(values_, "==", is_not_empty(range_, values_), Value::of({0, DType::Bool}));
    const DType type = narrowest_type_for(values_.range_of(bound.value));
    const NodeId given = values_.node_as(bound.value, type);
    const std::string failure =
        fmt::format("a bound of '{}' must keep it within the dimension that it subscripts, from 0 to {}",
                    range_.name, *range_.subscripted - 1);
    bound.value = {
        reader_.checked(given, call(values_, "|", is_within, is_empty), {range_.at, failure, given}), type};
    return limit;
  }

  GivenRange range_;
  ValueBuilder& values_;
  Definition& statement_;
  TensorReader& reader_;
};

}  // namespace

IndexRange place_range(GivenRange range, ValueBuilder& values, TensorReader& reader) {
  return RangePlacer(std::move(range), values, reader).place();
}

Value mask_of(const GivenRange& range, const Access& index, ValueBuilder& values) {
  const Value position = Value::of_access(index);
  const Value below = call(values, range.upper->is_reached ? "<=" : "<", position, range.upper->value);
  if (range.lower->value.size() && is_at_most(*range.lower->value.size() + (range.lower->is_reached ? 0 : 1),
                                              values.statement().indices.ends_of(index).first))
    return below;
  return call(values, "&", call(values, range.lower->is_reached ? "<=" : "<", range.lower->value, position),
              below);
}

Value is_not_empty(const GivenRange& range, ValueBuilder& values) {
  return call(values, "<", position_of(*range.lower, false, values), position_of(*range.upper, true, values));
}

}  // namespace kirsch::core

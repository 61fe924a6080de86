#include "front/tensor_reader.h"

#include "front/operations.h"
#include "front/promotion.h"
#include "front/prove.h"

namespace kirsch::core {
namespace {

// The bits that stand for `other` in a tensor of this type, if it is a constant that the type can hold.
std::optional<u64> fill_bits(const Value& other, DType type) {
  const Number* number = other.number();
  if (number == nullptr) return std::nullopt;
  const bool is_held = is_float(type) || (!is_float(other.type) && Range{*number, *number}.fits(type));
  if (other.is_weak ? !is_held : other.type != type) return std::nullopt;
  return bits_of_number(*number, type);
}

}  // namespace

NodeId TensorReader::both(NodeId a, NodeId b) {
  if (a == no_node || b == no_node) return std::max(a, b);
  return values_.nodes().apply(Op::And, DType::Bool, a, b);
}

NodeId TensorReader::compare(const Value& subscript, std::string_view comparison, Size limit) {
  return values_.node_as(call(values_, comparison, subscript, Value::of_size(limit)), DType::Bool);
}

NodeId TensorReader::test_inside(const Value& subscript, Range range, Ends valid) {
  const NodeId above =
      range.low < static_cast<Number>(valid.first.most()) ? compare(subscript, ">=", valid.first) : no_node;
  return both(above, range.high > static_cast<Number>(valid.last.least())
                         ? compare(subscript, "<=", valid.last)
                         : no_node);
}

std::vector<Access> TensorReader::margins_of(const Access& access, Size extent) const {
  const Ends ends = values_.statement().indices.ends_of(access);
  std::vector<Access> margins;
  if (!is_at_most(0, ends.first)) margins.push_back(access);
  if (!is_at_most(ends.last, extent - 1)) margins.push_back(add_scaled({.offset = extent - 1}, access, -1));
  return margins;
}

// A gather is clamped to its dimension, which must therefore have a position whenever the gather happens.
void TensorReader::require_positions(const ReadSite& site, std::size_t dimension) {
  Definition& statement = values_.statement();
  const TensorInfo& tensor = graph_.tensor(site.tensor);
  std::vector<int> indices;
  const auto note = [&](const Access& access) {
    for (const Term& term : access.terms) indices.push_back(term.index);
  };
  for (const Value& subscript : site.subscripts) {
    if (const auto* access = std::get_if<Access>(&subscript.form)) note(*access);
    const auto* node = std::get_if<NodeId>(&subscript.form);
    const auto is_outside_sums = [](const FormulaNode& user, const FormulaNode&) {
      return user.op != Op::Reduced;
    };
    for (const NodeId id :
         node != nullptr ? statement.nodes_under(*node, is_outside_sums) : std::vector<NodeId>{}) {
      if (statement.nodes[id].op == Op::Read)
        std::ranges::for_each(statement.use(statement.nodes[id].immediate).accesses, note);
    }
  }
  statement.require(tensor.shape[dimension] - 1, indices, [&] {
    return fmt::format("{}: dimension {} of '{}' is gathered from, so {} must not be 0",
                       source_.line_label(site.at), dimension + 1, graph_.declared_name(site.tensor),
                       tensor.shape[dimension]);
  });
}

bool TensorReader::settle_margins(const ReadSite& site, int dimension, const Position& position) {
  Definition& statement = values_.statement();
  return std::ranges::all_of(position.margins, [&](const Access& margin) {
    if (!pads_.empty()) return is_kept_by_pads(margin);
    std::vector<int> indices;
    for (const Term& term : margin.terms) indices.push_back(term.index);
    const Size least = statement.indices.ends_of(margin).first;
    statement.require(least, indices, [&] {
      return fmt::format("{}: subscript {} of '{}' is out of range, since {} is negative",
                         source_.line_label(site.at), dimension + 1, graph_.declared_name(site.tensor),
                         least);
    });
    return true;
  });
}

bool TensorReader::is_kept_by_pads(const Access& margin) const {
  return std::ranges::any_of(pads_, [&](const OpenPad& pad) {
    return pad.margin &&
           is_at_most(0, values_.statement().indices.ends_of(add_scaled(margin, *pad.margin, -1)).first);
  });
}

TensorReader::Position TensorReader::place_gather(const ReadSite& site, std::size_t dimension, u64 from_end) {
  const Value& subscript = site.subscripts[dimension];
  const Size extent = graph_.tensor(site.tensor).shape[dimension];
  if (!extent.is_fixed()) require_positions(site, dimension);
  NodeBuilder& nodes = values_.nodes();
  const Number count = values_.range_of(Value::of_size(extent)).high;
  Position position{.range = values_.range_of(subscript)};
  const DType type = narrowest_type_for(hull(position.range, {-count, count}));
  const auto constant = [&](Size value) { return values_.node_as(Value::of_size(value), type); };

  NodeId node = values_.node_as(subscript, type);
  position.reads_tensor = ((site.indirect_subscripts >> dimension) & 1) != 0;
  const auto* own_node = std::get_if<NodeId>(&subscript.form);
  position.given = own_node != nullptr && subscript.type == DType::U64 ? *own_node : node;
  const bool counts_from_end = ((from_end >> dimension) & 1) != 0;
  position.inside = test_inside(subscript, position.range, {counts_from_end ? -extent : 0, extent - 1});
  if (counts_from_end && position.range.low < 0) {
    const NodeId is_negative = nodes.apply(Op::Less, DType::Bool, node, constant(0));
    node =
        nodes.apply(Op::Select, type, is_negative, nodes.apply(Op::Add, type, node, constant(extent)), node);
  }
  // Even a position that is sure to be in range is clamped, for the lanes past the end of a loop.
  node = nodes.apply(Op::Maximum, type, node, constant(0));
  position.gathered = nodes.apply(Op::Minimum, type, node, constant(maximum(extent - 1, 0)));
  return position;
}

TensorReader::Reading TensorReader::place(const ReadSite& site, u64 from_end, Leaving leaving) {
  const TensorInfo& tensor = graph_.tensor(site.tensor);
  IndexSpace& indices = values_.statement().indices;
  Reading reading{.use = {.tensor = site.tensor}, .is_in_sum = site.is_in_sum};
  const std::size_t rank = tensor.shape.size();
  reading.use.accesses.reserve(rank);
  const auto record = [&](std::size_t d, const Position& position) {
    reading.positions.resize(rank);
    reading.positions[d] = position;
  };
  bool never_happens = false;
  for (std::size_t d = 0; d < rank; ++d) {
    const Value& subscript = site.subscripts[d];
    const Size extent = tensor.shape[d];
    if (is_complex(subscript.type))
      refuse("subscript {} of '{}' is a complex number, not an integer", d + 1,
             graph_.declared_name(site.tensor));
    if (!is_integer(subscript.type)) {
      refuse("subscript {} of '{}' is {}, not an integer; {}convert it with i64(...)", d + 1,
             graph_.declared_name(site.tensor), is_float(subscript.type) ? "a float" : "a bool",
             is_float(subscript.type) ? "divide with //, or " : "");
    }
    std::optional<Access> access = subscript.affine();
    if (access) access = indices.resolve(*access);
    const bool is_blocked = tensor.layout[d].block != 0;
    if (!access || (is_blocked && !access->is_plain())) {
      reading.use.accesses.push_back({{}, 0, extent - 1});
      Position position = place_gather(site, d, from_end);
      // Whether an affine subscript is inside may depend on the sizes alone, as it would without blocks.
      if (access && leaving == Leaving::Forbidden && guards_.empty() &&
          (indices.symbols_of(*access) != 0 || !extent.is_fixed()))
        position.margins = margins_of(*access, extent);
      record(d, position);
      continue;
    }
    if (is_blocked) indices.keep_whole(access->terms[0].index);
    reading.use.accesses.push_back(*access);
    never_happens |= indices.has_empty_index(*access);
    std::vector<Access> margins = margins_of(*access, extent);
    if (leaving == Leaving::Forbidden && !never_happens &&
        std::erase_if(margins, [&](const Access& margin) { return guards_.imply(margin); }) != 0) {
      reading.use.fill = 0;
      if (margins.empty()) continue;
    }
    if (indices.symbols_of(*access) != 0 || !extent.is_fixed()) {
      Position position{.margins = std::move(margins)};
      const bool is_settled = never_happens || (leaving == Leaving::Forbidden && pads_.empty() &&
                                                settle_margins(site, static_cast<int>(d), position));
      if (is_settled || position.margins.empty()) continue;
      for (const Access& margin : position.margins) {
        position.inside = both(position.inside, margin == *access ? compare(subscript, ">=", 0)
                                                                  : compare(subscript, "<=", extent - 1));
      }
      record(d, position);
      continue;
    }
    const Range range = indices.range_of(*access);
    const Range valid{0, static_cast<Number>(extent.fixed() - 1)};
    if (range.is_within(valid) || never_happens) continue;
    record(d, {no_node, test_inside(subscript, range, {0, extent - 1}), false, range});
    reading.misses_tensor |= range.high < 0 || range.low > valid.high;
  }
  if (reading.positions.empty()) return reading;
  reading.misses_tensor |= element_count(tensor.shape) == 0;
  if (never_happens) {
    for (Position& position : reading.positions) position.inside = no_node;
    reading.misses_tensor = true;
  }
  return reading;
}

NodeId TensorReader::all_inside(const Reading& reading, Among among) {
  NodeId inside = no_node;
  for (const Position& position : reading.positions) {
    if (among == Among::All || position.gathered != no_node) inside = both(inside, position.inside);
  }
  return inside;
}

Value TensorReader::load(Reading reading, u64 fill) {
  NodeBuilder& nodes = values_.nodes();
  const DType type = graph_.tensor(reading.use.tensor).type;
  const bool is_of_literals = literal_lets_.contains(reading.use.tensor);
  NodeId node = no_node;
  if (reading.misses_tensor) {
    node = nodes.constant_bits(fill, type);
  } else if (graph_.holds_positions(reading.use.tensor) && !reading.positions.empty() &&
             reading.positions[0].gathered != no_node) {
    node = nodes.convert(reading.positions[0].gathered, type);
  } else {
    for (const Position& position : reading.positions) {
      if (position.gathered == no_node && position.inside != no_node) reading.use.fill = fill;
    }
    const int use = values_.statement().add_use(std::move(reading.use));
    NodeId place = no_node;
    for (int d = 0; d < std::ssize(reading.positions); ++d) {
      const NodeId gathered = reading.positions[d].gathered;
      if (gathered == no_node) continue;
      const NodeId wide = nodes.convert(gathered, DType::I64);
      place = nodes.add(
          {Op::Subscript, DType::I64, {wide, place, no_node, no_node}, {}, subscript_immediate(use, d)});
    }
    node = nodes.add({Op::Read, type, {place, no_node, no_node, no_node}, {}, static_cast<u64>(use)});
  }
  const Value value{.form = node,
                    .type = type,
                    .is_weak = is_of_literals && type == DType::F64,
                    .is_of_literals = is_of_literals};
  return reading.is_in_sum ? widening(value) : value;
}

NodeId TensorReader::condition_for(int tensor, int dimension, const Position& position) {
  if (position.inside == no_node) return no_node;
  NodeBuilder& nodes = values_.nodes();
  NodeId claim = position.inside;
  if (!pads_.empty()) {
    claim = nodes.apply(Op::Or, DType::Bool, nodes.apply(Op::Not, DType::Bool, pads_.back().guard), claim);
  }
  if (position.reads_tensor || !position.margins.empty()) return guards_.excuse(claim, claim);

  // Whether a dimension has a first position may be known only at run time.
  if (position.gathered != no_node && position.range.is_point() && position.range.low == 0 &&
      !graph_.tensor(tensor).shape[dimension].is_fixed())
    return guards_.excuse(claim, claim);

  const bool is_plain = (position.range.is_point() || position.gathered == no_node) && pads_.empty();
  Verdict verdict = is_plain ? Verdict{Verdict::Kind::MayFail, ""} : prove(values_.statement(), claim);
  if (verdict.kind == Verdict::Kind::Undecided) return guards_.excuse(claim, claim);
  if (verdict.kind == Verdict::Kind::MayFail && !guards_.empty())
    verdict = prove(values_.statement(), claim = guards_.excuse(claim));
  if (verdict.kind != Verdict::Kind::MayFail) return verdict.kind == Verdict::Kind::Holds ? no_node : claim;
  const std::string fault =
      !is_plain
          ? (verdict.example.empty() ? "can be out of range" : "can be out of range at " + verdict.example)
      : position.range.is_point() ? fmt::format("is {}", integer_text(position.range.low))
                                  : fmt::format("runs from {} to {}", integer_text(position.range.low),
                                                integer_text(position.range.high));
  const Size extent = graph_.tensor(tensor).shape[dimension];
  const std::string fix = is_plain && position.range.is_point() && position.range.low < 0
                              ? "to count from the end, subtract from that extent, as in N - 1"
                              : fmt::format("narrow an index with a bound, or write pad({}[...], 0)",
                                            graph_.declared_name(tensor));
  refuse("this read can fall outside '{}': subscript {} {}, and the dimension's extent is {}; {}",
         graph_.declared_name(tensor), dimension + 1, fault, extent, fix);
}

Value TensorReader::read(const ReadSite& site) {
  Reading reading = place(site, site.indirect_subscripts, Leaving::Forbidden);
  const TensorInfo& tensor = graph_.tensor(site.tensor);
  NodeBuilder& nodes = values_.nodes();
  std::vector<FormulaNode> checks_of_value;
  for (int d = 0; d < std::ssize(reading.positions); ++d) {
    Position& position = reading.positions[d];
    if (!position.margins.empty() && settle_margins(site, d, position)) continue;
    const NodeId condition = condition_for(site.tensor, d, position);
    if (condition == no_node) continue;
    const Size extent = tensor.shape[d];
    const u64 check = graph_.add_check(fmt::format(
        "{}: subscript {} of '{}' is out of range: {}", source_.line_label(site.at), d + 1,
        graph_.declared_name(site.tensor),
        extent == 0
            ? "the dimension is empty"
            : fmt::format("it must be from {} to {}", position.reads_tensor ? -extent : 0, extent - 1)));
    FormulaNode require{Op::Require,
                        compute_type_of(tensor.type),
                        {position.gathered, condition, position.given, no_node},
                        {},
                        check};
    if (position.gathered == no_node || reading.misses_tensor) {
      checks_of_value.push_back(require);
    } else {
      require.type = nodes[position.gathered].type;
      position.gathered = nodes.add(require);
    }
  }
  Value value = load(std::move(reading), 0);
  for (FormulaNode& require : checks_of_value) {
    require.arguments[0] = values_.node_as(value, require.type);
    value.form = nodes.add(require);
  }
  return value;
}

NodeId TensorReader::checked(NodeId value, const Value& claim, const Failure& failure) {
  Definition& statement = values_.statement();
  NodeId holds = values_.node_as(claim, DType::Bool);
  // It holds if its opposite contradicts the guards.
  guards_.push({holds, DType::Bool}, false);
  const bool is_sure = guards_.imply({.offset = -1});
  guards_.pop();
  if (is_sure) return value;
  const auto is_data = [&](NodeId id) {
    const FormulaNode& node = statement.nodes[id];
    return node.op == Op::Reduced || (node.op == Op::Read && statement.counted_by(node) == nullptr);
  };
  const bool is_of_data = std::ranges::any_of(statement.nodes_under(holds), is_data);
  holds = guards_.excuse(holds, is_of_data ? holds : no_node);
  const Verdict verdict = is_of_data ? Verdict{Verdict::Kind::Undecided, ""} : prove(statement, holds);
  if (verdict.kind == Verdict::Kind::Holds) return value;
  if (verdict.kind == Verdict::Kind::MayFail)
    refuse("{}{}; keep it from there with where(...)", failure.text,
           verdict.example.empty() ? "" : ", as at " + verdict.example);
  const u64 check = graph_.add_check(fmt::format("{}: {}", source_.line_label(failure.at), failure.text));
  return statement.nodes.add(
      {Op::Require, statement.nodes[value].type, {value, holds, failure.culprit, no_node}, {}, check});
}

void TensorReader::begin_pad(const ReadSite& site) {
  // In a `pad`, `i + d` is a shift, and what it takes below 0 is outside.
  Reading reading = place(site, site.listed_subscripts, Leaving::Allowed);
  NodeBuilder& nodes = values_.nodes();
  const NodeId inside = all_inside(reading, Among::All);
  const NodeId outside =
      inside == no_node ? nodes.constant(0, DType::Bool) : nodes.apply(Op::Not, DType::Bool, inside);
  // If there is just one way to be outside, the second argument can count on it.
  std::vector<std::optional<Access>> ways;
  for (const Position& position : reading.positions) {
    if (position.inside != no_node && position.margins.empty()) ways.emplace_back();
    for (const Access& margin : position.margins) {
      if (!is_kept_by_pads(margin)) ways.emplace_back(add_scaled({.offset = -1}, margin, -1));
    }
  }
  pads_.push_back({std::move(reading), both(pads_.empty() ? no_node : pads_.back().guard, outside),
                   ways.size() == 1 ? ways[0] : std::nullopt});
}

Value TensorReader::end_pad(const Value& other) {
  Reading reading = std::move(pads_.back().reading);
  pads_.pop_back();
  const DType type = graph_.tensor(reading.use.tensor).type;
  const bool is_literal_f64 = type == DType::F64 && literal_lets_.contains(reading.use.tensor);
  const std::optional<u64> fill = is_literal_f64 && !other.is_weak ? std::nullopt : fill_bits(other, type);
  const NodeId inside = all_inside(reading, fill ? Among::Gathers : Among::All);
  const bool misses_tensor = reading.misses_tensor;
  Value element = load(std::move(reading), fill.value_or(0));
  if (!fill) {
    const bool is_decided = inside == no_node || misses_tensor;
    const Value condition =
        is_decided ? Value::of_integer(misses_tensor ? 0 : 1) : Value{inside, DType::Bool};
    return where(values_, condition, element, other);
  }
  if (inside != no_node && !misses_tensor) {
    NodeBuilder& nodes = values_.nodes();
    element.form = nodes.apply(Op::Select, type, inside, std::get<NodeId>(element.form),
                               nodes.constant_bits(*fill, type));
  }
  return element;
}

}  // namespace kirsch::core

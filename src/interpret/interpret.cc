#include "interpret/interpret.h"

#include "base/failed_check.h"

#include <cmath>
#include <functional>
#include <utility>

#include "graph/shape_text.h"
#include "interpret/elements.h"

namespace kirsch::core {
namespace {

// Computing on demand recurses once for each stage of a chain.
constexpr std::size_t deepest_recursion = 512;

std::vector<NodeId> list_nodes_needed_by(const Formula& formula, const std::vector<NodeId>& roots) {
  const std::vector<bool> needed = nodes_needed_by(formula.nodes, roots);
  std::vector<NodeId> list;
  for (std::size_t id = 0; id < needed.size(); ++id) {
    if (needed[id]) list.push_back(static_cast<NodeId>(id));
  }
  return list;
}

Sizes position_at(const Use& use, const Sizes& point) {
  Sizes position;
  for (const Access& access : use.accesses) {
    i64 sum = access.offset.fixed();
    for (const Term& term : access.terms) sum += term.coefficient * point[term.index];
    position.push_back(sum);
  }
  return position;
}

// The point at which a stage writes a position. Each access of an output is a number in mixed radix.
Sizes point_writing(const Stage& stage, const Use& output, const Sizes& position) {
  Sizes point(stage.indices.size(), 0);
  for (std::size_t d = 0; d < position.size(); ++d) {
    for (const Term& term : output.accesses[d].terms) {
      point[term.index] = position[d] / term.coefficient % stage.indices[term.index].size.fixed();
    }
  }
  KIRSCH_CHECK(position_at(output, point) == position);
  return point;
}

// Nothing for a position outside the shape.
std::optional<i64> row_major_number(const Shape& shape, const Sizes& position) {
  i64 number = 0;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (position[d] < 0 || position[d] >= shape[d].fixed()) return std::nullopt;
    number = (number * shape[d].fixed()) + position[d];
  }
  return number;
}

// The sizes of the parallel or of the reduction indices.
Sizes sizes_where(const Stage& stage, bool is_reduction) {
  Sizes sizes;
  for (const IndexInfo& index : stage.indices) {
    if (index.is_reduction == is_reduction) sizes.push_back(index.size.fixed());
  }
  return sizes;
}

std::string describe_value(u64 bits, DType type) {
  if (is_float(type)) return fmt::format("{}", to_double(bits, type));
  return is_signed_integer(type) ? fmt::format("{}", to_integer(bits, type)) : fmt::format("{}", bits);
}

std::string describe_mismatch(const TensorInfo& tensor, const Sizes& position, u64 actual,
                              const Estimate& expected) {
  return fmt::format("{}{} is {}, and should be {}{}", tensor.name, shape_text(position),
                     describe_value(actual, tensor.type), describe_value(expected.bits, tensor.type),
                     expected.error > 0 ? fmt::format(" within {:.2g}", expected.error) : "");
}

Sizes sample_position(const Sizes& shape, i64 sample) {
  Sizes position;
  u64 random = sample;
  for (const i64 extent : shape) {
    random = mix_hash(random, extent);
    position.push_back(sample < 2 ? sample * (extent - 1) : static_cast<i64>(random % extent));
  }
  return position;
}

// It needs a window, which is a subscript of two indices.
bool may_take_winograd(const Graph& graph) {
  const auto has_window = [](const Use& use) {
    return std::ranges::any_of(use.accesses, [](const Access& access) { return access.terms.size() > 1; });
  };
  return graph.is_fast && std::ranges::any_of(graph.stages, [&](const Stage& stage) {
           return std::ranges::any_of(stage.inputs, has_window);
         });
}

}  // namespace

Interpreter::Interpreter(const Graph& graph, TensorAddresses addresses)
    : graph_(graph),
      may_take_winograd_(may_take_winograd(graph)),
      addresses_(addresses),
      tensors_(graph.tensors.size()),
      runs_whole_(graph.stages.size() > deepest_recursion || has_recurrence(graph)) {
  for (const Stage& stage : graph.stages) {
    for (const Use& output : stage.outputs) tensors_[output.tensor].writer = static_cast<int>(stages_.size());
    const Formula& formula = stage.formula;
    StageState& state = stages_.emplace_back();
    if (formula.reduction) state.term_nodes = list_nodes_needed_by(formula, {formula.reduction->term});
    state.result_nodes = list_nodes_needed_by(formula, formula.results);
    state.values.resize(formula.nodes.size());
    state.point.resize(stage.indices.size());
  }
}

void Interpreter::run_all_stages() {
  if (std::exchange(has_run_all_, true)) return;
  for (const Stage& stage : graph_.stages) {
    for (const Use& output : stage.outputs) {
      tensors_[output.tensor].whole.resize(element_count(graph_.tensors[output.tensor].shape).fixed());
    }
  }
  Sizes positions;
  run_stages({0, static_cast<int>(stages_.size())}, 0, positions);
}

// `positions` has those of the orders around them.
void Interpreter::run_stages(StageRange range, std::size_t depth, Sizes& positions) {
  for (int first = range.first; first < range.end;) {
    const StageRange unit = unit_from(graph_.stages, first, depth);
    first = unit.end;
    const Stage& stage = graph_.stages[unit.first];
    if (stage.orders.size() > depth) {
      i64 steps = 0;
      for (const Stage& each : std::span(graph_.stages).subspan(unit.first, unit.end - unit.first))
        steps = std::max(steps, each.indices[each.orders[depth].index].size.fixed());
      for (i64 step = 0; step < steps; ++step) {
        positions.push_back(stage.orders[depth].is_backward ? steps - 1 - step : step);
        run_stages(unit, depth + 1, positions);
        positions.pop_back();
      }
      continue;
    }
    Sizes sizes = sizes_where(stage, false);
    for (std::size_t n = 0; n < depth; ++n)
      sizes[stage.orders[n].index] = positions[n] < sizes[stage.orders[n].index] ? 1 : 0;
    StageState& state = stages_[unit.first];
    for_each_position(sizes, [&](const Sizes& parallel) {
      std::ranges::copy(parallel, state.point.begin());
      for (std::size_t n = 0; n < depth; ++n) state.point[stage.orders[n].index] = positions[n];
      run_point(stage, state);
    });
  }
}

Estimate Interpreter::element(int tensor, const Sizes& position) {
  const TensorInfo& info = graph_.tensors[tensor];
  if (info.role == Role::Counter) return {bits_of_integer(position[0], info.type)};
  const std::optional<i64> number = row_major_number(info.shape, position);
  KIRSCH_CHECK(number);
  if (info.role == Role::Input || info.role == Role::Constant) {
    const u64 bits = load_element(info, addresses_[tensor], position);
    return {info.type == DType::Bool ? u64{bits != 0} : bits};
  }
  if (runs_whole_) run_all_stages();
  TensorState& state = tensors_[tensor];
  if (!state.whole.empty()) return state.whole[*number];
  if (!state.some.contains(*number)) {
    KIRSCH_CHECK(state.writer >= 0);
    const Stage& stage = graph_.stages[state.writer];
    stages_[state.writer].point =
        point_writing(stage, *std::ranges::find(stage.outputs, tensor, &Use::tensor), position);
    run_point(stage, stages_[state.writer]);
  }
  return state.some.at(*number);
}

void Interpreter::run_point(const Stage& stage, StageState& state) {
  const Formula& formula = stage.formula;
  if (formula.reduction) {
    const NodeId term = formula.reduction->term;
    Accumulator accumulator(formula.reduction->combine, formula.nodes[term].type);
    for_each_position(sizes_where(stage, true), [&](const Sizes& reduced) {
      std::ranges::copy_backward(reduced, state.point.end());
      run_nodes(stage, state, state.term_nodes);
      accumulator.add(state.values[term]);
    });
    state.reduced = accumulator.result();
    if (may_take_winograd_) state.reduced.error += accumulator.error_of_other_algorithms();
  }
  run_nodes(stage, state, state.result_nodes);
  for (std::size_t i = 0; i < stage.outputs.size(); ++i) {
    const Use& output = stage.outputs[i];
    const std::optional<i64> number =
        row_major_number(graph_.tensors[output.tensor].shape, position_at(output, state.point));
    KIRSCH_CHECK(number);
    TensorState& tensor = tensors_[output.tensor];
    (tensor.whole.empty() ? tensor.some[*number] : tensor.whole[*number]) = state.values[formula.results[i]];
  }
}

void Interpreter::run_nodes(const Stage& stage, StageState& state, const std::vector<NodeId>& nodes) {
  for (const NodeId id : nodes) {
    const FormulaNode& node = stage.formula.nodes[id];
    std::array<Estimate, 4> arguments;
    for (int i = 0; i < 4 && node.arguments[i] != no_node; ++i)
      arguments[i] = state.values[node.arguments[i]];
    Estimate& value = state.values[id];
    switch (node.op) {
      case Op::Constant:
        value = {node.immediate};
        break;
      case Op::Read:
        value = read(stage, state, node);
        break;
      case Op::Reduced:
        value = state.reduced;
        break;
      case Op::Require:
        if (arguments[1].bits == 0) {
          FailedCheck failed{static_cast<int>(node.immediate)};
          if (node.arguments[2] != no_node) {
            const DType type = stage.formula.nodes[node.arguments[2]].type;
            failed.culprit = to_integer(arguments[2].bits, type);
            failed.is_signed = is_signed_integer(type);
          }
          refuse("{}", failed.message(graph_.checks));
        }
        [[fallthrough]];
      case Op::Subscript:
        value = arguments[0];
        break;
      default:
        value = estimate_node(node, stage.formula.nodes[node.arguments[0]].type, arguments);
        // A recurrence's additions may be taken as a sum's are.
        if (!stage.orders.empty() && is_float(node.type) && (node.op == Op::Add || node.op == Op::Subtract)) {
          Accumulator sum(Op::Add, node.type);
          for (const Estimate& term : std::span(arguments).first(2)) sum.add(term);
          value.error = std::max(value.error, sum.result().error);
        }
    }
  }
}

Estimate Interpreter::read(const Stage& stage, const StageState& state, const FormulaNode& node) {
  const Use& use = stage.inputs[node.immediate];
  Sizes position = position_at(use, state.point);
  double position_error = 0;
  for (NodeId id = node.arguments[0]; id != no_node; id = stage.formula.nodes[id].arguments[1]) {
    position[subscripted_dimension(stage.formula.nodes[id])] += static_cast<i64>(state.values[id].bits);
    position_error += state.values[id].error;
  }
  if (use.fill && !row_major_number(graph_.tensors[use.tensor].shape, position)) return {*use.fill};
  const Estimate value = element(use.tensor, position);
  return {value.bits, value.error + position_error};
}

void interpret(const Graph& graph, TensorAddresses addresses) {
  Interpreter interpreter(graph, addresses);
  interpreter.run_all_stages();
  for (int tensor = 0; tensor < std::ssize(graph.tensors); ++tensor) {
    const TensorInfo& info = graph.tensors[tensor];
    if (info.role != Role::Output) continue;
    for_each_position(fixed_sizes(info.shape), [&](const Sizes& position) {
      store_element(info, addresses[tensor], position, interpreter.element(tensor, position).bits);
    });
  }
}

std::optional<std::string> find_mismatch(const Graph& graph, TensorAddresses addresses,
                                         std::optional<i64> samples) {
  Interpreter interpreter(graph, addresses);
  if (!samples) interpreter.run_all_stages();
  std::optional<std::string> mismatch;
  for (int tensor = 0; tensor < std::ssize(graph.tensors); ++tensor) {
    const TensorInfo& info = graph.tensors[tensor];
    if (info.role != Role::Output) continue;
    const auto for_each_compared = [&](const std::function<void(const Sizes&)>& visit) {
      if (!samples || element_count(info.shape).fixed() <= *samples)
        return for_each_position(fixed_sizes(info.shape), visit);
      for (i64 sample = 0; sample < *samples; ++sample)
        visit(sample_position(fixed_sizes(info.shape), sample));
    };
    // Winograd's algorithm spreads an element's rounding errors to its neighbours, however small those are.
    double spread_error = 0;
    if (may_take_winograd(graph) && is_float(info.type)) {
      for_each_compared([&](const Sizes& position) {
        const double error = interpreter.element(tensor, position).error;
        if (std::isfinite(error)) spread_error = std::max(spread_error, error);
      });
    }
    for_each_compared([&](const Sizes& position) {
      if (mismatch) return;
      const u64 actual = load_element(info, addresses[tensor], position);
      Estimate expected = interpreter.element(tensor, position);
      expected.error = std::max(expected.error, spread_error);
      if (!admits(expected, actual, info.type))
        mismatch = describe_mismatch(info, position, actual, expected);
    });
  }
  return mismatch;
}

}  // namespace kirsch::core

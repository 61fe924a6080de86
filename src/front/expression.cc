#include "front/expression.h"

#include "front/builders.h"
#include "front/complex_value.h"
#include "front/evaluator.h"
#include "front/operations.h"
#include "front/tensor_writer.h"

namespace kirsch::core {
namespace {

Shape broadcast_shape(const std::vector<std::string>& names,
                      const std::vector<ExpressionVariable>& variables) {
  std::size_t rank = 0;
  for (const ExpressionVariable& variable : variables) rank = std::max(rank, variable.shape.size());
  Shape shape(rank, 1);
  std::vector<std::size_t> decided_by(rank);
  for (std::size_t v = 0; v < variables.size(); ++v) {
    std::size_t d = rank - variables[v].shape.size();
    for (const Size extent : variables[v].shape) {
      if (shape[d] == 1) {
        shape[d] = extent;
        decided_by[d] = v;
      } else if (extent != 1 && extent != shape[d]) {
        refuse("'{}' {} and '{}' {} cannot be broadcast together: extents {} and {} differ, and neither is 1",
               names[decided_by[d]], shape_text(variables[decided_by[d]].shape), names[v],
               shape_text(variables[v].shape), shape[d], extent);
      }
      ++d;
    }
  }
  return shape;
}

// A scalar that is only ever converted, and to one type, may as well arrive in it: an f64 among f32 values
// would halve the lanes of the whole kernel.
void pass_converted(Graph& graph, int scalar) {
  std::vector<std::pair<Stage*, FormulaNode*>> conversions;
  for (Stage& stage : graph.stages) {
    const auto reads_scalar = [&](NodeId id) {
      if (id == no_node) return false;
      const FormulaNode& node = stage.formula.nodes[id];
      return node.op == Op::Read && stage.inputs[node.immediate].tensor == scalar;
    };
    if (std::ranges::any_of(roots_of(stage.formula), reads_scalar)) return;
    for (FormulaNode& node : stage.formula.nodes) {
      if (std::ranges::none_of(node.arguments, reads_scalar)) continue;
      if (node.op != Op::Convert || node.type == DType::Bool) return;
      if (!conversions.empty() && node.type != conversions[0].second->type) return;
      conversions.emplace_back(&stage, &node);
    }
  }
  for (const auto& [stage, conversion] : conversions) {
    graph.tensors[scalar].type = conversion->type;
    *conversion = {.op = Op::Read,
                   .type = conversion->type,
                   .immediate = stage->formula.nodes[conversion->arguments[0]].immediate};
    stage->formula = remove_dead_nodes(std::move(stage->formula));
  }
}

class ArrayEvaluator final : Evaluator {
 public:
  ArrayEvaluator(const SyntaxTree& tree, GraphBuilder& graph,
                 const std::vector<ExpressionVariable>& variables, Shape shape)
      : Evaluator(tree, Dialect::NumPy),
        graph_(graph),
        variables_(variables),
        shape_(std::move(shape)),
        indices_(shape_.size()) {}

  void define() {
    const std::vector<bool> is_reduced = reduced_dimensions();
    Shape kept;
    std::vector<int> reduced;
    for (const bool reduces : {false, true}) {
      for (std::size_t d = 0; d < shape_.size(); ++d) {
        if (is_reduced[d] != reduces) continue;
        indices_[d] = statement().indices.add(fmt::format("i{}", d), shape_[d]);
        if (reduces) {
          reduced.push_back(indices_[d]);
        } else {
          kept.push_back(shape_[d]);
        }
      }
    }
    Value value = evaluate(tree().expression);
    value = locating_errors(tree().source, tree().expression.at, [&] { return values().settle(value); });
    TensorWriter writer(graph_, values(), "output");
    if (const auto& reduction = tree().reduction) {
      value = locating_errors(tree().source, reduction->at,
                              [&] { return writer.reduce(reduction->reducer, {reduced}, value); });
    }
    writer.define(make_tensor("output", value.type, Role::Output, kept), value);
  }

 private:
  [[nodiscard]] std::vector<bool> reduced_dimensions() const {
    const auto& reduction = tree().reduction;
    std::vector<bool> is_reduced(shape_.size(), reduction && !reduction->axis);
    if (!reduction || !reduction->axis) return is_reduced;
    const Number axis = *reduction->axis;
    const auto rank = static_cast<Number>(shape_.size());
    if (axis < -rank || axis >= rank) {
      tree().source.refuse_at(reduction->at, "axis {} is out of range for shape {}", integer_text(axis),
                              shape_text(shape_));
    }
    is_reduced[static_cast<std::size_t>(axis < 0 ? axis + rank : axis)] = true;
    return is_reduced;
  }

  void run(const Instruction& instruction) override {
    if (instruction.step == SyntaxOp::Variable) {
      read_variable(instruction);
    } else if (instruction.step == SyntaxOp::Call && instruction.function->op == Op::Power) {
      raise_to_power(instruction);
    } else {
      Evaluator::run(instruction);
    }
  }

  // Where an integer power has no integer value, NumPy fails and Python gives a float or a long integer.
  void raise_to_power(const Instruction& instruction) {
    const Value base = top(2)[0];
    const Value exponent = top(2)[1];
    Evaluator::run(instruction);
    Value& power = top(1)[0];
    if (!is_integer(power.type) || power.number() != nullptr) return;
    const auto require = [&](const Value& condition, const char* message) {
      const NodeId value = values().node_as(power, power.type);
      const NodeId holds = values().node_as(condition, DType::Bool);
      power.form = values().nodes().add(
          {Op::Require, power.type, {value, holds, no_node, no_node}, {}, graph_.add_check(message)});
    };
    if (values().range_of(exponent).low < 0) {
      require(call(values(), ">=", exponent, Value::of_integer(0)),
              "an integer cannot be raised to a negative power; make the base a float");
    }
    if (power.is_weak) {
      const Value real = call(values(), "**", values().convert(base, DType::F64), exponent);
      require(call(values(), "<", call(values(), "*", real, real), Value::of({0x1p126, DType::F64})),
              "a power of Python integers overflows 64 bits; make the base a float");
    }
  }

  void read_variable(const Instruction& instruction) {
    const ExpressionVariable& variable = variables_[instruction.id];
    Use use{.tensor = instruction.id};
    std::size_t d = shape_.size() - variable.shape.size();
    for (const Size extent : variable.shape) {
      use.accesses.push_back(extent == shape_[d] ? Access::of_index(indices_[d]) : Access{});
      ++d;
    }
    Value element = read_element(graph_, values(), std::move(use));
    if (is_complex(variable.type)) {
      ComplexParts parts = parts_of(element);
      parts.real.is_weak = parts.imag.is_weak = variable.is_weak;
      element = complex_value(std::move(parts));
    }
    element.is_weak = variable.is_weak;
    push(std::move(element));
  }

  GraphBuilder& graph_;
  const std::vector<ExpressionVariable>& variables_;
  Shape shape_;
  std::vector<int> indices_;  // For each dimension of the broadcast shape.
};

}  // namespace

ArrayExpression::ArrayExpression(std::string text, std::span<const std::string> defined) {
  auto tree = std::make_shared<SyntaxTree>(SourceText(std::move(text), "<expression>"));
  parse_array_expression(*tree, defined);
  variables_.assign(tree->variables.begin(), tree->variables.end());
  tree_ = std::move(tree);
}

std::vector<std::string> ArrayExpression::named_constants() const {
  return {tree_->named_constants.begin(), tree_->named_constants.end()};
}

Graph ArrayExpression::elaborate(const std::vector<ExpressionVariable>& values) const {
  KIRSCH_CHECK(values.size() == variables_.size());
  GraphBuilder builder;
  for (std::size_t v = 0; v < values.size(); ++v) {
    builder.add_tensor(dense_tensor(variables_[v], values[v].type, values[v].shape));
  }
  ArrayEvaluator(*tree_, builder, values, broadcast_shape(variables_, values)).define();
  Graph graph = std::move(builder).finish();
  for (int v = 0; v < std::ssize(values); ++v) {
    if (values[v].is_weak && !is_complex(values[v].type)) pass_converted(graph, v);
  }
  return graph;
}

}  // namespace kirsch::core

#include "front/einsum.h"

#include "front/builders.h"
#include "front/complex_value.h"
#include "front/contraction_order.h"
#include "front/einsum_subscripts.h"
#include "front/operations.h"
#include "front/promotion.h"
#include "front/tensor_writer.h"

namespace kirsch::core {
namespace {

LabelSet label_bit(int label) { return label == EinsumEquation::no_label ? 0 : LabelSet{1} << label; }

LabelSet set_of_labels(const Labels& labels) {
  LabelSet set = 0;
  for (const int label : labels) set |= label_bit(label);
  return set;
}

// Adds `result` and the stages that compute it, and returns its number. `tensors` has the number of each of
// the equation's operands so far. The einsum's own are converted to `type`, but real ones stay real.
int add_contraction(GraphBuilder& graph, const EinsumEquation& equation, const Contraction& step,
                    const std::vector<int>& tensors, DType type, TensorInfo result) {
  Definition statement;
  ValueBuilder values(statement, Dialect::NumPy);
  std::vector<int> indices(equation.labels.size(), -1);
  const auto add_index = [&](int label) {
    return indices[label] = statement.indices.add(equation.labels[label].name, equation.labels[label].size);
  };
  for (const int label : equation.operands[tensors.size()]) add_index(label);

  std::vector<int> summed;
  std::optional<Value> term;
  for (const int factor : step.factors) {
    Use use{.tensor = tensors[factor]};
    for (const int label : equation.operands[factor]) {
      if (label != EinsumEquation::no_label && indices[label] < 0) summed.push_back(add_index(label));
      use.accesses.push_back(label == EinsumEquation::no_label ? Access{} : Access::of_index(indices[label]));
    }
    Value element = read_element(graph, values, std::move(use));
    // As NumPy's unsafe cast does.
    if (is_complex(element.type) && !is_complex(type) && type != DType::Bool) element = element.parts()->real;
    if (graph.tensor(tensors[factor]).role == Role::Input)
      element = values.convert(element, is_complex(element.type) ? type : part_type_of(type));
    term = term ? call(values, "*", *term, element) : element;
  }
  KIRSCH_CHECK(term.has_value());
  TensorWriter writer(graph, values, result.name);
  if (!summed.empty()) {
    term = is_complex(term->type) ? writer.reduce(Reducer::Sum, {summed}, *term)
                                  : accumulate(values, Op::Add, summed, *term);
  }
  if (result.role == Role::Intermediate && !is_complex(term->type)) result.type = part_type_of(result.type);
  return writer.define(std::move(result), *term);
}

}  // namespace

Graph einsum_graph(std::string_view subscripts, const std::vector<EinsumOperand>& operands,
                   std::optional<DType> type) {
  if (operands.size() >= max_operands) {
    refuse("einsum: there are {} operands and a result, and a kernel may have {}", operands.size(),
           max_operands);
  }
  GraphBuilder graph;
  std::vector<DType> types;
  std::vector<int> tensors;
  for (const EinsumOperand& operand : operands) {
    constexpr std::size_t letters = 26;
    const std::size_t number = types.size();
    std::string name(1, static_cast<char>('a' + (number % letters)));
    if (number >= letters) name += std::to_string(number / letters);
    tensors.push_back(graph.add_tensor(dense_tensor(std::move(name), operand.type, operand.shape)));
    types.push_back(operand.type);
  }
  const DType result_type = type.value_or(promote(types));

  EinsumEquation equation = parse_einsum(subscripts, operands);
  std::vector<LabelSet> sets(operands.size());
  std::ranges::transform(equation.operands, sets.begin(), set_of_labels);
  Shape label_sizes;
  for (const IndexInfo& label : equation.labels) label_sizes.push_back(label.size);
  const std::vector<Contraction> steps =
      order_contractions(sets, set_of_labels(equation.output), typical_sizes(label_sizes));

  // Each step's result joins the equation as an operand, consumers being laid out before their producers.
  const std::size_t first_result = operands.size();
  equation.operands.resize(first_result + steps.size(), equation.output);
  for (std::size_t s = steps.size(); s-- > 0;) {
    for (const std::size_t factor : steps[s].factors) {
      if (factor < first_result) continue;
      equation.operands[factor] =
          order_intermediate(steps[factor - first_result].result, equation.operands[first_result + s]);
    }
  }
  for (std::size_t s = 0; s < steps.size(); ++s) {
    const Labels& labels = equation.operands[first_result + s];
    Shape shape;
    for (const int label : labels) shape.push_back(label_sizes[label]);
    TensorInfo result = s + 1 == steps.size()
                            ? make_tensor("output", result_type, Role::Output, shape)
                            : make_tensor(fmt::format("output.{}", s + 1), compute_type_of(result_type),
                                          Role::Intermediate, shape);
    tensors.push_back(add_contraction(graph, equation, steps[s], tensors, result_type, std::move(result)));
  }
  return std::move(graph).finish();
}

}  // namespace kirsch::core

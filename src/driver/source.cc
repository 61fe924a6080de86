#include "driver/source.h"

#include "arrays/views.h"
#include "front/builders.h"
#include "front/einsum.h"
#include "front/einsum_subscripts.h"
#include "graph/complex_tensor.h"

namespace kirsch::core {
namespace {

std::vector<Tensor> order_as_variables(const std::vector<Tensor>& operands,
                                       const ArrayExpression& expression) {
  std::vector<Tensor> ordered;
  for (const std::string& name : expression.variables()) {
    const auto found = std::ranges::find(operands, name, &Tensor::name);
    if (found == operands.end()) refuse("the expression uses '{}', but no tensor has that name", name);
    ordered.push_back(*found);
  }
  return ordered;
}

// An einsum or an expression, over these operands.
Graph array_graph(const Source& source, const std::vector<TensorInfo>& operands, std::span<const bool> weak) {
  Graph graph;
  if (source.expression) {
    std::vector<ExpressionVariable> variables;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      variables.push_back({operands[i].shape, operands[i].type, i < weak.size() && weak[i]});
    }
    if (variables.size() != source.expression->variables().size()) {
      refuse("the expression has {} variables, but {} tensors", source.expression->variables().size(),
             variables.size());
    }
    graph = source.expression->elaborate(variables);
  } else {
    std::vector<EinsumOperand> shapes;
    for (const TensorInfo& operand : operands) shapes.push_back({operand.shape, operand.type});
    graph = einsum_graph(source.text, shapes, source.type);
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    TensorInfo& tensor = graph.tensors[i];
    tensor.role = operands[i].role;
    tensor.layout = as_real(operands[i]).layout;
    if (!operands[i].name.empty()) tensor.name = operands[i].name;
  }
  for (std::size_t i = 0; i < source.operands.size() && !source.expression; ++i) {
    if (std::ranges::count(graph.tensors, graph.tensors[i].name, &TensorInfo::name) > 1) {
      refuse("two tensors of the einsum are named '{}'", graph.tensors[i].name);
    }
  }
  return graph;
}

// The shapes decide a dynamic size, whatever its typical value.
SizeValues sizes_at(const Source& source, const ShapesByName& shapes) {
  SizeValues given = source.sizes;
  const std::vector<std::string> names = source.kir->size_names();
  for (std::size_t number = 0; number < names.size(); ++number) {
    if (source.kir->is_dynamic(number)) given.erase(names[number]);
  }
  SizeValues sizes = source.kir->infer_sizes(shapes, std::move(given));
  sizes.insert(source.sizes.begin(), source.sizes.end());
  return sizes;
}

std::vector<ProgramSize> kir_sizes(const Source& source, const Graph& declared,
                                   std::span<const View> inputs) {
  ShapesByName shapes;
  auto input = inputs.begin();
  for (const TensorInfo& tensor : declared.tensors) {
    if (tensor.role == Role::Constant) shapes[tensor.name] = fixed_sizes(as_declared(tensor).shape);
    if (tensor.role == Role::Input) shapes[tensor.name] = logical_shape(*input++, as_declared(tensor));
  }
  const std::vector<std::string> names = source.kir->size_names();
  std::vector<ProgramSize> sizes;
  for (const std::optional<Size>& setting : source.kir->settings_for(sizes_at(source, shapes))) {
    const std::size_t number = sizes.size();
    sizes.push_back({setting ? std::optional(setting->fixed()) : std::nullopt, names[number],
                     static_cast<int>(number), source.kir->is_dynamic(number)});
  }
  return sizes;
}

// An einsum's or an expression's, with the declared constants among them.
std::vector<TensorInfo> operands_for(const Source& source, const Graph* declared,
                                     std::span<const View> inputs) {
  std::vector<TensorInfo> operands;
  auto input = inputs.begin();
  for (std::size_t i = 0; i < std::max(source.operands.size(), inputs.size()); ++i) {
    const Tensor* given = i < source.operands.size() ? &source.operands[i] : nullptr;
    if (given != nullptr && given->is_constant) {
      operands.push_back(as_declared(declared->tensors[i]));
    } else {
      operands.push_back(
          dense_tensor(given != nullptr ? given->name : "", input->type(), to_sizes(input->shape())));
      ++input;
    }
  }
  return operands;
}

std::vector<ProgramSize> array_sizes(const Source& source, const std::vector<TensorInfo>& operands) {
  std::optional<EinsumEquation> equation;
  if (!source.expression) {
    std::vector<EinsumOperand> shapes;
    for (const TensorInfo& operand : operands) shapes.push_back({operand.shape, operand.type});
    equation = parse_einsum(source.text, shapes);
  }
  std::vector<ProgramSize> sizes;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Shape& shape = operands[i].shape;
    for (std::size_t d = 0; operands[i].role == Role::Input && d < shape.size(); ++d) {
      const int group = equation ? equation->operands[i][d] : static_cast<int>(shape.size() - 1 - d);
      std::string name = !equation   ? fmt::format("N{}", group)
                         : group < 0 ? ""
                                     : "N" + equation->labels[group].name;
      sizes.push_back({shape[d].fixed(), std::move(name), group});
    }
  }
  return sizes;
}

}  // namespace

std::shared_ptr<const Source> make_source(Source source) {
  if (source.kind == Source::Kind::Kir) source.kir.emplace(source.text, source.file_name);
  if (source.kind == Source::Kind::Expression) {
    for (const Tensor& operand : source.operands) source.defined_names.push_back(operand.name);
    source.expression.emplace(source.text, source.defined_names);
    if (!source.operands.empty()) source.operands = order_as_variables(source.operands, *source.expression);
  }
  return std::make_shared<const Source>(std::move(source));
}

Graph declared_graph(const Source& source, const Constants& constants) {
  std::vector<TensorInfo> operands;
  for (const Tensor& operand : source.operands) operands.push_back(tensor_info_of(operand));
  const auto operand = [&](std::size_t number) {
    if (number >= operands.size()) refuse("the program lacks operand {}", number + 1);
    return operands[number];
  };
  switch (source.kind) {
    case Source::Kind::Kir: {
      ShapesByName shapes;
      for (const Declaration& declaration : source.kir->declarations()) {
        const auto found = constants.find(declaration.name);
        // One of another rank is in blocks, or is refused when it is bound.
        if (found == constants.end() || declaration.role != Role::Constant ||
            std::ssize(found->second.view.shape()) != declaration.rank) {
          continue;
        }
        shapes[declaration.name] = to_sizes(found->second.view.shape());
      }
      return source.kir->elaborate(shapes.empty() ? source.sizes
                                                  : source.kir->infer_sizes(shapes, source.sizes));
    }
    case Source::Kind::Einsum:
    case Source::Kind::Expression:
      return array_graph(source, operands, {});
    case Source::Kind::Matmul:
      return matmul_graph(operand(0), operand(1));
    case Source::Kind::DirectConv:
      return direct_conv_graph(operand(0), operand(1));
    case Source::Kind::ReduceSum:
      return reduce_sum_graph(operand(0));
    case Source::Kind::Compose: {
      std::vector<Graph> parts;
      for (const auto& part : source.parts) parts.push_back(declared_graph(*part));
      return compose_graphs(parts);
    }
  }
  KIRSCH_UNREACHABLE();
}

std::vector<ProgramSize> sizes_for(const Source& source, const Graph* declared,
                                   std::span<const View> inputs) {
  if (source.kind == Source::Kind::Einsum || source.expression)
    return array_sizes(source, operands_for(source, declared, inputs));
  return source.kir ? kir_sizes(source, *declared, inputs) : std::vector<ProgramSize>{};
}

Graph graph_for(const Source& source, const Graph* declared, std::span<const View> inputs,
                std::span<const bool> weak, const SizeSettings& settings) {
  if (source.kir) return source.kir->elaborate_with(settings);
  if (source.kind != Source::Kind::Einsum && !source.expression) return *declared;
  std::vector<TensorInfo> operands = operands_for(source, declared, inputs);
  std::vector<Symbol> symbols;
  auto setting = settings.begin();
  for (TensorInfo& operand : operands) {
    if (operand.role != Role::Input) continue;
    for (Size& extent : operand.shape) {
      extent = (setting++)->value_or(extent);
      if (extent.symbol() != nullptr && extent.symbol()->number == std::ssize(symbols))
        symbols.push_back(*extent.symbol());
    }
    operand.layout = row_major(operand.shape);
  }
  Graph graph = array_graph(source, operands, weak);
  graph.symbols = std::move(symbols);
  return graph;
}

}  // namespace kirsch::core

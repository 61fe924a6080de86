#include "front/builders.h"

#include <set>

#include "front/element_reader.h"
#include "front/operations.h"
#include "front/source_text.h"
#include "front/tensor_writer.h"
#include "graph/complex_tensor.h"

namespace kirsch::core {
namespace {

// Builds `output[parallel] = sum[reduced](product of the factors)`.
class SumOfProducts {
 public:
  // `operation` names the constructor in errors.
  explicit SumOfProducts(const char* operation) : operation_(operation), source_("", operation) {}

  // Returns the operand's shape.
  Shape add_operand(TensorInfo tensor, const char* parameter, std::size_t rank) {
    if (tensor.name.empty()) tensor.name = parameter;
    if (tensor.shape.size() != rank) {
      refuse("{}: '{}' has shape {}, but needs {}", operation_, tensor.name, shape_text(tensor.shape),
             counted(rank, "dimension"));
    }
    if (tensor.name == "output" || !names_.insert(tensor.name).second) {
      refuse("{}: two tensors are named '{}'; give each its own name", operation_, tensor.name);
    }
    return graph_.declared_shape(graph_.add_tensor(std::move(tensor)));
  }
  [[nodiscard]] std::string describe(int operand) const {
    return fmt::format("'{}' {}", graph_.tensor(operand).name, shape_text(graph_.declared_shape(operand)));
  }

  // The parallel indices come first.
  Access parallel(std::string name, Size size) {
    shape_.push_back(size);
    return Access::of_index(statement_.indices.add(std::move(name), size));
  }
  Access reduced(std::string name, Size size) {
    reduced_.push_back(statement_.indices.add(std::move(name), size));
    return Access::of_index(reduced_.back());
  }

  // Reads the next operand.
  void multiply_by(const std::vector<Access>& accesses) {
    std::vector<Value> subscripts(accesses.size());
    std::ranges::transform(accesses, subscripts.begin(), Value::of_access);
    const Value factor =
        ElementReader(graph_, values_, source_, LiteralLets()).read({factor_count_++, subscripts, 0, true});
    term_ = term_ ? call(values_, "*", *term_, factor) : factor;
  }

  Graph finish() {
    KIRSCH_CHECK(term_.has_value());
    TensorWriter writer(graph_, values_, "output");
    const Value sum = writer.reduce(Reducer::Sum, {reduced_}, *term_);
    writer.define(make_tensor("output", sum.type, Role::Output, shape_), sum);
    return std::move(graph_).finish();
  }

 private:
  const char* operation_;
  SourceText source_;
  GraphBuilder graph_;
  Definition statement_;
  ValueBuilder values_{statement_, Dialect::Kir};
  std::set<std::string> names_;
  Shape shape_;
  std::vector<int> reduced_;
  int factor_count_ = 0;
  std::optional<Value> term_;
};

std::string kept_index_name(std::size_t dimension, std::size_t count) {
  if (count == 1) return "m";
  return count <= 3 ? std::string(1, "hwf"[dimension]) : fmt::format("i{}", dimension);
}

// Appends graphs to one another, keeping names apart.
class Composer {
 public:
  void append(const Graph& part, bool is_last) {
    ++part_count_;
    if (std::ranges::count(part.tensors, Role::Output, &TensorInfo::role) != 1) {
      refuse("Compose: stage {} must have exactly one output", part_count_);
    }
    const int previous_output = output_;
    std::vector<int> numbers;
    for (TensorInfo tensor : part.tensors) {
      if (numbers.empty() && part_count_ > 1) {
        require_match(as_declared(graph_.tensors[previous_output]), as_declared(tensor));
        numbers.push_back(previous_output);
        continue;
      }
      numbers.push_back(static_cast<int>(graph_.tensors.size()));
      if (tensor.role == Role::Output) output_ = numbers.back();
      if (tensor.role == Role::Output && !is_last) {
        tensor.role = Role::Intermediate;
        tensor.name = fmt::format("t{}", part_count_);
        tensor.offset = 0;
      }
      tensor.name = unused_name(tensor.name);
      graph_.tensors.push_back(std::move(tensor));
    }
    for (const Stage& stage : part.stages) append_stage(stage, numbers);
    graph_.checks.insert(graph_.checks.end(), part.checks.begin(), part.checks.end());
  }

  Graph finish() && { return std::move(graph_); }

 private:
  void require_match(const TensorInfo& made, const TensorInfo& wanted) const {
    if (wanted.role != Role::Input && wanted.role != Role::Constant) {
      refuse("Compose: stage {} has no first operand to take the result of the stage before", part_count_);
    }
    if (made.type == wanted.type && made.shape == wanted.shape) return;
    refuse("Compose: stage {} gives {}{}, but the first operand of stage {}, '{}', is {}{}", part_count_ - 1,
           name_of(made.type), shape_text(made.shape), part_count_, wanted.name, name_of(wanted.type),
           shape_text(wanted.shape));
  }

  std::string unused_name(const std::string& wanted) {
    std::string name = wanted;
    for (int number = 2; !names_.insert(name).second; ++number) name = fmt::format("{}{}", wanted, number);
    return name;
  }

  void append_stage(Stage stage, const std::vector<int>& numbers) {
    for (Use& use : stage.inputs) use.tensor = numbers[use.tensor];
    for (Use& use : stage.outputs) use.tensor = numbers[use.tensor];
    for (FormulaNode& node : stage.formula.nodes) {
      if (node.op == Op::Require) node.immediate += graph_.checks.size();
    }
    graph_.stages.push_back(std::move(stage));
  }

  Graph graph_;
  std::set<std::string> names_;
  int part_count_ = 0;
  int output_ = 0;
};

}  // namespace

TensorInfo dense_tensor(std::string name, DType type, const Shape& shape) {
  return make_tensor(std::move(name), type, Role::Input, shape);
}

Graph matmul_graph(TensorInfo left, TensorInfo right) {
  SumOfProducts sum("Matmul");
  const Shape left_shape = sum.add_operand(std::move(left), "left", 2);
  const Shape right_shape = sum.add_operand(std::move(right), "right", 2);
  if (left_shape[1] != right_shape[0]) {
    refuse("Matmul: {} has {} columns, but {} has {} rows", sum.describe(0), left_shape[1], sum.describe(1),
           right_shape[0]);
  }
  const Access m = sum.parallel("m", left_shape[0]);
  const Access n = sum.parallel("n", right_shape[1]);
  const Access k = sum.reduced("k", left_shape[1]);
  sum.multiply_by({m, k});
  sum.multiply_by({k, n});
  return sum.finish();
}

Graph direct_conv_graph(TensorInfo image, TensorInfo filters) {
  SumOfProducts sum("DirectConv");
  const Shape image_shape = sum.add_operand(std::move(image), "image", 2);
  const Shape filter_shape = sum.add_operand(std::move(filters), "filters", 3);
  for (const int d : {0, 1}) {
    if (is_at_most(1, filter_shape[d]) && is_at_most(filter_shape[d], image_shape[d])) continue;
    refuse("DirectConv: each of {} must be at least 1×1, and fit in {}", sum.describe(1), sum.describe(0));
  }
  const Access h = sum.parallel("h", image_shape[0] - filter_shape[0] + 1);
  const Access w = sum.parallel("w", image_shape[1] - filter_shape[1] + 1);
  const Access f = sum.parallel("f", filter_shape[2]);
  const Access r = sum.reduced("r", filter_shape[0]);
  const Access s = sum.reduced("s", filter_shape[1]);
  sum.multiply_by({add_scaled(h, r, 1), add_scaled(w, s, 1)});
  sum.multiply_by({r, s, f});
  return sum.finish();
}

Graph reduce_sum_graph(TensorInfo x) {
  SumOfProducts sum("ReduceSum");
  const std::size_t rank = std::max<std::size_t>(x.shape.size(), 1);
  const Shape shape = sum.add_operand(std::move(x), "x", rank);
  std::vector<Access> accesses;
  for (std::size_t d = 0; d + 1 < rank; ++d)
    accesses.push_back(sum.parallel(kept_index_name(d, rank - 1), shape[d]));
  accesses.push_back(sum.reduced("k", shape.back()));
  sum.multiply_by(accesses);
  return sum.finish();
}

Graph compose_graphs(const std::vector<Graph>& parts) {
  if (parts.empty()) refuse("Compose: there must be at least one stage");
  Composer composer;
  for (const Graph& part : parts) composer.append(part, &part == &parts.back());
  return std::move(composer).finish();
}

Graph matmul_graph(MatmulSizes sizes, DType type) {
  TensorInfo left = dense_tensor("left", type, {sizes.m, sizes.k});
  return matmul_graph(std::move(left), dense_tensor("right", type, {sizes.k, sizes.n}));
}

Graph conv_graph(ConvSizes sizes, DType type) {
  TensorInfo image = dense_tensor("image", type, {sizes.height, sizes.width});
  return direct_conv_graph(
      std::move(image),
      dense_tensor("filters", type, {sizes.filter_height, sizes.filter_width, sizes.filter_count}));
}

Graph convnet_graph(DType type) {
  const auto result_of = [](const Graph& graph) {
    const TensorInfo result = as_declared(graph.tensors.back());
    return dense_tensor("", result.type, result.shape);
  };
  const Graph first = conv_graph({8, 8, 3, 3, 4}, type);
  const Graph second = reduce_sum_graph(result_of(first));
  return compose_graphs(
      {first, second, direct_conv_graph(result_of(second), dense_tensor("filters", type, {3, 3, 4}))});
}

}  // namespace kirsch::core

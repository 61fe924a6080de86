#include "front/tensor_writer.h"

#include <numeric>

#include "front/complex_value.h"
#include "front/operations.h"
#include "front/part_index.h"
#include "graph/complex_tensor.h"

namespace kirsch::core {
namespace {

std::vector<int> first_indices(std::size_t count) {
  std::vector<int> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

// Whether a formula is worth no buffer. The two parts of one element share its work once their loop is
// unrolled, but a schedule need not unroll that.
bool is_light(Definition& statement, NodeId value) {
  constexpr std::size_t most_nodes = 32;  // A few products, but no quotient.
  const std::vector<NodeId> under = statement.nodes_under(value);
  return under.size() <= most_nodes && std::ranges::none_of(under, [&](NodeId id) {
           const Op op = statement.nodes[id].op;
           return op == Op::Reduced || op == Op::Subscript || (is_function(op) && op != Op::CopySign);
         });
}

}  // namespace

Value TensorWriter::reduce(Reducer reducer, const std::vector<int>& indices, const Value& term) {
  const bool adds = reducer == Reducer::Sum || reducer == Reducer::Mean;
  const std::optional<Value> sum =
      adds ? contract_complex(graph_, values_, parts_, name_, indices, term) : std::nullopt;
  if (!sum) return core::reduce(values_, reducer, indices, term);
  return reducer == Reducer::Mean ? divide_by_count(values_, indices, *sum) : *sum;
}

int TensorWriter::define(TensorInfo tensor, const Value& value) {
  if (!is_complex(tensor.type)) {
    const NodeId node = values_.node_as(value, tensor.type);
    return graph_.define(std::move(tensor), values_.statement(), node);
  }
  const ComplexParts parts = parts_of(value);
  const NodeId real = values_.node_as(parts.real, part_type_of(tensor.type));
  const NodeId imag = values_.node_as(parts.imag, part_type_of(tensor.type));
  if (tensor.role == Role::Output) return define_output(tensor, real, imag);
  const Planes planes = define_planes(std::move(tensor), real, imag);
  graph_.set_planes(planes[0], planes);
  return planes[0];
}

int TensorWriter::define_output(const TensorInfo& tensor, NodeId real, NodeId imag) {
  Definition& statement = values_.statement();
  const int part = parts_.result();
  std::vector<int> indices = first_indices(tensor.shape.size());
  std::optional<Planes> planes;
  NodeId value = zip_parts(statement, part, real, imag);
  if (value == no_node) {
    value = pick_part(statement, part, real, imag);
    if (!is_light(statement, value)) {
      planes =
          define_planes(make_tensor(tensor.name, tensor.type, Role::Intermediate, tensor.shape), real, imag);
      const auto read = [&](int plane) {
        Use use{.tensor = plane};
        for (const int index : indices) use.accesses.push_back(Access::of_index(index));
        return statement.nodes.read(statement.add_use(std::move(use)), part_type_of(tensor.type));
      };
      real = read((*planes)[0]);
      value = pick_part(statement, part, real, read((*planes)[1]));
    }
    graph_.counter(DType::I32);  // An einsum's or an expression's output is its last tensor.
  }
  indices.push_back(part);
  const int number = graph_.define({{as_real(tensor), value}}, statement, indices);
  if (planes) graph_.set_planes(number, *planes);
  return number;
}

// One stage writes both, so that they share their work.
Planes TensorWriter::define_planes(TensorInfo tensor, NodeId real, NodeId imag) {
  tensor.type = part_type_of(tensor.type);
  std::vector<GraphBuilder::Result> results = {{tensor, real}, {tensor, imag}};
  results[0].tensor.name += ".real";
  results[1].tensor.name += ".imag";
  const int first = graph_.define(results, values_.statement(), first_indices(tensor.shape.size()));
  return {first, first + 1};
}

Value read_element(const GraphBuilder& graph, ValueBuilder& values, Use use) {
  const DType type = graph.tensor(use.tensor).type;
  const std::optional<Planes> planes = graph.planes_of(use.tensor);
  if (!planes) return values.read(std::move(use), type);
  const auto read = [&](int part) {
    Use own{planes->at(part), use.accesses};
    if (graph.tensor(own.tensor).is_complex) own.accesses.push_back({.offset = part});
    return values.read(std::move(own), type);
  };
  return complex_value({read(0), read(1)});
}

}  // namespace kirsch::core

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

TensorInfo plane_of(TensorInfo tensor, int part) {
  tensor.type = part_type_of(tensor.type);
  tensor.name += part == 0 ? ".real" : ".imag";
  return tensor;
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

Value TensorWriter::reduce(Reducer reducer, const Terms& terms, const Value& term) {
  const std::vector<int>& indices = terms.indices;
  const bool adds = reducer == Reducer::Sum || reducer == Reducer::Mean;
  const std::optional<Value> sum =
      adds ? contract_complex(graph_, values_, parts_, name_, indices, term) : std::nullopt;
  if (!sum) return core::reduce(values_, reducer, terms, term);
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
      value = interleave(*planes, indices.size());
    }
    graph_.counter(DType::I32);  // An einsum's or an expression's output is its last tensor.
  }
  indices.push_back(part);
  const int number = graph_.define({{as_real(tensor), value}}, statement, indices);
  if (planes) graph_.set_planes(number, *planes);
  return number;
}

NodeId TensorWriter::interleave(Planes planes, std::size_t rank) {
  Definition& statement = values_.statement();
  const auto read = [&](int plane) {
    Use use{.tensor = plane};
    for (const int index : first_indices(rank)) use.accesses.push_back(Access::of_index(index));
    return statement.nodes.read(statement.add_use(std::move(use)), graph_.tensor(plane).type);
  };
  const NodeId real = read(planes[0]);
  return pick_part(statement, parts_.result(), real, read(planes[1]));
}

// One stage writes both, so that they share their work.
Planes TensorWriter::define_planes(TensorInfo tensor, NodeId real, NodeId imag) {
  const int first = graph_.define({{plane_of(tensor, 0), real}, {plane_of(tensor, 1), imag}},
                                  values_.statement(), first_indices(tensor.shape.size()));
  return {first, first + 1};
}

void TensorWriter::define_declared(int number, const Value& value) {
  const auto result = [&](int tensor, const Value& part) {
    return GraphBuilder::Result{graph_.tensor(tensor), values_.node_as(part, graph_.tensor(tensor).type),
                                tensor};
  };
  std::vector<int> indices = first_indices(graph_.declared_shape(number).size());
  const std::optional<Planes> planes = graph_.planes_of(number);
  if (!planes) return void(graph_.define({result(number, value)}, values_.statement(), indices));
  const ComplexParts parts = parts_of(value);
  graph_.define({result((*planes)[0], parts.real), result((*planes)[1], parts.imag)}, values_.statement(),
                indices);
  if (number == (*planes)[0]) return;
  const NodeId both = interleave(*planes, indices.size());
  indices.push_back(parts_.result());
  graph_.define({{graph_.tensor(number), both, number}}, values_.statement(), indices);
}

int declare_with_planes(GraphBuilder& graph, TensorInfo tensor) {
  if (!is_complex(tensor.type)) return graph.add_tensor(std::move(tensor));
  const bool is_output = tensor.role == Role::Output;
  const TensorInfo planar =
      is_output ? make_tensor(tensor.name, tensor.type, Role::Intermediate, tensor.shape) : tensor;
  const int real = graph.add_tensor(plane_of(planar, 0));
  const Planes planes = {real, graph.add_tensor(plane_of(planar, 1))};
  const int number = is_output ? graph.add_tensor(std::move(tensor)) : real;
  graph.set_planes(number, planes);
  return number;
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

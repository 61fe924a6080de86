#include "call/instance.h"

#include "graph/complex_tensor.h"

namespace kirsch::core {
namespace {

constexpr std::size_t max_layouts = 32;

}  // namespace

Variant::Variant(std::shared_ptr<const Graph> graph, int threads, Origin origin, Formula scalar_arithmetic)
    : graph(std::move(graph)),
      threads(threads),
      origin(origin),
      arguments(arguments_of(*this->graph)),
      scalar_arithmetic(std::move(scalar_arithmetic)),
      routines(max_layouts) {}

Instance::Instance(std::shared_ptr<const Variant> variant, Sizes values)
    : variant(std::move(variant)), values(std::move(values)), plans(max_layouts) {
  const Graph& graph = *this->variant->graph;
  check_sizes(graph, this->values);
  tensors.reserve(this->variant->arguments.size());
  for (const int number : this->variant->arguments) {
    const TensorInfo& tensor =
        tensors.emplace_back(as_declared(at_sizes(graph.tensors[number], this->values)));
    if (tensor.role == Role::Output) outputs.push_back(describe_tensor(tensor));
  }
  input_count = tensors.size() - outputs.size();
}

}  // namespace kirsch::core

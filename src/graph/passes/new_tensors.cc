#include "graph/passes/new_tensors.h"

#include <algorithm>
#include <bit>

namespace kirsch::core {

int add_intermediate(Tensors& tensors, const std::string& stem, DType type, const Shape& shape) {
  std::string name = stem;
  for (int copy = 2; std::ranges::count(tensors, name, &TensorInfo::name) != 0; ++copy)
    name = fmt::format("{}{}", stem, copy);
  tensors.push_back({std::move(name), type, Role::Intermediate, shape, row_major(shape)});
  return static_cast<int>(tensors.size()) - 1;
}

Use add_tensor_along(Tensors& tensors, NewTensor tensor, const std::vector<IndexInfo>& indices, Isa isa) {
  // Every class of sizes shares the layout, so it has the width of a usual register tile.
  constexpr int registers_for_each_vector = 8;
  const u64 widest_block = vector_bytes_of(isa) / 4 * vector_registers_of(isa) / registers_for_each_vector;
  const auto lanes = std::ranges::find(tensor.indices, tensor.lanes_index);
  const bool is_blocked = tensor.is_derived && lanes != tensor.indices.end() && tensor.indices.size() > 1;
  if (is_blocked) std::rotate(tensor.indices.begin(), lanes, lanes + 1);
  Use use;
  Shape shape;
  for (const int index : tensor.indices) {
    use.accesses.push_back(Access::of_index(index));
    shape.push_back(indices[index].size);
  }
  use.tensor = add_intermediate(tensors, tensor.stem, tensor.type, shape);
  tensors.back().is_packed = tensors.back().is_derived = tensor.is_derived;
  if (is_blocked)
    tensors.back().layout =
        blocked(shape, 0, static_cast<i64>(std::bit_ceil(std::min<u64>(shape[0].fixed(), widest_block))));
  return use;
}

int plain_counter(Tensors& tensors) {
  const auto found = std::ranges::find_if(
      tensors, [](const TensorInfo& tensor) { return tensor.role == Role::Counter && !tensor.values; });
  if (found != tensors.end()) return static_cast<int>(found - tensors.begin());
  const int number = add_intermediate(tensors, "index", DType::I64, {1});
  tensors.back().role = Role::Counter;
  return number;
}

}  // namespace kirsch::core

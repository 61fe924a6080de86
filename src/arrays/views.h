#pragma once

#include <kirsch/tensor.hpp>

#include "graph/graph.h"
#include "graph/shape_text.h"

// Between the callers' arrays and the Graph's tensors. A caller sees a blocked tensor in its stored form: a
// dimension of blocks in place of the blocked one, and a last dimension within the block. A caller sees a
// complex tensor `as_declared`, and so do these functions take it; those that describe take either form.
namespace kirsch::core {

inline Sizes to_sizes(View::Numbers numbers) { return {numbers.begin(), numbers.end()}; }
inline View::Numbers to_numbers(const Sizes& sizes) { return {sizes.data(), sizes.size()}; }

// Its stored form, with its strides.
Tensor describe_tensor(const TensorInfo& tensor);
// At the typical sizes.
std::vector<Tensor> describe_tensors(const Graph& graph, Role role);
// The graph's inputs, then its outputs.
std::vector<int> arguments_of(const Graph& graph);

// Refuses a description that no array has.
TensorInfo tensor_info_of(const Tensor& tensor);

// The shape that `view` gives to a tensor that was declared as `declared`.
Sizes logical_shape(const View& view, const TensorInfo& declared);

// Refuses a view that has another type than `tensor`, or neither its shape nor its stored form's.
void check_view(const View& view, const TensorInfo& tensor);

// The layout of a checked view, unless a stride is not a whole number of elements. Where a stride is never
// taken, it is the tensor's own.
std::optional<Layout> layout_of(const View& view, const TensorInfo& tensor);

// The bytes that a view's elements lie within, from its first element.
OffsetRange byte_range(const View& view);

// Byte strides with no gaps, in the same order as the view's.
Sizes dense_strides_like(const View& view);

// A blocked tensor in its plain form and as it is stored, as pairs of views of one shape: the whole blocks,
// and what there is of the last.
std::array<std::pair<View, View>, 2> matching_parts(const View& plain, const View& stored,
                                                    const TensorInfo& tensor);

// Between views of one type and shape that do not overlap.
void copy_elements(const View& from, const View& to);

}  // namespace kirsch::core

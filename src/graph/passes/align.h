#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace kirsch::core {

// For each index of one space, its value in terms of another space's indices.
using IndexValues = std::vector<Access>;
// Each of so many indices as itself.
IndexValues identity_values(std::size_t count);

[[nodiscard]] Use substitute_indices(Use use, const IndexValues& values);
// In every input and output. The caller sets the stage's indices.
void substitute_indices(Stage& stage, const IndexValues& values);

// Whether, after the substitution, each blocked dimension still has one whole index or none, as it must.
bool keeps_blocks_whole(const Stage& stage, const IndexValues& values,
                        const std::vector<TensorInfo>& tensors);

// How a writer's index space looks from a reader's.
struct Alignment {
  // The reader's indices, with some split in two where the writer's are finer.
  std::vector<IndexInfo> indices;
  IndexValues reader;  // Empty if none was split.
  IndexValues writer;
};

// The point at which `write`, which is one-to-one, touches the element that `read` does; nothing if it is
// not affine in the reader's indices however they are split.
//   write t[8 * a + b], read t[i] for i < 24   =>   i = 8 * i1 + i0, a = i1, b = i0
std::optional<Alignment> align(const std::vector<IndexInfo>& reader, const Use& read,
                               const std::vector<IndexInfo>& writer, const Use& write);

// Whether a Use pairs the tensor's elements off with the points of the parallel indices, as an output does.
bool is_one_to_one(const Use& use, const std::vector<IndexInfo>& indices, const Shape& shape);

// Without the terms of parallel indices of size 1, so that Uses which touch the same elements are equal.
[[nodiscard]] Use without_unit_terms(Use use, const std::vector<IndexInfo>& indices);

// Where a size varies, these say whether it may.
bool falls_outside(const Access& access, const std::vector<IndexInfo>& indices, Size extent);
bool falls_outside(const Use& use, const std::vector<IndexInfo>& indices, const TensorInfo& tensor);

}  // namespace kirsch::core

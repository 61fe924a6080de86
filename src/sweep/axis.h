#pragma once

#include <map>
#include <optional>

#include "graph/graph.h"

namespace kirsch::core {

// How stages stand to a loop over blocks of one index of one of them.
struct SweptAxis {
  enum class Part : std::uint8_t {
    Before,
    Block,     // It takes the block's positions of its own index. If that is reduced, it finishes after the
               // loop.
    Demanded,  // It computes what the block's later stages read, with any halo.
    After,
  };
  std::vector<Part> parts;  // For each stage.
  std::vector<int> indices;
  Size extent = 0;

  // An online softmax. The block's stages take this one's maximum so far for its result. They only subtract
  // it in exponents, so the sums that follow are right once they are scaled by exp(old - new) at each block.
  // Or they find its position; see sweep/online_position.h.
  int running_extreme = -1;
  std::map<int, Use> followers;  // For each of those reductions, the extreme over its own indices.
  bool follows_position = false;

  [[nodiscard]] bool is_inside(std::size_t stage) const {
    return parts[stage] == Part::Block || parts[stage] == Part::Demanded;
  }
};

// As many stages as can join the one given. Nothing if that itself cannot be cut along the index.
std::optional<SweptAxis> find_axis(const std::vector<Stage>& stages, const std::vector<TensorInfo>& tensors,
                                   int stage, int index);

}  // namespace kirsch::core

#pragma once

#include "winograd/convolution.h"

namespace kirsch::core {

// The rewrite `winograd`, of a Graph that `why_not_winograd` accepts. Its one stage, which writes y from x
// and w, becomes:
//   y.weights   the transform of w, which is derived at compile time if w is a constant
//   y.padded    a copy of x, if its channels are not side by side or its padding is known only at run time
//   y.data      the transform of each tile of x
//   y.products  for each point of the transform, a product of those two over the channels
//   y.tiles     the transform of that; with the epilogue, this is y itself if the tiles fit it
//   y           the epilogue
// The transforms are sliced: each is elementwise over the tiles, with an input or an output for each point.
[[nodiscard]] Graph restate_by_winograd(Graph graph, const WinogradTiles& tiles);

}  // namespace kirsch::core

#pragma once

#include "front/einsum.h"

namespace kirsch::core {

// An einsum with its ellipses expanded and its output made explicit. Labels are numbered from 0.
struct EinsumEquation {
  // For a dimension of extent 1 that is broadcast.
  static constexpr int no_label = -1;

  std::vector<IndexInfo> labels;
  std::vector<std::vector<int>> operands;  // The label of each dimension.
  std::vector<int> output;
};

// Refuses what numpy.einsum does.
EinsumEquation parse_einsum(std::string_view subscripts, const std::vector<EinsumOperand>& operands);

}  // namespace kirsch::core

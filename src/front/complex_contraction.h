#pragma once

#include "front/graph_builder.h"
#include "front/value.h"

namespace kirsch::core {

// The indices of extent 2 that a statement's complex tensors need. Each is added when it is first asked for.
class PartIndices {
 public:
  explicit PartIndices(Definition& statement) : statement_(statement) {}
  // Over the parts of a result, and over those of a factor.
  int result();
  int factor();

 private:
  Definition& statement_;
  std::optional<int> result_;
  std::optional<int> factor_;
};

// Makes a sum of products of two complex factors one real contraction, by expanding a factor that is read
// again and again into the matrix that multiplies by it:
//   y[m, n] = sum[k](a[m, k] * b[k, n])   =>   e[k, p, n, c] = (re, im; -im, re)[p, c] of b[k, n]
//                                              y[m, n, c] = sum[k, p](a[m, k, p] * e[k, p, n, c])
// The new tensors' names start with `name`. Gives nothing if the term is no such product, or has no reuse.
std::optional<Value> contract_complex(GraphBuilder& graph, ValueBuilder& values, PartIndices& parts,
                                      const std::string& name, const std::vector<int>& reduced,
                                      const Value& term);

}  // namespace kirsch::core

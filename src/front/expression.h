#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace kirsch::core {

struct SyntaxTree;

struct ExpressionVariable {
  Shape shape;
  DType type = DType::F32;
  // A Python bool, int, float or complex (rank 0, and Bool, I64, F64 or C128), which takes its neighbour's
  // type.
  bool is_weak = false;
};

// A parsed expression in numexpr's syntax. Copies share one immutable tree.
class ArrayExpression {
 public:
  // `inf`, `nan` and `pi` are constants, unless they are among the names in `defined`.
  explicit ArrayExpression(std::string text, std::span<const std::string> defined = {});

  // Those of the three that it takes as constants.
  [[nodiscard]] std::vector<std::string> named_constants() const;
  // In the order of their first use.
  [[nodiscard]] const std::vector<std::string>& variables() const { return variables_; }

  // With NumPy's types and broadcasting. `values` and the Graph's first tensors, which are row-major, follow
  // variables(); the last tensor is "output". A weak variable's tensor has the type that the kernel wants it
  // in: the caller converts the value, and refuses an integer that does not fit, as NumPy does.
  [[nodiscard]] Graph elaborate(const std::vector<ExpressionVariable>& values) const;

 private:
  std::shared_ptr<const SyntaxTree> tree_;
  std::vector<std::string> variables_;
};

}  // namespace kirsch::core

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace kirsch::core {

struct SyntaxTree;

using SizeValues = std::map<std::string, i64, std::less<>>;
using ShapesByName = std::map<std::string, Sizes, std::less<>>;

// An `input`, `const` or `output`, as far as it is known without sizes.
struct Declaration {
  std::string name;
  Role role = Role::Input;
  std::optional<DType> type;  // An output's is known only from its Graph.
  int rank = 0;
};

// A parsed `.kir` program. Copies share one immutable tree, which any number of threads may use.
class KirProgram {
 public:
  // Refuses bad syntax, here and below as "FILE:LINE:COLUMN: cause; fix", then the line and a caret.
  explicit KirProgram(std::string source, std::string file_name = "<source>");

  [[nodiscard]] const std::string& source() const;
  // Both in the order of the source.
  [[nodiscard]] std::vector<Declaration> declarations() const;
  [[nodiscard]] std::vector<std::string> size_names() const;

  // `given`, and the other sizes that the shapes of some inputs and constants decide. Refuses shapes that
  // no sizes can give.
  [[nodiscard]] SizeValues infer_sizes(const ShapesByName& shapes, SizeValues given = {}) const;

  // The program with `sizes` in place of those that it sets. Every declared tensor is in the Graph, used or
  // not. Generated tensors have names that no user's can be, such as "y.1".
  [[nodiscard]] Graph elaborate(const SizeValues& sizes = {}) const;

 private:
  std::shared_ptr<const SyntaxTree> tree_;
};

}  // namespace kirsch::core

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

// For each of a program's sizes, in order: its value, or nothing if it follows its definition.
using SizeSettings = std::vector<std::optional<Size>>;

// An `input`, `const` or `output`, as far as it is known without sizes.
struct Declaration {
  std::string name;
  Role role = Role::Input;
  std::optional<DType> type;  // An output's is known only from its Graph.
  int rank = 0;
};

// Where a `let` or an `output` starts.
struct StatementLine {
  std::string label;      // "FILE:LINE"
  std::string_view text;  // Of that line. It lasts as long as the program.
};
using StatementLines = std::map<std::string, StatementLine, std::less<>>;

// A parsed `.kir` program. Copies share one immutable tree, which any number of threads may use.
class KirProgram {
 public:
  // Refuses bad syntax, here and below as "FILE:LINE:COLUMN: cause; fix", then the line and a caret.
  explicit KirProgram(std::string source, std::string file_name = "<source>");

  [[nodiscard]] const std::string& source() const;
  // Both in the order of the source.
  [[nodiscard]] std::vector<Declaration> declarations() const;
  [[nodiscard]] std::vector<std::string> size_names() const;
  [[nodiscard]] bool is_dynamic(std::size_t size) const;
  // By the names of their tensors.
  [[nodiscard]] StatementLines statement_lines() const;

  // `given`, and the other sizes that the shapes of some inputs and constants decide. Refuses shapes that
  // no sizes can give.
  [[nodiscard]] SizeValues infer_sizes(const ShapesByName& shapes, SizeValues given = {}) const;

  // The program with `sizes` in place of those that it sets. Every declared tensor is in the Graph, used or
  // not. Generated tensors have names that no user's can be, such as "y.1". A dynamic size becomes a symbol,
  // with that value as its typical one.
  [[nodiscard]] Graph elaborate(const SizeValues& sizes = {}) const;

  // The same in two steps, between which any size can be made a symbol; symbols are numbered from 0. These
  // settings are all fixed. A size that is defined from others is left to follow them if `sizes` agrees.
  [[nodiscard]] SizeSettings settings_for(const SizeValues& sizes) const;
  [[nodiscard]] Graph elaborate_with(const SizeSettings& settings) const;

 private:
  std::shared_ptr<const SyntaxTree> tree_;
};

}  // namespace kirsch::core

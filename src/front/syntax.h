#pragma once

#include <set>
#include <span>

#include "front/functions.h"
#include "front/source_text.h"
#include "graph/graph.h"

namespace kirsch::core {

// What an Instruction does to the stack of values, and what its `id` counts.
enum class SyntaxOp : std::uint8_t {
  Literal,          // Pushes a literal of the tree.
  Size,             // Pushes a size of the tree.
  Index,            // Pushes an index of the statement.
  Variable,         // Pushes a variable of an array expression.
  Call,             // Replaces the function's arguments with its result.
  ChainComparison,  // As Call, then pushes the right argument again: the `b` of `a < b < c`.
  Convert,          // To DType(id).
  BeginSubscripts,
  Read,        // Replaces the subscripts with an element of a tensor of the tree.
  PaddedRead,  // Pops the subscripts of a `pad`; its second argument follows.
  EndPad,
  BeginReduction,  // A reduction of the statement.
  Range,           // Pops the bounds of an index of the statement, which that reduction runs over.
  EndReduction,
  // Around the branches of a `where`, whose condition is then below their values.
  BeginThen,
  BeginElse,
  EndBranches,
};

struct Instruction {
  SyntaxOp step = SyntaxOp::Literal;
  Offset at = 0;
  int id = 0;
  const Function* function = nullptr;
  // For a read, bit d says that subscript d reads a tensor itself.
  u64 indirect_subscripts = 0;
  // Likewise, that it is one read, converted or not, and nothing more.
  u64 listed_subscripts = 0;
};

// In postfix order, so that nothing which walks it needs recursion. Names are already resolved.
struct Expression {
  Offset at = 0;
  std::vector<Instruction> code;
};

struct SizeSyntax {
  std::string_view name;
  Expression value;
  bool is_dynamic = false;
};

// A dimension that an index subscripts alone.
struct LoneSubscript {
  int tensor = 0;
  int dimension = 0;
  Offset at = 0;
};

struct IndexSyntax {
  std::string_view name;
  Offset at = 0;
  std::optional<Expression> bound;
  std::vector<LoneSubscript> subscripts;
  // A reduction's index may have a range instead of a bound. Each end, if it is given, says whether it is
  // reached.
  std::optional<bool> reaches_lower = std::nullopt;
  std::optional<bool> reaches_upper = std::nullopt;

  [[nodiscard]] bool has_range() const { return reaches_lower || reaches_upper; }
};

struct ReductionSyntax {
  Reducer reducer = Reducer::Sum;
  std::vector<int> indices;
};

struct LayoutSyntax {
  enum class Kind : std::uint8_t { RowMajor, ColumnMajor, Blocked, Strides };
  Kind kind = Kind::RowMajor;
  Offset at = 0;
  std::vector<Expression> arguments;
  std::optional<Expression> offset;
};

// An `input`, `const`, `let` or `output` statement.
struct TensorSyntax {
  std::string_view name;
  Offset at = 0;
  Role role = Role::Input;
  std::size_t rank = 0;
  std::optional<LayoutSyntax> layout;

  // For an `input` or a `const`.
  DType type = DType::F32;
  std::vector<Expression> shape;

  // For a `let` or an `output`. The first `rank` indices are those on the left.
  std::vector<IndexSyntax> indices;
  std::vector<ReductionSyntax> reductions;
  Expression value;
  int last_read = -1;  // Of the tensors that it reads, which may be itself or a later one.

  [[nodiscard]] bool is_computed() const { return role == Role::Output || role == Role::Intermediate; }
};

// The `sum(..., axis=...)` around an array expression.
struct AxisReduction {
  Reducer reducer = Reducer::Sum;
  Offset at = 0;
  std::optional<Number> axis;
};

// Names are views of `source`, so a tree stays where it was made.
struct SyntaxTree {
  explicit SyntaxTree(SourceText text) : source(std::move(text)) {}
  SyntaxTree(const SyntaxTree&) = delete;
  SyntaxTree& operator=(const SyntaxTree&) = delete;

  SourceText source;
  std::vector<Literal> literals;

  // For a `.kir` program.
  std::vector<SizeSyntax> sizes;
  std::vector<TensorSyntax> tensors;

  // For an array expression.
  std::vector<std::string_view> variables;
  std::set<std::string> named_constants;
  Expression expression;
  std::optional<AxisReduction> reduction;
};

// These fill a tree from its source.
void parse_program(SyntaxTree& tree);
void parse_array_expression(SyntaxTree& tree, std::span<const std::string> defined);

}  // namespace kirsch::core

#pragma once

#include <kirsch/program.hpp>

#include "front/expression.h"
#include "front/kir.h"

namespace kirsch::core {

// A program as its user gave it, from which a Graph is made for each set of shapes.
struct Source {
  // Saved kernels hold these values, so they never change.
  enum class Kind : std::uint8_t { Kir, Einsum, Expression, Matmul, DirectConv, ReduceSum, Compose };
  Kind kind = Kind::Kir;
  std::string text;
  std::string file_name;
  SizeValues sizes;
  std::vector<Tensor> operands;  // For all but Kir and Compose.
  std::optional<DType> type;     // An einsum's.
  std::vector<std::shared_ptr<const Source>> parts;
  std::vector<std::string> defined_names;  // An expression's variables, where they hide `inf`, `nan` or `pi`.

  // Set by make_source.
  std::optional<KirProgram> kir;
  std::optional<ArrayExpression> expression;
};

// Parses the text. An expression's operands are put in the order of its variables; one that is given no
// operands has no declared Graph.
std::shared_ptr<const Source> make_source(Source source);

// The program at its declared shapes, or at those that its constants decide.
Graph declared_graph(const Source& source, const Constants& constants = {});

// One of the numbers that the inputs' shapes decide a Graph by: a size of a `.kir` program, or else one
// dimension of one input.
struct ProgramSize {
  std::optional<i64> value;  // Nothing if it follows others.
  std::string name;
  int group = 0;  // Those of one group are equal, unless they are 1 and are broadcast.
  bool is_dynamic = false;
};

// The sizes at the shapes of `inputs`. All kinds but einsums and expressions need their `declared` Graph.
std::vector<ProgramSize> sizes_for(const Source& source, const Graph* declared, std::span<const View> inputs);

// The program with a setting for each of those, and at the inputs' types if it is an einsum or an expression.
// The inputs in `weak` are an expression's Python scalars.
Graph graph_for(const Source& source, const Graph* declared, std::span<const View> inputs,
                std::span<const bool> weak, const SizeSettings& settings);

}  // namespace kirsch::core

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/formula.h"
#include "runtime/executable.h"
#include "target/isa.h"

// Runs formulas that have no reduction and read their operands directly.
namespace kirsch::core {

// The bits of every node.
std::vector<u64> evaluate_nodes(const Formula& formula, std::span<const u64> operands);

// The first result of a formula in primitives, as a loop of machine code over one or two arrays.
class CompiledFormula {
 public:
  // A length must be a multiple of this.
  static constexpr int length_step = 64;

  CompiledFormula(const Formula& formula, Isa isa);
  void run(const void* first, const void* second, void* output, i64 length) const;
  // Takes and gives bits, for any number of calls. The operands have the result's type.
  [[nodiscard]] std::vector<u64> run(std::span<const std::array<u64, 2>> calls) const;

 private:
  std::unique_ptr<Executable> code_;
  int result_bytes_;
  int elements_per_trip_ = 0;
};

}  // namespace kirsch::core

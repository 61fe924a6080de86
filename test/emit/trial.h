#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ir/ir.h"
#include "runtime/executable.h"
#include "support/random.h"

namespace kirsch::core {

// A module under construction, with its input, to be held against `interpret_ir`. Its entry takes three
// pointers: to the input, to the output, and to a page of random bytes between two that fault.
class Trial {
 public:
  static constexpr ir::Reg input{0};
  static constexpr ir::Reg output{1};
  static constexpr ir::Reg page{2};
  static constexpr i64 page_bytes = 4096;

  explicit Trial(u64 seed) : random(seed) {}

  ir::Reg reg() { return {function.register_count++}; }
  ir::Vec vec(DType type, int lanes, std::optional<u64> constant = std::nullopt);
  [[nodiscard]] ir::VectorInfo info(ir::Vec vector) const { return function.vectors[vector.id]; }
  [[nodiscard]] ir::Lanes all_lanes(ir::Vec vector) const { return {0, {{}, info(vector).lanes}}; }
  void add(ir::Statement statement) { function.body.push_back(std::move(statement)); }
  // The statements that `build` adds, which are taken out of the body.
  ir::Block block(const std::function<void()>& build);

  ir::Vec compute(Op op, DType type, std::array<ir::Vec, 4> arguments, u64 immediate = 0);
  // These come from the input, so no emitter can know them.
  ir::Vec given(DType type, int lanes, const std::function<u64()>& next_bits);
  ir::Vec given(DType type, int lanes);
  ir::Reg given(i64 number);

  // Room in the output that is compared as elements of `type`, any NaN being as good as another.
  ir::Address expect_region(DType type, i64 count, std::string label);
  void expect(ir::Vec vector, std::string label, int lanes = 64);
  void expect(ir::Reg number, std::string label);

  [[nodiscard]] ir::Module module() const;

  // Calls the module on buffers that it may change, and returns what Executable::call does.
  using Runner = std::function<std::optional<int>(const std::array<std::span<std::byte>, 3>& buffers)>;
  // The first way in which `run` differs from the interpreter, or nothing.
  [[nodiscard]] std::string fault(const Runner& run) const;
  [[nodiscard]] std::string fault(const Executable& executable) const;

  Random random;
  std::vector<ir::Function> callees;
  ir::Function function{{"input", "output", "page"}, 3};

 private:
  struct Region {
    DType type;
    i64 offset;
    i64 count;
    std::string label;
  };
  std::vector<std::byte> input_;
  std::vector<Region> regions_;
  i64 output_bytes_ = 0;
};

}  // namespace kirsch::core

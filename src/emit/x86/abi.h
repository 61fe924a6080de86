#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "graph/dtype.h"
#include "graph/op.h"
#include "runtime/executable.h"

// What generated code and the library know of each other; docs/kernel-abi.md describes it.
namespace kirsch::core::x86 {

constexpr int structure_parameter_count = 8;
constexpr int stack_alignment = 64;

struct CallState;

// A function's first parameters. The rest are on the stack.
struct Arguments {
  std::array<u64, structure_parameter_count> parameters;
  CallState* state;
};

// Calls `function` from C++: aligns the stack, and copies the `rest_count` parameters at `rest` to it.
using Gate = void (*)(const Arguments* arguments, const u64* rest, u64 rest_count, const void* function);

// An operation that no instruction has, on the lanes whose flag is not 0.
struct alignas(stack_alignment) LaneCall {
  using Register = std::array<std::byte, 64>;
  static constexpr u64 describe(Op op, DType type, int lanes, int check = 0) {
    return static_cast<u64>(op) | (static_cast<u64>(type) << 8) | (static_cast<u64>(lanes) << 16) |
           (static_cast<u64>(check) << 32);
  }

  Register a;
  Register b;
  Register flags;
  Register result;  // The other lanes keep what is here.
  CallState* state;
  u64 description;
};

// A library function for f32 or f64, or FloorDivide or Modulo for i64 or u64. A Require reports that
// its check has failed, for the integer in `a`.
void run_lane_call(LaneCall* call);

constexpr i64 tasks_word(int tasks, int threads) {
  return static_cast<std::uint32_t>(tasks) + (i64{threads} << 32);
}
// Runs an ir::Parallel, whose `tasks_word` is `arguments->parameters[0]`. Each task has its own number there.
void run_parallel_call(const Arguments* arguments, const u64* rest, u64 rest_count, const void* function);

// One call of a kernel, shared by its threads. Code reaches the library through this, so it holds no address.
struct CallState {
  std::atomic<i64> failed_check = -1;  // One that names no culprit.
  TaskRunner* runner = nullptr;
  Gate gate = nullptr;
  decltype(&run_lane_call) call_lanes = run_lane_call;
  decltype(&run_parallel_call) call_parallel = run_parallel_call;
  FirstFailure with_culprit = {};
};

}  // namespace kirsch::core::x86

#include "emit/x86/abi.h"

#include <cstring>

#include "ir/library.h"
#include "runtime/share_tasks.h"

namespace kirsch::core::x86 {
namespace {

u64 divide_lane(Op op, DType type, u64 a, u64 b) {
  if (b == 0) return 0;
  u64 quotient = a / b;
  if (type == DType::I64) {
    const auto x = static_cast<i64>(a);
    const auto y = static_cast<i64>(b);
    quotient = y == -1 ? -a : (x / y) - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
  }
  return op == Op::FloorDivide ? quotient : a - (quotient * b);
}

u64 call_library(Op op, DType type, u64 a, u64 b) {
  const ir::LibraryFunction& function = *ir::library_function(op);
  const double x = to_double(a, type);
  return bits_of(function.unary != nullptr ? function.unary(x) : function.binary(x, to_double(b, type)),
                 type);
}

}  // namespace

void run_lane_call(LaneCall* call) {
  const auto op = static_cast<Op>(call->description & 0xff);
  const auto type = static_cast<DType>((call->description >> 8) & 0xff);
  const u64 lanes = (call->description >> 16) & 0xff;
  const std::size_t bytes = lane_bytes_of(type);
  for (std::size_t at = 0; at < lanes * bytes; at += bytes) {
    const auto lane_of = [&](const LaneCall::Register& source) {
      u64 bits = 0;
      std::memcpy(&bits, &source[at], bytes);
      return bits;
    };
    if (lane_of(call->flags) == 0) continue;
    if (op == Op::Require) {
      const u64 culprit = to_integer(bits_of_integer(static_cast<i64>(lane_of(call->a)), type), type);
      return call->state->with_culprit.report(
          {static_cast<int>(call->description >> 32), culprit, is_signed_integer(type)});
    }
    const u64 result =
        (is_float(type) ? call_library : divide_lane)(op, type, lane_of(call->a), lane_of(call->b));
    std::memcpy(&call->result[at], &result, bytes);
  }
}

void run_parallel_call(const Arguments* arguments, const u64* rest, u64 rest_count, const void* function) {
  // The workers read this from another core's cache, so it is in as few lines as can be.
  struct alignas(64) Job {
    Arguments arguments;
    Gate gate;
    const u64* rest;
    u64 rest_count;
    const void* function;
  } job{*arguments, arguments->state->gate, rest, rest_count, function};
  const auto task = [](void* context, int number) {
    const Job& shared = *static_cast<const Job*>(context);
    Arguments own = shared.arguments;
    own.parameters[0] = number;
    shared.gate(&own, shared.rest, shared.rest_count, shared.function);
  };
  const u64 word = arguments->parameters[0];
  share_tasks(*arguments->state->runner, static_cast<int>(word), static_cast<int>(word >> 32), task, &job);
}

}  // namespace kirsch::core::x86

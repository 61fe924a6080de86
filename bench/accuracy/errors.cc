#include "errors.h"

#include <algorithm>
#include <cmath>

#include "math/expand.h"
#include "math/run_formula.h"
#include "math/value.h"

namespace kirsch::core {
namespace {

constexpr int block_length = 1024;

// From an f32 argument and result to the result's error in ULP, taking the f64 function as exact. A result
// that is wrong in kind has an infinite error.
Formula screening_formula(Op op) {
  using math::Value;
  Simplifier nodes;
  const Value x(nodes, nodes.add({.op = Op::Read, .immediate = 0}));
  const Value result(nodes, nodes.add({.op = Op::Read, .immediate = 1}));
  const Value exact = apply(op, convert(x, DType::F64));
  const Value actual = convert(result, DType::F64);
  const Value binade = as_float(as_bits(exact) & as_bits(exact.with_value(HUGE_VAL)));
  const Value unit = at_least(binade, std::max(0x1p-126, smallest_error_unit(op, DType::F32) * 0x1p23));
  const Value inverse = as_float(as_bits(exact.with_value(0x1p1023)) - as_bits(at_most(unit, 0x1p200)));
  // Raised a little, so that no error is too small for an f32.
  const Value error = fma(abs(actual - exact), inverse * 0x1p23, 0x1p-30);
  const Value overflows = (abs(exact) >= 0x1.ffffffp127) & equal(abs(actual), HUGE_VAL);
  const Value has_same_sign = !is_sign_set(flip_sign(actual, sign_bit(exact)));
  const Value measured =
      select(has_same_sign, select(overflows, 0, apply(Op::Lesser, error, HUGE_VAL)), HUGE_VAL);
  const Value both_nan = unequal(actual, actual) & unequal(exact, exact);
  const NodeId answer = convert(select(both_nan, 0, measured), DType::F32).id();
  return expand_functions({nodes.nodes(), std::nullopt, {answer}});
}

void record(WorstError& worst, Op op, DType type, Arguments arguments, u64 result) {
  const double ulp = error_in_ulp(op, type, arguments, result);
  if (ulp > worst.ulp) worst = {worst.inputs, ulp, arguments};
}

}  // namespace

// libm would take hours. So compiled code screens each result against the f64 function, and libm judges those
// that may be the worst so far. It also judges one of every block, in case both types share a mistake.
WorstError sweep_errors(const FunctionCase& function, Isa isa, SweepRange range) {
  const CompiledFormula kernel(expanded_formula(function, DType::F32), isa);
  const CompiledFormula screen(screening_formula(function.op), isa);
  alignas(64) std::array<std::uint32_t, block_length> inputs;
  alignas(64) std::array<std::uint32_t, block_length> results;
  alignas(64) std::array<float, block_length> errors;
  WorstError worst;
  const auto judge = [&](u64 i) { record(worst, function.op, DType::F32, {inputs[i], 0}, results[i]); };
  for (u64 start = range.first / block_length * block_length; start < range.end; start += block_length) {
    for (const std::uint32_t sign : {0U, 1U << 31}) {
      for (int i = 0; i < block_length; ++i) inputs[i] = sign + static_cast<std::uint32_t>(start) + i;
      kernel.run(inputs.data(), nullptr, results.data(), block_length);
      screen.run(inputs.data(), results.data(), errors.data(), block_length);
      worst.inputs += block_length;
      judge(start / block_length % block_length);
      const auto threshold = static_cast<float>(worst.ulp + 1e-4);
      int candidates = 0;
      for (const float error : errors) candidates += error > threshold ? 1 : 0;
      for (int i = 0; candidates > 0 && i < block_length; ++i) {
        if (errors[i] > threshold) judge(i);
      }
    }
  }
  return worst;
}

WorstError sample_errors(const FunctionCase& function, DType type, Isa isa, i64 count, u64 seed) {
  const CompiledFormula kernel(expanded_formula(function, type), isa);
  WorstError worst;
  const auto judge_all = [&](const std::vector<Arguments>& calls) {
    const std::vector<u64> results = kernel.run(calls);
    for (std::size_t i = 0; i < calls.size(); ++i) record(worst, function.op, type, calls[i], results[i]);
    worst.inputs += std::ssize(calls);
  };
  judge_all(special_arguments(function, type));
  Random random(seed);
  for (i64 done = 0; done < count; done += block_length) {
    std::vector<Arguments> calls(std::min<i64>(block_length, count - done));
    for (Arguments& call : calls) call = random_arguments(random, function, type);
    judge_all(calls);
  }
  return worst;
}

}  // namespace kirsch::core

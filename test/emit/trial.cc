#include "emit/trial.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "ir/verify.h"
#include "runtime/thread_pool.h"
#include "support/guarded.h"
#include "support/ir_interpreter.h"

namespace kirsch::core {
namespace {

std::vector<u64> addresses_of(const std::array<std::span<std::byte>, 3>& buffers) {
  std::vector<u64> addresses;
  addresses.reserve(buffers.size());
  for (const std::span<std::byte> buffer : buffers) addresses.push_back(reinterpret_cast<u64>(buffer.data()));
  return addresses;
}

}  // namespace

ir::Vec Trial::vec(DType type, int lanes, std::optional<u64> constant) {
  function.vectors.push_back({type, lanes, constant});
  return {static_cast<int>(function.vectors.size()) - 1};
}

ir::Block Trial::block(const std::function<void()>& build) {
  ir::Block outer = std::exchange(function.body, {});
  build();
  return std::exchange(function.body, std::move(outer));
}

ir::Vec Trial::compute(Op op, DType type, std::array<ir::Vec, 4> arguments, u64 immediate) {
  const ir::Vec result = vec(type, info(arguments[0]).lanes);
  add({ir::Compute{result, op, arguments, immediate}});
  return result;
}

ir::Vec Trial::given(DType type, int lanes, const std::function<u64()>& next_bits) {
  const ir::Vec result = vec(type, lanes);
  add({ir::Load{result, {input, std::ssize(input_)}, bytes_of(type), all_lanes(result)}});
  for (int lane = 0; lane < lanes; ++lane) {
    const u64 bits = next_bits();
    const auto bytes = std::as_bytes(std::span(&bits, 1)).first(bytes_of(type));
    input_.insert(input_.end(), bytes.begin(), bytes.end());
  }
  return result;
}

ir::Vec Trial::given(DType type, int lanes) {
  return given(type, lanes, [&] { return random_bits(random, type, Data::Reals); });
}

ir::Reg Trial::given(i64 number) {
  const ir::Reg result = reg();
  add({ir::FirstLane{result, given(DType::I64, 2, [&] { return number; })}});
  return result;
}

ir::Address Trial::expect_region(DType type, i64 count, std::string label) {
  regions_.push_back({type, output_bytes_, count, std::move(label)});
  output_bytes_ += round_up(count * bytes_of(type), 64);
  return {output, regions_.back().offset};
}

void Trial::expect(ir::Vec vector, std::string label, int lanes) {
  const auto [type, count, constant] = info(vector);
  const ir::Address address =
      expect_region(type, count, fmt::format("{} -> {}x{}", std::move(label), name_of(type), count));
  add({ir::Store{vector, address, bytes_of(type), {0, {{}, std::min(lanes, count)}}}});
}

void Trial::expect(ir::Reg number, std::string label) {
  const ir::Vec lanes = vec(DType::I64, 2);
  add({ir::Ramp{lanes, {number, 0}, 0}});
  expect(lanes, std::move(label));
}

ir::Module Trial::module() const {
  ir::Module whole{callees};
  whole.functions.push_back(function);
  ir::verify(whole);
  return whole;
}

namespace {

std::optional<int> number_of(const std::optional<FailedCheck>& failed) {
  return failed ? std::optional(failed->number) : std::nullopt;
}

}  // namespace

std::string Trial::fault(const Runner& run) const {
  struct Outcome {
    std::optional<int> failed_check;
    std::vector<std::byte> output;
  };
  const auto outcome_of = [&](const Runner& runner) {
    const GuardedBuffer in(std::ssize(input_), Flush::Back);
    const GuardedBuffer out(output_bytes_, Flush::Front);
    const GuardedBuffer noise(page_bytes, Flush::Front);
    std::ranges::copy(input_, in.data());
    Random bytes(0);
    std::generate_n(noise.data(), page_bytes,
                    [&] { return static_cast<std::byte>(bytes.chance(0.2) ? 0 : bytes.bits()); });
    const std::optional<int> failed =
        runner({std::span(in.data(), input_.size()), std::span(out.data(), output_bytes_),
                std::span(noise.data(), page_bytes)});
    return Outcome{failed, {out.data(), out.data() + output_bytes_}};
  };
  const Outcome wanted = outcome_of(
      [&](const auto& buffers) { return number_of(interpret_ir(module(), addresses_of(buffers))); });
  const Outcome got = outcome_of(run);
  if (got.failed_check != wanted.failed_check) {
    return fmt::format("check {} failed, not {}", got.failed_check.value_or(-1),
                       wanted.failed_check.value_or(-1));
  }
  for (const auto& [type, offset, count, label] : regions_) {
    const int bytes = bytes_of(type);
    for (i64 i = 0; i * bytes < round_up(count * bytes, 64); ++i) {
      u64 got_bits = 0;
      u64 wanted_bits = 0;
      std::memcpy(&got_bits, &got.output[offset + (i * bytes)], bytes);
      std::memcpy(&wanted_bits, &wanted.output[offset + (i * bytes)], bytes);
      if (got_bits == wanted_bits ||
          (std::isnan(to_double(got_bits, type)) && std::isnan(to_double(wanted_bits, type))))
        continue;
      return fmt::format("{}: element {} is {:#x}, not {:#x}", label, i, got_bits, wanted_bits);
    }
  }
  return "";
}

std::string Trial::fault(const Executable& executable) const {
  return fault(
      [&](const auto& buffers) { return number_of(executable.call(addresses_of(buffers), thread_pool())); });
}

}  // namespace kirsch::core

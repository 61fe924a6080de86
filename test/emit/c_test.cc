#include "emit/c.h"

#include <gtest/gtest.h>

#include <cstring>

#include "emit/c/hosted.h"
#include "emit/trials.h"
#include "runtime/process.h"
#include "runtime/temporary_folder.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

// Makes what `build` adds a function of its own, since compilers are slow on long ones.
void add_as_function(Trial& trial, const std::function<void()>& build) {
  ir::Function callee = {trial.function.parameters, 0, {}, trial.block(build)};
  callee.register_count = trial.function.register_count;
  callee.vectors = trial.function.vectors;
  trial.add(
      {ir::Call{static_cast<int>(trial.callees.size()), {{Trial::input}, {Trial::output}, {Trial::page}}}});
  trial.callees.push_back(std::move(callee));
}

Trial sample_of_everything(u64 seed, Isa isa) {
  const int bytes = vector_bytes_of(isa);
  const double share = 1.0 / bytes;
  Trial trial(seed);
  add_as_function(trial, [&] { add_operations(trial, bytes, 2 * share); });
  add_as_function(trial, [&] { add_conversions(trial, bytes, 4 * share); });
  add_as_function(trial, [&] { add_accesses(trial, bytes, 2 * share); });
  add_as_function(trial, [&] { add_shuffles(trial, bytes, 4 * share); });
  add_as_function(trial, [&] { add_scalar_arithmetic(trial, 0.03); });
  add_as_function(trial, [&] { add_random_program(trial, bytes); });
  add_calls(trial, 9);
  return trial;
}

// Builds the module into a program with every warning an error, and runs that.
std::string fault_as_program(const Trial& trial, Isa isa, std::vector<std::string> compiler) {
  const TemporaryFolder folder;
  const std::string program = folder.path_of("program");
  compiler.insert(compiler.end(), {"-O2", "-Wall", "-Wextra", "-Werror", "-o", program, "-include",
                                   folder.write("kernel.c", c::write_hosted_source(trial.module(), isa)),
                                   std::string(KIRSCH_SOURCE_DIR) + "/test/emit/driver.c", "-lm"});
  // Random programs have sent an optimiser round in circles.
  compiler.insert(compiler.begin(), {"timeout", "60"});
  std::optional<std::string> failure = failure_of_program(compiler);
  if (failure) return *failure;
  const std::string fault = trial.fault([&](const auto& buffers) -> std::optional<int> {
    std::vector<std::string> command = {program, folder.path_of("status")};
    if (!can_run(isa)) command.insert(command.begin(), "qemu-aarch64");
    for (const std::span<std::byte> buffer : buffers) {
      command.push_back(folder.write(std::to_string(buffer.data() - buffers[0].data()),
                                     {reinterpret_cast<const char*>(buffer.data()), buffer.size()}));
    }
    failure = failure_of_program(command);
    if (failure) return std::nullopt;
    const std::string output = folder.read(std::to_string(buffers[1].data() - buffers[0].data()));
    std::memcpy(buffers[1].data(), output.data(), output.size());
    const int status = std::stoi(folder.read("status"));
    return status == 0 ? std::nullopt : std::optional(status - 1);
  });
  return failure.value_or(fault);
}

class CTest : public testing::TestWithParam<Isa> {};

// Each instruction set gets gcc and clang by turns.
TEST_P(CTest, AgreesWithTheInterpreterAndCompilesCleanly) {
  const Isa isa = GetParam();
  if (isa != Isa::Neon && !can_run(isa)) GTEST_SKIP() << "this processor lacks the instruction set";
  for (u64 seed = first_test_seed(); seed < first_test_seed() + test_scale(); ++seed) {
    const bool is_clang = (seed + static_cast<u64>(isa)) % 2 == 0;
    std::vector<std::string> compiler = {is_clang ? "clang-19" : "gcc"};
    if (!can_run(isa)) {
      compiler = is_clang ? std::vector<std::string>{"clang-19", "--target=aarch64-linux-gnu", "-static"}
                          : std::vector<std::string>{"aarch64-linux-gnu-gcc", "-static"};
    }
    ASSERT_EQ(fault_as_program(sample_of_everything(seed, isa), isa, compiler), "") << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(, CTest, testing::Values(Isa::Generic, Isa::Neon, Isa::Avx2, Isa::Avx512),
                         [](const auto& isa) { return std::string(name_of(isa.param)); });

TEST(CompileWithCc, RunsCallsTasksAndChecks) {
  Trial trial(0);
  add_calls(trial, 20);
  EXPECT_EQ(trial.fault(*compile_with_cc(trial.module(), Isa::Generic)), "");
}

}  // namespace
}  // namespace kirsch::core

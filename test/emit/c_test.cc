#include "emit/c.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

#include "emit/back_end.h"
#include "emit/c/hosted.h"
#include "emit/standalone_kernel.h"
#include "emit/trials.h"
#include "emit/word_trials.h"
#include "front/kir.h"
#include "runtime/process.h"
#include "runtime/temporary_folder.h"
#include "schedule/search.h"
#include "support/examples.h"
#include "support/guarded.h"
#include "target/dots.h"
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
  add_as_function(trial, [&] { add_integer_loads(trial); });
  add_as_function(trial, [&] { add_random_program(trial, bytes); });
  add_calls(trial, 9);
  return trial;
}

Trial sample_of_narrow_work(u64 seed, Isa isa, std::span<const Dot> dots) {
  const int bytes = vector_bytes_of(isa);
  constexpr Widths narrow = Widths::Narrow;
  Trial trial(seed);
  add_as_function(trial, [&] { add_word_operations(trial, bytes, dots, 0.3); });
  add_as_function(trial, [&] { add_operations(trial, bytes, 0.25, narrow); });
  add_as_function(trial, [&] { add_conversions(trial, bytes, 0.5, narrow); });
  add_as_function(trial, [&] { add_accesses(trial, bytes, 2.0 / bytes, narrow); });
  add_as_function(trial, [&] { add_shuffles(trial, bytes, 0.25, narrow); });
  add_as_function(trial, [&] { add_interleaved_accesses(trial, bytes, 0.15, narrow); });
  add_as_function(trial, [&] { add_interleaved_accesses(trial, bytes, 1.5 / bytes); });
  return trial;
}

// Every Dot, or only those that need no feature on this instruction set. What it lacks goes lane by lane.
enum class Features : std::uint8_t { Any, None };
std::vector<Dot> dots_to_try(Isa isa, Features features) {
  std::vector<Dot> dots;
  for (std::size_t number = 0; number < dot_table.size(); ++number) {
    const bool needs_feature = std::ranges::any_of(dot_instructions(), [&](const DotInstruction& each) {
      return each.dot == static_cast<Dot>(number) && each.isa == isa && !each.feature.empty();
    });
    if (features == Features::Any || !needs_feature) dots.push_back(static_cast<Dot>(number));
  }
  return dots;
}

constexpr std::string_view run_hosted_source = R"(
static int run_in_turn(const struct host *host, int count, int threads,
                       int (*task)(const struct host *, int, const uint64_t *), const uint64_t *arguments) {
  int worst = 0;
  (void)threads; /* One seat serves. */
  for (int number = 0; number < count; ++number) worst |= task(host, number, arguments);
  return worst;
}
static int run(const uint64_t *buffers) { return kirsch_entry(&(struct host){run_in_turn, 0}, buffers); }
)";

enum class Compiler : std::uint8_t { Gcc, Clang };

// Builds `source` and driver.c with every warning an error, and runs that on the buffers, under an emulator
// if this processor needs one. Returns what the source's `run` does.
int run_as_program(const std::string& source, std::vector<std::string> build, Isa isa,
                   std::span<const std::span<std::byte>> buffers) {
  const TemporaryFolder folder;
  const std::string program = folder.path_of("program");
  // Random programs have sent an optimiser round in circles.
  build.insert(build.begin(), {"timeout", "60"});
  build.insert(build.end(),
               {"-Wall", "-Wextra", "-Werror", "-o", program, "-include", folder.write("kernel.c", source),
                std::string(KIRSCH_SOURCE_DIR) + "/test/emit/driver.c", "-lm"});
  std::vector<std::string> run = {program, folder.path_of("status")};
  if (!can_run(isa)) run.insert(run.begin(), "qemu-aarch64");
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    run.push_back(folder.write(std::to_string(i),
                               {reinterpret_cast<const char*>(buffers[i].data()), buffers[i].size()}));
  }
  for (const std::vector<std::string>& command : {build, run}) {
    if (const std::optional<std::string> failure = failure_of_program(command))
      throw std::runtime_error(*failure);
  }
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    std::memcpy(buffers[i].data(), folder.read(std::to_string(i)).data(), buffers[i].size());
  }
  return std::stoi(folder.read("status"));
}

std::vector<std::string> command_for(Compiler compiler, Isa isa) {
  if (can_run(isa)) return {compiler == Compiler::Gcc ? "gcc" : "clang-19", "-O2"};
  if (compiler == Compiler::Gcc) return {"aarch64-linux-gnu-gcc", "-O2", "-static"};
  return {"clang-19", "-O2", "--target=aarch64-linux-gnu", "-static"};
}

Schedule searched(const std::string& program, const SizeValues& sizes, Isa isa) {
  return search(unscheduled(KirProgram(program).elaborate(sizes), typical_target(isa), 2));
}

// The kernel's status, and what is wrong with its outputs. The constants are spoilt once they are packed.
std::pair<int, std::string> run_standalone(const Schedule& schedule, GuardedTensors& tensors,
                                           std::vector<std::string> build) {
  const StandaloneKernel kernel = standalone_kernel_of(schedule);
  const std::vector<void*>& addresses = tensors.addresses();
  std::vector<std::vector<std::byte>> copies;
  std::vector<std::pair<std::span<std::byte>, i64>> outputs;
  std::string spoiling;
  for (std::size_t id = 0; id < addresses.size(); ++id) {
    if (addresses[id] == nullptr) continue;
    const TensorInfo& tensor = schedule.graph->tensors[id];
    const auto [begin, end] = offset_range(fixed_sizes(tensor.shape), tensor.layout);
    const i64 size = bytes_of(tensor.type);
    const std::span elements(static_cast<std::byte*>(addresses[id]) + (begin * size), (end - begin) * size);
    std::vector<std::byte>& copy = copies.emplace_back((tensor.offset + begin) * size);
    copy.insert(copy.end(), elements.begin(), elements.end());
    if (tensor.role == Role::Output) outputs.emplace_back(elements, copies.size() - 1);
    if (tensor.role == Role::Constant)
      spoiling += fmt::format("memset(KIRSCH_AT(buffers[{}]), 0xff, {});", copies.size() - 1, copy.size());
  }
  const std::string run = fmt::format(R"(#include <stdlib.h>
static int run(const uint64_t *buffers) {{
  void *packed = aligned_alloc(64, (example_packed_bytes() | 63) + 1);
  pack_buffers(buffers, packed);
  {}
  return run_buffers(buffers, packed, aligned_alloc(64, (example_scratch_bytes() | 63) + 1));
}})",
                                      spoiling);
  const std::vector<std::span<std::byte>> buffers(copies.begin(), copies.end());
  const int status = run_as_program(write_standalone_c(kernel).source + callers_of(kernel) + run,
                                    std::move(build), kernel.isa, buffers);
  for (const auto& [elements, number] : outputs)
    std::ranges::copy(buffers[number].last(elements.size()), elements.begin());
  return {status, status == 0 ? tensors.fault(200) : ""};
}

class CTest : public testing::TestWithParam<Isa> {
 protected:
  void SetUp() override {
    if (GetParam() != Isa::Neon && !can_run(GetParam()))
      GTEST_SKIP() << "this processor lacks the instruction set";
  }

  // Each instruction set gets gcc and clang by turns.
  static std::vector<std::string> command_in_turn(u64 turn) {
    return command_for((turn + static_cast<u64>(GetParam())) % 2 == 0 ? Compiler::Clang : Compiler::Gcc,
                       GetParam());
  }

  static std::string fault_of(const Trial& trial, u64 turn) {
    const std::string source = c::write_hosted_source(trial.module(), GetParam()).append(run_hosted_source);
    return trial.fault([&](const auto& buffers) {
      const int status = run_as_program(source, command_in_turn(turn), GetParam(), buffers);
      return status == 0 ? std::nullopt : std::optional(status - 1);
    });
  }
};

TEST_P(CTest, AgreesWithTheInterpreterAndCompilesCleanly) {
  for (u64 seed = first_test_seed(); seed < first_test_seed() + test_scale(); ++seed) {
    ASSERT_EQ(fault_of(sample_of_everything(seed, GetParam()), seed), "") << "seed " << seed;
  }
}

// qemu's processor has every feature.
TEST_P(CTest, NarrowWorkAgreesWithTheInterpreter) {
  const bool has_features = !is_x86(GetParam()) || can_run(Dot::Vpdpbusd, GetParam());
  const std::vector<Dot> dots = dots_to_try(GetParam(), has_features ? Features::Any : Features::None);
  for (u64 seed = first_test_seed(); seed < first_test_seed() + test_scale(); ++seed) {
    ASSERT_EQ(fault_of(sample_of_narrow_work(seed, GetParam(), dots), seed + 1), "") << "seed " << seed;
  }
}

TEST_P(CTest, EveryExampleIsRight) {
  const SizeValues small = {{"M", 7}, {"N", 19}, {"K", 5}, {"D", 6}, {"H", 3},
                            {"W", 4}, {"S", 9},  {"R", 3}, {"C", 3}, {"F", 5}};
  const std::set<std::filesystem::path> files(
      std::filesystem::directory_iterator(KIRSCH_SOURCE_DIR "/examples"), {});
  u64 turn = first_test_seed();
  for (const std::filesystem::path& file : files) {
    if (file.extension() != ".kir") continue;
    SCOPED_TRACE(file);
    const std::string program = example_source(file.stem());
    SizeValues sizes;
    for (const std::string& name : KirProgram(program).size_names()) {
      if (small.contains(name)) sizes[name] = small.at(name);
    }
    const Schedule schedule = searched(program, sizes, GetParam());
    GuardedTensors tensors(*schedule.graph, turn);
    std::vector<std::string> build = command_in_turn(turn++);
    // As a bare `cc` builds it: optimising all these takes most of a minute.
    if (test_scale() == 1) build.emplace_back("-O0");
    EXPECT_EQ(run_standalone(schedule, tensors, build), std::pair(0, std::string()));
  }
  EXPECT_GE(turn - first_test_seed(), 9U);
}

INSTANTIATE_TEST_SUITE_P(, CTest, testing::Values(Isa::Generic, Isa::Neon, Isa::Avx2, Isa::Avx512),
                         [](const auto& isa) { return std::string(name_of(isa.param)); });

TEST(DotsInC, BecomeTheirInstructionsAndAskForAFeatureOnlyIfTheyNeedIt) {
  const TemporaryFolder folder;
  for (const DotInstruction& each : dot_instructions()) {
    const std::string mnemonic(info_of(each.dot).name);
    SCOPED_TRACE(fmt::format("{} on {}", mnemonic, name_of(each.isa)));
    Trial trial(0);
    add_dot_tile(trial, vector_bytes_of(each.isa), {each.dot, 1, 1, true});
    const std::string source = c::write_hosted_source(trial.module(), each.isa);
    EXPECT_EQ(source.find(is_x86(each.isa) ? "vnni" : "dotprod") == std::string::npos, each.feature.empty());
    if (each.feature.empty()) continue;
    for (const Compiler compiler : {Compiler::Gcc, Compiler::Clang}) {
      std::vector<std::string> build = command_for(compiler, is_x86(each.isa) ? Isa::Generic : each.isa);
      build.insert(build.end(), {"-S", "-o", folder.path_of("k.s"), folder.write("k.c", source)});
      ASSERT_EQ(failure_of_program(build), std::nullopt);
      EXPECT_NE(folder.read("k.s").find((each.isa == Isa::Avx2 ? "{vex}" : "\t" + mnemonic)),
                std::string::npos);
    }
  }
}

TEST(StandaloneC, RunsOnOpenMpWithLayoutsOffsetsAndChecks) {
  const Schedule schedule = searched(R"(
const table: f32[50, 300] strides(-301, 1) offset(15000)
input ids: i32[400] strides(2) offset(3)
const w: f32[300, 40]
output y[i, j]: col_major = sum[k](table[ids[i], k] * w[k, j])
)",
                                     {}, Isa::Generic);
  ASSERT_NE(write_standalone_c(standalone_kernel_of(schedule)).source.find("#pragma omp parallel"),
            std::string::npos);
  GuardedTensors tensors(*schedule.graph, 0);
  for (const double last : {49, 50}) {
    tensors["ids"].fill({3, -50, last});
    EXPECT_EQ(run_standalone(schedule, tensors, {"gcc", "-O1", "-fopenmp"}),
              std::pair(last == 50 ? 1 : 0, std::string()));
  }
}

TEST(StandaloneC, ThreadsTakeEachOthersTilesOfAWinogradConvolution) {
  Graph graph = KirProgram(R"(
input x: f32[34, 16]
const w: f32[3, 16, 8]
output y[i < 32, f] = sum[r, c](x[i + r, c] * w[r, c, f]))")
                    .elaborate();
  graph.is_fast = true;
  const Schedule schedule = apply_steps(unscheduled(graph, typical_target(Isa::Generic), 3),
                                        parse_chain("winograd(i=4).tile(i=1, parallel=True).search()"));
  ASSERT_NE(write_standalone_c(standalone_kernel_of(schedule)).source.find("#pragma omp atomic"),
            std::string::npos);
  for (const char* flag : {"-fopenmp", "-fno-openmp"}) {
    GuardedTensors tensors(*schedule.graph, 0);
    EXPECT_EQ(run_standalone(schedule, tensors, {"gcc", "-O1", flag}), std::pair(0, std::string()));
  }
}

TEST(StandaloneC, UsersTextStaysTextInCAndInCpp) {
  StandaloneKernel kernel =
      standalone_kernel_of(searched("input float: f32[9]\noutput class[i] = float[i] + 1", {}, Isa::Generic));
  const std::string awkward = "*/ oops /* \\\n#error ?\?/\n\xe2\x80\xae \xc3\xa9 $T {0} \\";
  for (std::string& line : kernel.impl_lines) line += awkward;
  for (TensorInfo& tensor : kernel.tensors) tensor.name = awkward;
  kernel.main.functions.back().parameters[0] = awkward;
  kernel.checks = {awkward};
  kernel.header_name = "my kernel.h";
  const CFiles files = write_standalone_c(kernel);
  EXPECT_NE(files.source.find("* / oops / *"), std::string::npos);
  const TemporaryFolder folder;
  const std::string header = folder.write(kernel.header_name, files.header);
  EXPECT_EQ(failure_of_program({"gcc", "-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror",
                                "-fsyntax-only", folder.write("k.c", files.source)}),
            std::nullopt);
  EXPECT_EQ(failure_of_program({"g++", "-Wall", "-Werror", "-fsyntax-only", header}), std::nullopt);
}

TEST(StandaloneC, TheFirstLineNamesTheFeatureThatADotNeeds) {
  Trial trial(0);
  add_dot_tile(trial, vector_bytes_of(Isa::Neon), {Dot::Sdot, 1, 1});
  const CFiles files = write_standalone_c({.name = "k", .isa = Isa::Neon, .main = trial.module()});
  const std::string_view title =
      "/* The kernel k, written by Kirsch for AArch64 with NEON, and DotProd. */\n";
  EXPECT_TRUE(files.header.starts_with(title) && files.source.starts_with(title)) << files.header;
}

TEST(StandaloneC, RefusesNamesThatCCannotTake) {
  StandaloneKernel kernel =
      standalone_kernel_of(searched("input x: f32[9]\noutput y[i] = x[i]", {}, Isa::Generic));
  const auto refusal_for = [&](const std::string& name, const std::string& header_name = "") -> std::string {
    kernel.name = name;
    kernel.header_name = header_name;
    try {
      return write_standalone_c(kernel).header;
    } catch (const Error& error) {
      return error.what();
    }
  };
  EXPECT_EQ(refusal_for("a();b"),
            "'a();b' cannot name a C function: a name is a letter, and then letters, digits and underscores");
  EXPECT_EQ(refusal_for("expf"),
            "'expf' cannot name a C function, since C, C++ or the C library has taken it; try 'expf_kernel'");
  EXPECT_EQ(refusal_for("f32x4"),
            "'f32x4' cannot name this C function, since its own code uses that name; try 'my_f32x4'");
  EXPECT_TRUE(refusal_for("k", "a\".h").starts_with("C cannot include a file named 'a\".h'"));
}

TEST(CompileWithCc, RunsCallsTasksAndChecks) {
  Trial trial(0);
  add_calls(trial, 20);
  EXPECT_EQ(trial.fault(*compile_with_cc(trial.module(), Isa::Generic)), "");
}

}  // namespace
}  // namespace kirsch::core

// Measures the math functions as compiled for this machine. The exit status is 1 if one breaks its bound.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "errors.h"
#include "target/host.h"
#include "timing.h"

namespace kirsch::core {
namespace {

constexpr double largest_time_ratio = 3;

struct AccuracyOptions {
  std::vector<std::string> functions;
  std::vector<std::string> parts = {"sweep", "sample", "time"};
  std::optional<float> from;
  std::optional<float> below;
  i64 samples = 1000000;
  u64 seed = 0;
};

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

bool report(const char* part, const FunctionCase& function, DType type, const WorstError& worst) {
  fmt::print("{:13} {} {:6} {:10} inputs   worst {:.3f} ULP at {}\n", name_of(function), name_of(type), part,
             worst.inputs, worst.ulp, describe_call(function, type, worst.arguments));
  return worst.ulp <= error_bound_ulp;
}

bool report(const FunctionCase& function, DType type, const FunctionTiming& timing) {
  fmt::print("{:13} {} time   {:10.3f} ns       slowest {:.2f} times that at {}\n", name_of(function),
             name_of(type), timing.typical_ns, timing.slowest_ratio,
             describe_call(function, type, timing.slowest));
  return timing.slowest_ratio <= largest_time_ratio;
}

bool measure(const FunctionCase& function, Isa isa, const AccuracyOptions& options) {
  bool passes = true;
  if (contains(options.parts, "sweep") && function.argument_count == 1) {
    SweepRange range;
    if (options.from) range.first = bits_of(std::abs(*options.from), DType::F32);
    if (options.below) range.end = bits_of(std::abs(*options.below), DType::F32);
    passes &= report("sweep", function, DType::F32, sweep_errors(function, isa, range));
  }
  for (const DType type : {DType::F32, DType::F64}) {
    if (contains(options.parts, "sample") && (type == DType::F64 || function.argument_count == 2)) {
      passes &=
          report("sample", function, type, sample_errors(function, type, isa, options.samples, options.seed));
    }
    if (contains(options.parts, "time"))
      passes &= report(function, type, time_function(function, type, isa, options.seed));
  }
  std::fflush(stdout);
  return passes;
}

int run_accuracy(int argc, char** argv) {
  std::vector<std::string> names;
  for (const FunctionCase& function : function_cases()) names.push_back(name_of(function));
  AccuracyOptions options;
  CLI::App app(
      "Measures the math functions' errors and slowest inputs. KIRSCH_ISA picks the instruction set.");
  app.add_option("functions", options.functions, "All by default")->check(CLI::IsMember(names));
  app.add_option("--only", options.parts, "sweep: every f32 input; sample: f64 and binary functions; time")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(AccuracyOptions().parts));
  app.add_option("--from", options.from, "Sweep magnitudes from this one");
  app.add_option("--below", options.below, "Sweep magnitudes below this one");
  app.add_option("--samples", options.samples, "Random arguments a function")->capture_default_str();
  app.add_option("--seed", options.seed)->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  const Isa isa = host_isa();
  if (isa != Isa::Avx2 && isa != Isa::Avx512) throw Error("this benchmark needs AVX2 or AVX-512");
  fmt::print("{}, seed {}\n", name_of(isa), options.seed);
  bool passes = true;
  for (const FunctionCase& function : function_cases()) {
    if (options.functions.empty() || contains(options.functions, name_of(function))) {
      passes &= measure(function, isa, options);
    }
  }
  return passes ? 0 : 1;
}

}  // namespace
}  // namespace kirsch::core

int main(int argc, char** argv) {
  try {
    return kirsch::core::run_accuracy(argc, argv);
  } catch (const kirsch::Error& error) {
    fmt::print(stderr, "kirsch_accuracy: {}\n", error.what());
    return 2;
  }
}

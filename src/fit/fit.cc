#include "fit/fit.h"

#include <algorithm>
#include <array>

#include "fit/solver.h"
#include "target/target_file.h"
#include "tune/timer.h"

namespace kirsch::core {
namespace {

using Kind = ProblemKind;
// Without Large, whose problems take about twice as long to time.
constexpr std::array usual_mix = {Kind::Matmul, Kind::Convolution, Kind::Einsum,      Kind::Reduction,
                                  Kind::Matmul, Kind::Elementwise, Kind::Convolution, Kind::Einsum,
                                  Kind::Matmul, Kind::Reduction,   Kind::Stages};

// Where each round's timing and its fit end, as fractions of the whole. The first picks are poor, and teach
// least.
struct Round {
  double timing_end;
  double fit_end;
};
constexpr auto rounds = std::to_array<Round>({{0.1, 0.15}, {0.35, 0.43}, {0.83, 1}});

// One problem takes no more than this, nor this share of the whole.
constexpr double most_problem_seconds = 4;
constexpr double most_problem_share = 0.01;

}  // namespace

Fitting fit_to_machine(const Target& start, const FitOptions& options) {
  const double start_seconds = now_seconds();
  const auto report = [&] {
    const double fraction = (now_seconds() - start_seconds) / options.seconds;
    if (options.progress) options.progress(std::min(fraction, 1.0));
    return fraction;
  };
  const double problem_seconds = std::min(most_problem_seconds, most_problem_share * options.seconds);
  const auto kinds = options.kinds.empty() ? std::span<const Kind>(usual_mix) : std::span(options.kinds);
  Fitting fitting{start, {}};
  for (const Round& round : rounds) {
    while (fitting.problems.empty() || report() < round.timing_end) {
      const u64 seed = options.first_seed + fitting.problems.size();
      const FitProblem problem = draw_problem(kinds[seed % kinds.size()], seed, options.threads);
      fitting.problems.push_back(time_problem(problem, fitting.target, problem_seconds, {.poll = report}));
    }
    fitting.target = clamp_costs(fit_parameters(fitting.target, start, fitting.problems,
                                                {.cycles_per_second = options.cycles_per_second,
                                                 .may_go_on = [&] { return report() < round.fit_end; }}));
  }
  return fitting;
}

}  // namespace kirsch::core

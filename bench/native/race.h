#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "problem.h"

namespace bench {

enum class Side { Kirsch, Peer };

// One way to solve a Problem.
struct Contender {
  std::string name;
  Side side;
  // Makes that many calls. The loop is inside, so that a call of 10 ns pays for no std::function.
  std::function<void(std::int64_t)> repeat;

  // What `race` finds.
  std::string fault;           // Why the result was wrong; such a contender is not timed.
  double trial_seconds = 0;    // A call's time before the rounds, which is all that a dropped peer has.
  std::vector<double> rounds;  // A call's time in each round.

  [[nodiscard]] double seconds() const;
};

template <class Call>
Contender make_contender(std::string name, Side side, Call call) {
  return {std::move(name), side, [call](std::int64_t count) {
            for (std::int64_t i = 0; i < count; ++i) call();
          }};
}

struct Pace {
  double turn_seconds;  // A contender's share of a round, unless one call takes longer.
  double row_seconds;   // Rounds go on for this long,
  int least_rounds;     // and are at least this many.
  double drop_factor;   // A peer this much slower than the best one in the trial runs no rounds.
};

// Checks each contender's result, then times them in alternating rounds.
void race(Problem& problem, std::vector<Contender>& contenders, const Pace& pace);

// The median, over the rounds, of how many times faster `subject` was than `other`.
double speedup(const Contender& subject, const Contender& other);

double median(std::vector<double> values);

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace bench

#include "fit_costs/timings_file.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "steps/steps_of.h"
#include "target/target_file.h"

namespace kirsch::core {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view timings_format = "kirsch-timings";
constexpr int timings_version = 1;

}  // namespace

void write_timings(std::ostream& file, const Timings& timings) {
  file << Json{{"format", timings_format},
               {"version", timings_version},
               {"cycles_per_second", std::llround(timings.cycles_per_second)},
               {"target", Json::parse(print_target_file(timings.target))}}
       << '\n';
  for (const TimedProblem& timed : timings.problems) {
    Json line = {{"source", timed.problem.source}, {"threads", timed.problem.threads}};
    for (const double seconds : timed.seconds) line["nanoseconds"].push_back(std::llround(seconds * 1e9));
    for (const Schedule& schedule : timed.schedules)
      line["chains"].push_back(print_chain(steps_of(schedule)));
    file << line << '\n';
  }
}

Timings read_timings(std::istream& file) {
  std::string text;
  std::getline(file, text);
  const Json head = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!head.is_object() || head.value("format", "") != timings_format ||
      head.value("version", 0) != timings_version)
    refuse("these are not timings of version {}", timings_version);
  Timings timings{
      parse_target_file(head.at("target").dump(), "the timings' target"), head.at("cycles_per_second"), {}};
  while (std::getline(file, text)) {
    const Json line = Json::parse(text);
    TimedProblem& timed =
        timings.problems.emplace_back(TimedProblem{{line.at("source"), line.at("threads")}});
    const Schedule start = start_of(timed.problem, timings.target);
    for (const double nanoseconds : line.at("nanoseconds")) timed.seconds.push_back(nanoseconds / 1e9);
    for (const std::string chain : line.at("chains"))
      timed.schedules.push_back(apply_steps(start, parse_chain(chain)));
    if (timed.seconds.empty() || timed.seconds.size() != timed.schedules.size() ||
        std::ranges::min(timed.seconds) <= 0)
      refuse("problem {} of the timings has not one positive time for each chain", timings.problems.size());
  }
  if (timings.problems.empty()) refuse("the timings have no problem");
  return timings;
}

}  // namespace kirsch::core

#include "call/profile_call.h"

#include <fmt/ranges.h>

#include "call/prepared_call.h"
#include "tune/time_stages.h"

namespace kirsch::core {

StageTimes profile_call(const KernelState& kernel, const Instance& instance,
                        std::span<const View> arguments) {
  const PreparedCall call(kernel, instance, arguments, {});
  const Schedule& schedule = call.schedule();
  call.run();
  StageTimes times = time_stages(schedule, call.parameters(), usual_profile_seconds);

  std::vector<std::string> typical;
  std::vector<std::string> given;
  for (std::size_t n = 0; n < instance.values.size(); ++n) {
    const Symbol& symbol = schedule.graph->symbols[n];
    if (symbol.typical == instance.values[n]) continue;
    typical.push_back(fmt::format("{} = {}", symbol.name, symbol.typical));
    given.push_back(fmt::format("{} = {}", symbol.name, instance.values[n]));
  }
  if (!typical.empty() && schedule.target->abilities().counts_cycles) {
    times.notes.push_back(fmt::format("The model's times are for the typical {}; this call has {}.",
                                      fmt::join(typical, ", "), fmt::join(given, ", ")));
  }
  if (call.copies_arguments())
    times.notes.emplace_back(
        "The call also copies arrays to or from another layout, which is not timed here.");
  return times;
}

}  // namespace kirsch::core

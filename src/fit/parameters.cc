#include "fit/parameters.h"

#include <algorithm>
#include <cmath>

namespace kirsch::core {
namespace {

// Below this share of its typical value, a parameter's steps are differences.
constexpr double linear_share = 0.1;
// A cost stays within this factor of its unfitted value, or of a measured one that is farther out.
constexpr double cost_range = 10;

}  // namespace

std::vector<Parameter> parameters_of(Target& target) {
  const Target unfitted = unfitted_target(target.isa);
  std::vector<Parameter> parameters;
  for (const WeightField& field : weight_fields) {
    parameters.push_back({std::string(field.name), &(target.weights.*field.member), field.low, field.high,
                          unfitted.weights.*field.member});
  }
  const auto add_cost = [&](std::string name, double& value, double typical) {
    parameters.push_back({std::move(name), &value, std::min(value, typical / cost_range),
                          std::max(value, typical * cost_range), typical});
  };
  for (int number = l2_level; number <= memory_level; ++number) {
    Level& level = target.levels[number];
    add_cost(level.name + ".line_cost", level.line_cost, unfitted.levels[number].line_cost);
    add_cost(level.name + ".run_cycles", level.run_cycles, unfitted.levels[number].run_cycles);
  }
  add_cost("write_factor", target.core.write_factor, unfitted.core.write_factor);
  add_cost("streaming_line_cycles", target.core.streaming_line_cycles, unfitted.core.streaming_line_cycles);
  add_cost("shared_line_cycles", target.core.shared_line_cycles, unfitted.core.shared_line_cycles);
  add_cost("gather_lane_cycles", target.core.gather_lane_cycles, unfitted.core.gather_lane_cycles);

  return parameters;
}

double position_of(const Parameter& parameter) {
  return std::asinh(*parameter.value / (linear_share * parameter.typical));
}

void move_to(const Parameter& parameter, double position) {
  *parameter.value =
      std::clamp(linear_share * parameter.typical * std::sinh(position), parameter.low, parameter.high);
}

Target perturbed(Target target, u64 seed, double spread) {
  for (const Parameter& parameter : parameters_of(target)) {
    seed = mix_hash(mix_hash(seed, 0x5eed), 1);
    const double uniform = static_cast<double>(seed >> 11) * 0x1p-53;
    move_to(parameter, position_of(parameter) + (spread * std::sqrt(3) * ((2 * uniform) - 1)));
  }
  return target;
}

}  // namespace kirsch::core

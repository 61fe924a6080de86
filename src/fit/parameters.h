#pragma once

#include <string>
#include <vector>

#include "target/target.h"

namespace kirsch::core {

// One of a CPU target's numbers that a fit moves.
struct Parameter {
  std::string name;
  double* value = nullptr;
  double low = 0;
  double high = 0;
  double typical = 1;  // Its unfitted value, which gives it a scale.
};

// The weights, and the costs whose probes meet the memory in another way than kernels do. They point into
// `target`. A fork's cost is not among them: calls in a timed loop find the other threads awake, which
// flatters it.
std::vector<Parameter> parameters_of(Target& target);

// A parameter's value on a scale where steps are ratios, except near 0, which it can reach.
double position_of(const Parameter& parameter);
// Clamps to the parameter's range.
void move_to(const Parameter& parameter, double position);

// `target` with each parameter scaled at random, by about e to the `spread`.
Target perturbed(Target target, u64 seed, double spread);

}  // namespace kirsch::core

#pragma once

#include <string>
#include <string_view>

#include "target/target.h"

// Targets as JSON. docs/tuning.md describes the format.
namespace kirsch::core {

// Version 1 has no weights, and takes those that `fitted_on` names.
constexpr int target_file_version = 2;

// Every field, in a fixed order, so equal targets give equal text.
std::string print_target_file(const Target& target);

// Refuses unknown fields and values that no machine has, naming `file_name` and the field.
// A CPU takes the fields that are left out from `defaults`.
Target parse_target_file(std::string_view text, std::string_view file_name,
                         Target (*defaults)(Isa, Fit) = typical_target);

// "host", "toy", an instruction set's name, or the path of a target file. Refuses anything else.
Target load_target(const std::string& name_or_path);

// Each field, under its name in the file.
std::vector<std::pair<std::string_view, double>> named_costs(const CoreCosts& core);

// Brings measured costs within the bounds that a target file allows.
[[nodiscard]] Target clamp_costs(Target target);

}  // namespace kirsch::core

#include "front/real_formula.h"

#include "front/operations.h"

namespace kirsch::core::formula {

Real apply(std::string_view name, std::initializer_list<Real> arguments) {
  ValueBuilder* values = nullptr;
  std::vector<Value> given;
  for (const Real& argument : arguments) {
    if (argument.builder() != nullptr) values = argument.builder();
    given.push_back(argument.value());
  }
  const Function* function = find_operator(name, static_cast<int>(given.size()));
  if (function == nullptr) function = find_function(name, Dialect::NumPy);
  KIRSCH_CHECK(values != nullptr && function != nullptr);
  return {*values, apply_function(*values, *function, given)};
}

}  // namespace kirsch::core::formula

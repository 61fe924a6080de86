#include "code/bind.h"

#include "code/routine.h"
#include "runtime/thread_pool.h"

namespace kirsch::core {

std::function<void()> bind_schedule(const Schedule& schedule, TensorAddresses addresses) {
  std::vector<const void*> constants;
  for (std::size_t number = 0; number < schedule.graph->tensors.size(); ++number) {
    if (schedule.graph->tensors[number].role == Role::Constant) constants.push_back(addresses[number]);
  }
  auto routine = std::make_shared<const Routine>(
      schedule, [&](std::size_t number, Need /*need*/) { return Memory(Memory(), constants[number]); });
  auto scratch = std::make_shared<const Scratch>(routine->scratch_bytes());
  std::vector<u64> parameters(routine->parameter_count());
  routine->fill_parameters(
      parameters.data(), [&](std::size_t n) { return addresses[routine->arguments()[n]]; }, scratch->data());
  return [routine, scratch, parameters, pool = &thread_pool()] { routine->run(parameters.data(), *pool); };
}

}  // namespace kirsch::core

#include "code/bind.h"

#include "code/routine.h"
#include "runtime/thread_pool.h"

namespace kirsch::core {
namespace {

class ConstantsInPlace final : public ConstantSource {
 public:
  ConstantsInPlace(const Graph& graph, TensorAddresses addresses) {
    for (std::size_t number = 0; number < graph.tensors.size(); ++number) {
      if (graph.tensors[number].role == Role::Constant) firsts_.push_back(addresses[number]);
    }
  }
  [[nodiscard]] Memory for_packing(std::size_t number, const TensorInfo& /*tensor*/) const override {
    return {Memory(), firsts_[number]};
  }
  [[nodiscard]] Memory for_calls(std::size_t number, const TensorInfo& tensor) const override {
    return for_packing(number, tensor);
  }

 private:
  std::vector<const void*> firsts_;
};

}  // namespace

std::function<void()> bind_schedule(const Schedule& schedule, TensorAddresses addresses) {
  auto routine = std::make_shared<const Routine>(schedule, ConstantsInPlace(*schedule.graph, addresses));
  const RunSizes sizes = routine->at(typical_values(*schedule.graph));
  auto scratch = std::make_shared<const Scratch>(sizes.scratch_bytes);
  std::vector<u64> parameters(routine->parameter_count());
  routine->fill_parameters(
      parameters.data(), [&](std::size_t n) { return addresses[routine->arguments()[n]]; }, scratch->data(),
      sizes);
  return [routine, scratch, parameters, pool = &thread_pool()] { routine->run(parameters.data(), *pool); };
}

}  // namespace kirsch::core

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

BoundSchedule::BoundSchedule(const Schedule& schedule, TensorAddresses addresses)
    : routine_(std::make_shared<const Routine>(schedule, ConstantsInPlace(*schedule.graph, addresses))),
      parameters_(routine_->parameter_count()),
      pool_(&thread_pool()) {
  const RunSizes sizes = routine_->at(typical_values(*schedule.graph));
  scratch_ = std::make_shared<const Scratch>(sizes.scratch_bytes);
  routine_->fill_parameters(
      parameters_.data(), [&](std::size_t n) { return addresses[routine_->arguments()[n]]; },
      scratch_->data(), sizes);
}

void BoundSchedule::operator()() const { routine_->run(parameters_.data(), *pool_); }

}  // namespace kirsch::core

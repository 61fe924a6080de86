#include <kirsch/kernel.hpp>

#include "api/internals.h"
#include "call/prepared_call.h"

namespace kirsch {
namespace {

std::shared_ptr<const core::Instance> instance_of(const core::KernelState& kernel,
                                                  std::span<const View> arguments) {
  const core::Instance& declared = kernel.declared();
  if (arguments.size() != declared.tensors.size()) {
    core::refuse("the kernel takes {} arguments ({} in, then {} out), but {} are given",
                 declared.tensors.size(), declared.input_count, declared.outputs.size(), arguments.size());
  }
  return kernel.instance_for(arguments.first(declared.input_count));
}

}  // namespace

BoundCall::BoundCall(std::shared_ptr<const core::PreparedCall> call) : call_(std::move(call)) {
  const auto [function, argument] = call_->shortest_call();
  function_ = function;
  argument_ = argument;
}

void Kernel::operator()(std::span<const View> arguments, const CallOptions& options) const {
  core::call_kernel(*state_, *instance_of(*state_, arguments), arguments, options);
}

BoundCall Kernel::bind(std::span<const View> arguments, const CallOptions& options) const {
  return BoundCall(std::make_shared<const core::PreparedCall>(*state_, *instance_of(*state_, arguments),
                                                              arguments, options));
}

void Kernel::run(const void* const* arguments, const CallOptions& options) const {
  state_->declared_routine().call([arguments](std::size_t n) { return arguments[n]; },
                                  state_->declared_run_sizes(), options);
}

const std::vector<Tensor>& Kernel::inputs() const { return state_->inputs(); }
const std::vector<Tensor>& Kernel::outputs() const { return state_->declared().outputs; }
std::size_t Kernel::scratch_bytes() const { return state_->declared_run_sizes().scratch_bytes; }
std::int64_t Kernel::compile_count() const { return state_->compile_count(); }

Impl Kernel::schedule() const {
  return core::Internals::impl(std::make_shared<const core::Draft>(core::Draft{
      state_->recipe(), state_->declared_routine().schedule(), state_->declared().variant->threads}));
}

Impl Kernel::schedule_for(std::span<const View> arguments) const {
  const auto instance = instance_of(*state_, arguments);
  const core::PreparedCall call(*state_, *instance, arguments, {});
  return core::Internals::impl(std::make_shared<const core::Draft>(
      core::Draft{state_->recipe(), call.schedule(), instance->variant->threads}));
}

std::vector<Tensor> Kernel::outputs_for(std::span<const View> inputs) const {
  return state_->instance_for(inputs)->outputs;
}

Kernel compile(const Program& program, const Options& options, const Constants& constants) {
  return core::Internals::kernel(std::make_shared<const core::KernelState>(
      core::make_recipe(core::Internals::source(program), options), constants));
}

}  // namespace kirsch

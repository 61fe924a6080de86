#pragma once

#include "call/kernel_state.h"

namespace kirsch::core {

// A call with its code found and its buffers borrowed.
class PreparedCall {
 public:
  PreparedCall(const KernelState& kernel, const Instance& instance, std::span<const View> arguments,
               const CallOptions& options);

  [[nodiscard]] const Schedule& schedule() const { return routine_->schedule(); }
  [[nodiscard]] std::span<const u64> parameters() const { return parameters_; }
  [[nodiscard]] bool copies_arguments() const { return !copies_.empty(); }
  void run() const {
    if (!copies_.empty()) return run_staged();
    routine_->run(parameters_.data(), runner_);
  }

  // A function and its argument that do what `run` does, with as little in between as can be.
  [[nodiscard]] std::pair<Executable::DirectEntry, const void*> shortest_call() const;

 private:
  struct Copy {
    View outer;
    View inner;
    Scratch buffer;
    bool is_filled;
    bool is_emptied;
  };

  void stage(View& view, const Sizes& byte_strides, const TensorInfo& tensor);
  void run_staged() const;

  std::shared_ptr<const Routine> routine_;
  std::vector<u64> parameters_;
  Scratch scratch_;
  mutable PoolRunner runner_;
  std::vector<Copy> copies_;  // An earlier one's inner view may be a later one's outer.
};

// One checked call.
void call_kernel(const KernelState& kernel, const Instance& instance, std::span<const View> arguments,
                 const CallOptions& options = {});

}  // namespace kirsch::core

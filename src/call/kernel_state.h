#pragma once

#include <atomic>
#include "call/instance.h"
#include "call/size_classes.h"
#include "code/routine.h"
#include "driver/recipe.h"
#include "runtime/lru.h"

namespace kirsch::core {

// What a Kernel holds. It finds or compiles the code for the arguments of each call, in two steps: their
// shapes decide an Instance, and their strides and alignment one of its Plans. No lock is held while it
// compiles.
class KernelState {
 public:
  // These three compile for the declared shapes and layouts. The second's constants are handed over.
  KernelState(Recipe recipe, const Constants& constants);
  KernelState(Recipe recipe, Constants&& constants, const KeptConstants& kept);
  KernelState(const Draft& draft, const Constants& constants);
  // An einsum or expression with no declared operands.
  KernelState(Recipe recipe, std::shared_ptr<KernelCaches> caches);

  [[nodiscard]] const Recipe& recipe() const { return recipe_; }
  [[nodiscard]] const ConstantSet& constants() const { return constants_; }
  [[nodiscard]] const std::vector<Tensor>& inputs() const { return inputs_; }
  // A dynamic size has its typical value in these.
  [[nodiscard]] const Instance& declared() const { return *declared_; }
  [[nodiscard]] const Routine& declared_routine() const { return *declared_routine_; }
  [[nodiscard]] const RunSizes& declared_run_sizes() const { return declared_run_sizes_; }
  [[nodiscard]] i64 compile_count() const { return compile_count_; }

  // Neither allocates, once it has seen such arguments. The inputs in `weak` are Python scalars, which the
  // caller then converts to the types of the Instance's tensors; it also adds the results of
  // `scalar_arithmetic`.
  [[nodiscard]] std::shared_ptr<const Instance> instance_for(std::span<const View> inputs,
                                                             std::span<const bool> weak = {}) const;
  [[nodiscard]] std::shared_ptr<const Plan> plan_for(const Instance& instance,
                                                     std::span<const View> arguments) const;

 private:
  using Alignments = SmallVector<std::uint8_t, 1024>;
  // A call's inputs, and a key for all about them but their extents.
  struct Request {
    std::span<const View> inputs;
    std::span<const bool> weak;
    int threads = 1;
    CacheKey family = {};
  };

  // kernel_state.cc
  void declare(const Schedule& schedule, int threads);
  void declare(std::shared_ptr<const Graph> graph, std::shared_ptr<const Routine> routine, int threads);
  [[nodiscard]] Variant::Origin origin() const;
  [[nodiscard]] std::shared_ptr<Routine> make_routine(Schedule schedule) const;
  // `graph` is `declared` but for its layouts and symbols.
  [[nodiscard]] std::shared_ptr<const Routine> compile_routine(const std::shared_ptr<const Graph>& declared,
                                                               Graph graph, int threads) const;

  // find_instance.cc
  [[nodiscard]] std::shared_ptr<const Instance> make_instance(Request request) const;
  [[nodiscard]] bool is_served_as_declared(std::span<const ProgramSize> sizes) const;
  [[nodiscard]] SizeChoice choose_classes(const Request& request, std::span<const ProgramSize> sizes) const;
  [[nodiscard]] std::shared_ptr<const Instance> instance_at(const Request& request, const SizeChoice& choice,
                                                            Variant::Origin origin) const;
  [[nodiscard]] Graph graph_at(const Request& request, const SizeSettings& settings) const;

  // find_plan.cc
  [[nodiscard]] Plan make_plan(const Instance& instance, std::span<const View> arguments,
                               const Alignments& alignments) const;
  // `tensors` and `symbols` take the place of the variant's arguments and symbols.
  [[nodiscard]] std::shared_ptr<const Routine> routine_for(const Variant& variant,
                                                           std::span<const TensorInfo> tensors,
                                                           const std::vector<Symbol>& symbols) const;

  Recipe recipe_;
  ConstantSet constants_;
  u64 id_ = 0;  // Tells its entries from others' in shared caches.
  std::shared_ptr<KernelCaches> caches_;
  mutable Lru<SizeHistory> histories_{1024};  // By family.
  mutable std::atomic<i64> compile_count_ = 0;

  std::vector<Tensor> inputs_;
  std::vector<ProgramSize> declared_sizes_;
  std::shared_ptr<const Instance> declared_;
  std::shared_ptr<const Routine> declared_routine_;
  RunSizes declared_run_sizes_;
  // Declaring sizes is not calling at them, which makes them the first of a history.
  mutable std::atomic<bool> was_called_as_declared_ = false;
};

// The arguments of a variant as they are declared, and the key of their routine.
std::vector<TensorInfo> declared_arguments(const Variant& variant);
std::string routine_key(std::span<const TensorInfo> tensors);

}  // namespace kirsch::core

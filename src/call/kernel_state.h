#pragma once

#include "code/routine.h"
#include "driver/recipe.h"
#include "runtime/lru.h"

namespace kirsch::core {

// An argument that a call copies to or from a borrowed buffer with these strides. With one more than
// the argument has dimensions, it is the plain form of a blocked tensor, and the buffer is in blocks.
struct Staging {
  std::size_t argument = 0;
  Sizes byte_strides;
};

// What to do with arguments of certain strides and alignment: run a routine, or first stage some of them.
struct Plan {
  std::shared_ptr<const Routine> routine;  // Null just when something is staged.
  std::vector<Staging> staged;
  std::vector<OffsetRange> byte_ranges;  // For each argument.
};

// A kernel at one set of shapes, types and threads.
struct Instance {
  Instance(Graph graph, int threads, Formula scalar_arithmetic = {});

  [[nodiscard]] const TensorInfo& tensor(std::size_t argument) const {
    return graph.tensors[arguments[argument]];
  }

  Graph graph;  // With the declared layouts.
  int threads;
  std::vector<int> arguments;
  std::vector<Tensor> outputs;
  std::size_t input_count;
  Formula scalar_arithmetic;  // Gives the last inputs of an expression, from its Python scalars.

  mutable Lru<Plan> plans;
  mutable std::shared_ptr<const Routine> declared_routine;  // Made when first needed, under the cache mutex.
};

// What a Kernel holds. It finds or compiles the code for the arguments of each call, in two steps: their
// shapes decide an Instance, and their strides and alignment one of its Plans.
class KernelState {
 public:
  // Both compile for the declared shapes and layouts.
  KernelState(Recipe recipe, const Constants& constants, Custody custody = Custody::Shared);
  KernelState(const Draft& draft, const Constants& constants);
  // An einsum or expression with no declared operands. It keeps its Instances in a cache that it shares.
  KernelState(Recipe recipe, std::shared_ptr<Lru<Instance>> instances);

  [[nodiscard]] const Recipe& recipe() const { return recipe_; }
  [[nodiscard]] const ConstantSet& constants() const { return constants_; }
  [[nodiscard]] const std::vector<Tensor>& inputs() const { return inputs_; }
  [[nodiscard]] const Instance& declared() const { return *declared_; }
  [[nodiscard]] const Routine& declared_routine() const { return *declared_routine_; }

  // Neither allocates, once it has seen such arguments. The inputs in `weak` are Python scalars, which the
  // caller then converts to the types in the Instance's Graph; it also adds the results of
  // `scalar_arithmetic`.
  [[nodiscard]] std::shared_ptr<const Instance> instance_for(std::span<const View> inputs,
                                                             std::span<const bool> weak = {}) const;
  [[nodiscard]] std::shared_ptr<const Plan> plan_for(const Instance& instance,
                                                     std::span<const View> arguments) const;

 private:
  using Alignments = SmallVector<std::uint8_t, 1024>;

  void declare(Schedule schedule, int threads);
  [[nodiscard]] std::shared_ptr<const Instance> make_instance(std::span<const View> inputs,
                                                              std::span<const bool> weak, int threads) const;
  [[nodiscard]] Plan make_plan(const Instance& instance, std::span<const View> arguments,
                               const Alignments& alignments) const;
  [[nodiscard]] std::shared_ptr<const Routine> make_routine(Schedule schedule) const;
  [[nodiscard]] std::shared_ptr<const Routine> routine_as_declared(const Instance& instance) const;

  Recipe recipe_;
  ConstantSet constants_;
  u64 id_ = 0;  // Tells its Instances from others' in a shared cache.
  std::shared_ptr<Lru<Instance>> instances_;
  std::vector<Tensor> inputs_;
  std::shared_ptr<const Instance> declared_;
  std::shared_ptr<const Routine> declared_routine_;
};

}  // namespace kirsch::core

#include "call/kernel_state.h"

#include <malloc.h>

#include <algorithm>

#include "base/interrupts.h"

namespace kirsch::core {
namespace {

constexpr i64 max_variants = 256;
constexpr i64 max_instance_arguments = 4096;
// Each variant of a chosen schedule may pack the constants anew, so a kernel with large ones keeps fewer.
constexpr i64 max_repacked_bytes = i64{256} << 20;

constexpr std::size_t least_network_stages = 200;

class SetOfConstants final : public ConstantSource {
 public:
  explicit SetOfConstants(const ConstantSet& constants) : constants_(constants) {}
  [[nodiscard]] Memory for_packing(std::size_t number, const TensorInfo& tensor) const override {
    return constants_.borrow_as(number, tensor);
  }
  [[nodiscard]] Memory for_calls(std::size_t number, const TensorInfo& tensor) const override {
    return constants_.own(number, tensor);
  }
  void note_packed(std::size_t number, const Layout& layout, const Memory& packed) const override {
    constants_.offer_packed(number, layout, packed);
  }
  void note_unneeded(std::size_t number) const override { constants_.let_go(number); }

 private:
  const ConstantSet& constants_;
};

}  // namespace

KernelState::KernelState(Recipe recipe, const Constants& constants) : recipe_(std::move(recipe).or_search()) {
  const PollScope polling(recipe_.options.poll);
  Graph graph = declared_graph(*recipe_.source, constants);
  constants_ = ConstantSet(graph, constants);
  constants_.describe_in(graph);
  const int threads = recipe_.threads();
  declare(follow_recipe(recipe_, std::move(graph), threads).schedule, threads);
}

KernelState::KernelState(Recipe recipe, Constants&& constants, const KeptConstants& kept)
    : recipe_(std::move(recipe).or_search()) {
  const PollScope polling(recipe_.options.poll);
  Graph graph = declared_graph(*recipe_.source);
  constants_ = ConstantSet(graph, Constants(std::move(constants)), Custody::HandedOver, kept);
  constants_.describe_in(graph);
  constants_.describe_packed_in(graph);
  const int threads = recipe_.threads();
  declare(follow_recipe(recipe_, std::move(graph), threads).schedule, threads);
}

KernelState::KernelState(const Draft& draft, const Constants& constants)
    : recipe_(draft.recipe), constants_(*draft.schedule.graph, constants) {
  const PollScope polling(recipe_.options.poll);
  Graph graph = *draft.schedule.graph;
  constants_.describe_in(graph);
  // An Impl that came from a kernel may count on that kernel's constants being finite.
  const bool still_holds = std::ranges::equal(draft.schedule.graph->tensors, graph.tensors, std::less_equal(),
                                              &TensorInfo::is_finite, &TensorInfo::is_finite);
  declare(still_holds ? draft.schedule : follow_recipe(recipe_, std::move(graph), draft.threads).schedule,
          draft.threads);
}

KernelState::KernelState(Recipe recipe, std::shared_ptr<KernelCaches> caches)
    : recipe_(std::move(recipe).or_search()), caches_(std::move(caches)) {
  static std::atomic<u64> last_id{0};
  id_ = ++last_id;
}

Variant::Origin KernelState::origin() const {
  return recipe_.is_by_hand() || recipe_.options.tune_seconds > 0 ? Variant::Origin::Chosen
                                                                  : Variant::Origin::Searched;
}

void KernelState::declare(Schedule schedule, int threads) {
  const Graph& graph = *schedule.graph;
  declared_ = std::make_shared<const Instance>(
      std::make_shared<const Variant>(schedule.graph, threads, origin()), typical_values(graph));
  inputs_ = describe_tensors(graph, Role::Input);
  declared_routine_ = make_routine(std::move(schedule));
  declared_run_sizes_ = declared_routine_->at(declared_->values);
  constants_.finish_first_compile();
  const i64 repacked_bytes = origin() == Variant::Origin::Chosen ? constants_.bytes() : 0;
  const i64 variants =
      std::clamp<i64>(max_repacked_bytes / std::max<i64>(repacked_bytes, 1), 4, max_variants);
  const i64 arguments = std::ssize(declared_->tensors);
  caches_ = std::make_shared<KernelCaches>(
      variants, std::clamp(max_instance_arguments / arguments, i64{4}, variants) * arguments);

  // Fills the caches, so that even the first call allocates nothing.
  std::vector<View> views;
  alignas(64) std::byte aligned{};
  for (const TensorInfo& tensor : declared_->tensors) views.emplace_back(&aligned, describe_tensor(tensor));
  const std::span<const View> inputs(views.data(), inputs_.size());
  declared_sizes_ = sizes_for(*recipe_.source, declared_->variant->graph.get(), inputs);
  static_cast<void>(plan_for(*instance_for(inputs), views));
  was_called_as_declared_ = false;
}

std::shared_ptr<const Routine> KernelState::make_routine(Schedule schedule,
                                                         std::function<Schedule()> remake) const {
  const bool is_network = schedule.graph->stages.size() >= least_network_stages;
  auto routine =
      std::make_shared<Routine>(std::move(schedule), SetOfConstants(constants_), declared_routine_.get());
  ++compile_count_;
  if (is_network && remake) routine->forget_schedule(std::move(remake));
  // Compiling one frees tens of megabytes, which the heap would keep.
  if (is_network) malloc_trim(0);
  return routine;
}

}  // namespace kirsch::core

#include "call/kernel_state.h"

#include <malloc.h>

#include <algorithm>
#include <map>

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
  [[nodiscard]] Memory find_derived(std::span<const std::size_t> sources,
                                    const std::string& recipe) const override {
    return constants_.find_derived(sources, recipe);
  }
  void note_derived(std::span<const std::size_t> sources, const std::string& recipe,
                    const Memory& memory) const override {
    constants_.offer_derived(sources, recipe, memory);
  }
  void note_unneeded(std::size_t number) const override { constants_.let_go(number); }

 private:
  const ConstantSet& constants_;
};

// Repeats the search for `graph`, and holds only the parts in which that differs from `declared`.
std::function<Schedule()> search_again(Recipe recipe, const std::shared_ptr<const Graph>& declared,
                                       const Graph& graph, int threads) {
  std::map<std::size_t, TensorInfo> changed;
  for (std::size_t n = 0; n < graph.tensors.size(); ++n) {
    if (graph.tensors[n] != declared->tensors[n]) changed.emplace(n, graph.tensors[n]);
  }
  recipe.options.cache = "off";
  return [recipe, changed, declared, symbols = graph.symbols, threads] {
    Graph same = *declared;
    for (const auto& [number, tensor] : changed) same.tensors[number] = tensor;
    same.symbols = symbols;
    return follow_recipe(recipe, std::move(same), threads).schedule;
  };
}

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
  for (TensorInfo& tensor : graph.tensors) {
    if (std::ranges::count(recipe_.unaligned, tensor.role) != 0)
      tensor.alignment_bytes = bytes_of(as_declared(tensor).type);
  }
  constants_ = ConstantSet(graph, Constants(std::move(constants)), Custody::HandedOver, kept);
  constants_.describe_in(graph);
  constants_.describe_packed_in(graph);
  const int threads = recipe_.threads();
  const auto declared = std::make_shared<const Graph>(graph);
  declare(declared, compile_routine(declared, std::move(graph), threads), threads);
}

KernelState::KernelState(const Draft& draft, const Constants& constants)
    : recipe_(draft.recipe), constants_(*draft.schedule.graph, constants) {
  const PollScope polling(recipe_.options.poll);
  Graph graph = *draft.schedule.graph;
  constants_.describe_in(graph);
  // An Impl that came from a kernel may count on that kernel's constants being finite, or on their range.
  const bool still_holds = std::ranges::equal(
      draft.schedule.graph->tensors, graph.tensors, [](const TensorInfo& assumed, const TensorInfo& given) {
        return (!assumed.is_finite || given.is_finite) && (!assumed.values || assumed.values == given.values);
      });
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

void KernelState::declare(const Schedule& schedule, int threads) {
  declare(schedule.graph, make_routine(schedule), threads);
}

void KernelState::declare(std::shared_ptr<const Graph> graph, std::shared_ptr<const Routine> routine,
                          int threads) {
  inputs_ = describe_tensors(*graph, Role::Input);
  Sizes values = typical_values(*graph);
  declared_ = std::make_shared<const Instance>(
      std::make_shared<const Variant>(std::move(graph), threads, origin()), std::move(values));
  declared_routine_ = std::move(routine);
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

std::shared_ptr<Routine> KernelState::make_routine(Schedule schedule) const {
  auto routine =
      std::make_shared<Routine>(std::move(schedule), SetOfConstants(constants_), declared_routine_.get());
  ++compile_count_;
  return routine;
}

std::shared_ptr<const Routine> KernelState::compile_routine(const std::shared_ptr<const Graph>& declared,
                                                            Graph graph, int threads) const {
  const bool is_network = graph.stages.size() >= least_network_stages;
  std::function<Schedule()> remake = is_network ? search_again(recipe_, declared, graph, threads) : nullptr;
  Answer answer = follow_recipe(recipe_, std::move(graph), threads);
  const std::shared_ptr<Routine> routine = make_routine(std::move(answer.schedule));
  if (!is_network) return routine;
  if (answer.source == Answer::Source::Search && !answer.was_helped && origin() == Variant::Origin::Searched)
    routine->forget_schedule(std::move(remake));
  malloc_trim(0);  // The heap would keep the tens of megabytes that have just been freed.
  return routine;
}

}  // namespace kirsch::core

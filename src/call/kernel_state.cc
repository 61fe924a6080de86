#include "call/kernel_state.h"

#include <atomic>

#include "arrays/overlap.h"
#include "arrays/views.h"
#include "base/interrupts.h"
#include "call/scalar_arithmetic.h"

namespace kirsch::core {
namespace {

constexpr std::size_t max_plans = 32;
constexpr i64 max_instances = 256;
// Each Instance may pack the constants anew, so a kernel with large ones keeps fewer.
constexpr i64 max_repacked_bytes = i64{256} << 20;
// Constants below this size may be packed again for each layout of the arguments.
constexpr i64 least_large_constant_bytes = i64{1} << 20;
// The alignment of a smaller input is not worth a variant. Loads are right at any alignment.
constexpr i64 least_aligned_input_bytes = 4096;
// With more arguments, the inputs share one class of alignment and the outputs another.
constexpr std::size_t max_separately_aligned = 4;

class CacheKey {
 public:
  void add(i64 word) { words_.push_back(word); }
  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(i64)};
  }

  void add_shape(const View& view, int flags) {
    add((std::ssize(view.shape()) << 32) | (flags << 8) | static_cast<int>(view.type()));
    for (const i64 extent : view.shape()) add(extent);
  }

 private:
  SmallVector<i64, 1024> words_;
};

// 64, the element's size, or 1.
int alignment_class(const View& view, Role role) {
  const u64 address = reinterpret_cast<u64>(view.data());
  if (address % 64 == 0) return 64;
  double bytes = bytes_of(view.type());
  for (const i64 extent : view.shape()) bytes *= static_cast<double>(extent);
  if (role == Role::Input && bytes < least_aligned_input_bytes) return 64;
  return (address & (bytes_of(view.type()) - 1)) == 0 ? bytes_of(view.type()) : 1;
}

void check_output(const View& view, const TensorInfo& tensor) {
  if (!view.is_writable()) refuse("output '{}' is read-only", tensor.name);
  if (const Overlap overlap = overlap_within(view); overlap != Overlap::No) {
    refuse("output '{}' {} itself: it has the shape {} and strides of {} bytes", tensor.name,
           overlap == Overlap::Yes ? "overlaps" : "may overlap", shape_text(view.shape()),
           shape_text(view.byte_strides()));
  }
}

// The copies that would let the declared routine serve some arguments.
struct Detour {
  std::vector<Staging> staged;
  i64 bytes = 0;
  bool is_possible = true;

  void add(std::size_t argument, const View& view, const TensorInfo& tensor) {
    const View declared(view.data(), describe_tensor(tensor));
    is_possible = is_possible && overlap_within(declared) == Overlap::No;
    staged.push_back({argument, to_sizes(declared.byte_strides())});
    const OffsetRange range = byte_range(declared);
    bytes += range.end - range.begin;
  }
};

}  // namespace

Instance::Instance(Graph graph, int threads, Formula scalar_arithmetic)
    : graph(std::move(graph)),
      threads(threads),
      arguments(arguments_of(this->graph)),
      outputs(describe_tensors(this->graph, Role::Output)),
      input_count(arguments.size() - outputs.size()),
      scalar_arithmetic(std::move(scalar_arithmetic)),
      plans(max_plans) {}

KernelState::KernelState(Recipe recipe, const Constants& constants, Custody custody)
    : recipe_(std::move(recipe).or_search()) {
  const PollScope polling(recipe_.options.poll);
  Graph graph = declared_graph(*recipe_.source, constants);
  constants_ = ConstantSet(graph, constants, custody);
  constants_.describe_in(graph);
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

KernelState::KernelState(Recipe recipe, std::shared_ptr<Lru<Instance>> instances)
    : recipe_(std::move(recipe).or_search()), instances_(std::move(instances)) {
  static std::atomic<u64> last_id{0};
  id_ = ++last_id;
}

void KernelState::declare(Schedule schedule, int threads) {
  declared_ = std::make_shared<const Instance>(*schedule.graph, threads);
  declared_->declared_routine = declared_routine_ = make_routine(std::move(schedule));
  constants_.finish_first_compile();
  inputs_ = describe_tensors(declared_->graph, Role::Input);
  instances_ = std::make_shared<Lru<Instance>>(
      std::clamp<i64>(max_repacked_bytes / std::max<i64>(constants_.bytes(), 1), 4, max_instances));

  // Fills the caches, so that even the first call allocates nothing.
  std::vector<View> views;
  alignas(64) std::byte aligned{};
  for (std::size_t n = 0; n < declared_->arguments.size(); ++n) {
    views.emplace_back(&aligned, describe_tensor(declared_->tensor(n)));
  }
  static_cast<void>(plan_for(*instance_for({views.data(), inputs_.size()}), views));
}

std::shared_ptr<const Instance> KernelState::instance_for(std::span<const View> inputs,
                                                          std::span<const bool> weak) const {
  const int threads = recipe_.threads();
  CacheKey key;
  key.add(static_cast<i64>(id_));
  key.add(threads);
  for (std::size_t n = 0; n < inputs.size(); ++n)
    key.add_shape(inputs[n], n < weak.size() && weak[n] ? 1 : 0);
  if (auto instance = instances_->find(key.bytes())) return instance;
  return instances_->insert(key.bytes(), make_instance(inputs, weak, threads));
}

std::shared_ptr<const Instance> KernelState::make_instance(std::span<const View> inputs,
                                                           std::span<const bool> weak, int threads) const {
  const PollScope polling(recipe_.options.poll);
  if (!declared_) {
    Graph graph = graph_for(*recipe_.source, nullptr, inputs, weak);
    Formula scalar_arithmetic = take_scalar_arithmetic(graph, weak);
    return std::make_shared<const Instance>(std::move(graph), threads, std::move(scalar_arithmetic));
  }
  if (inputs.size() != inputs_.size())
    refuse("the kernel takes {} inputs, but {} are given", inputs_.size(), inputs.size());
  const auto is_as_declared = [&](const View& view, int number) {
    const TensorInfo& tensor = declared_->graph.tensors[number];
    return view.type() == tensor.type && logical_shape(view, tensor) == tensor.shape;
  };
  const bool has_declared_shapes =
      std::ranges::equal(inputs, std::span(declared_->arguments).first(inputs.size()), is_as_declared);
  if (has_declared_shapes && (threads == declared_->threads || constants_.is_released())) return declared_;
  Graph graph =
      has_declared_shapes ? declared_->graph : graph_for(*recipe_.source, &declared_->graph, inputs, weak);
  constants_.describe_in(graph);
  auto instance = std::make_shared<const Instance>(std::move(graph), threads);
  for (std::size_t n = 0; n < inputs.size(); ++n) check_view(inputs[n], instance->tensor(n));
  return instance;
}

std::shared_ptr<const Plan> KernelState::plan_for(const Instance& instance,
                                                  std::span<const View> arguments) const {
  KIRSCH_CHECK(arguments.size() == instance.arguments.size());
  Alignments alignments;
  for (std::size_t n = 0; n < arguments.size(); ++n) {
    alignments.push_back(
        alignment_class(arguments[n], n < instance.input_count ? Role::Input : Role::Output));
  }
  if (arguments.size() > max_separately_aligned) {
    const std::span all(alignments.data(), alignments.size());
    for (const auto group : {all.first(instance.input_count), all.subspan(instance.input_count)}) {
      if (!group.empty()) std::ranges::fill(group, std::ranges::min(group));
    }
  }
  CacheKey key;
  for (std::size_t n = 0; n < arguments.size(); ++n) {
    const View& view = arguments[n];
    key.add_shape(view, (alignments[n] << 1) | (n >= instance.input_count && view.is_writable() ? 1 : 0));
    for (std::size_t d = 0; d < view.shape().size(); ++d)
      key.add(view.shape()[d] > 1 ? view.byte_strides()[d] : 0);
  }
  if (auto plan = instance.plans.find(key.bytes())) return plan;
  return instance.plans.insert(key.bytes(),
                               std::make_shared<const Plan>(make_plan(instance, arguments, alignments)));
}

Plan KernelState::make_plan(const Instance& instance, std::span<const View> arguments,
                            const Alignments& alignments) const {
  const PollScope polling(recipe_.options.poll);
  Plan plan;
  Graph graph = instance.graph;
  Detour for_layouts;
  Detour for_layouts_and_alignment;
  bool is_misaligned = false;
  for (std::size_t n = 0; n < arguments.size(); ++n) {
    const View& view = arguments[n];
    TensorInfo& tensor = graph.tensors[instance.arguments[n]];
    check_view(view, tensor);
    plan.byte_ranges.push_back(byte_range(view));
    if (tensor.role == Role::Output) check_output(view, tensor);
    const std::optional<Layout> layout = layout_of(view, tensor);
    if (!layout) {
      plan.staged.push_back({n, dense_strides_like(view)});
      continue;
    }
    const bool lacks_alignment = alignments[n] < tensor.alignment_bytes;
    if (*layout != tensor.layout) for_layouts.add(n, view, tensor);
    if (*layout != tensor.layout || (lacks_alignment && tensor.role == Role::Output)) {
      for_layouts_and_alignment.add(n, view, tensor);
    }
    is_misaligned = is_misaligned || lacks_alignment;
    tensor.layout = *layout;
    if (lacks_alignment) tensor.alignment_bytes = alignments[n];
  }
  if (!plan.staged.empty()) return plan;

  const auto use_declared = [&] {
    std::shared_ptr<const Routine> routine = routine_as_declared(instance);
    const Detour& detour = routine->needs_aligned_outputs() ? for_layouts_and_alignment : for_layouts;
    plan.staged = detour.staged;
    if (plan.staged.empty()) plan.routine = std::move(routine);
    return detour.is_possible;
  };
  // A variant would hold the constants once more, and would not be the schedule that was chosen.
  const bool has_large_constants =
      constants_.bytes() >= std::max(least_large_constant_bytes, for_layouts.bytes);
  const bool is_chosen = recipe_.is_by_hand() || recipe_.options.tune_seconds > 0;
  if (has_large_constants || constants_.is_released() ||
      (for_layouts.staged.empty() && (is_chosen || !is_misaligned))) {
    if (use_declared()) return plan;
  }
  try {
    plan.routine = make_routine(follow_recipe(recipe_, std::move(graph), instance.threads).schedule);
    plan.staged.clear();
  } catch (const Error&) {
    // A step may be illegal for these strides alone.
    if (!recipe_.is_by_hand() || !use_declared()) throw;
  }
  return plan;
}

std::shared_ptr<const Routine> KernelState::make_routine(Schedule schedule) const {
  const auto source = [&](std::size_t n, Need need) {
    return need == Need::Calls ? constants_.own(n) : constants_.borrow(n);
  };
  return std::make_shared<const Routine>(std::move(schedule), source, declared_routine_.get());
}

std::shared_ptr<const Routine> KernelState::routine_as_declared(const Instance& instance) const {
  std::unique_lock lock(cache_mutex());
  if (instance.declared_routine) return instance.declared_routine;
  lock.unlock();
  std::shared_ptr<const Routine> routine =
      make_routine(follow_recipe(recipe_, instance.graph, instance.threads).schedule);
  const std::scoped_lock again(cache_mutex());
  if (!instance.declared_routine) instance.declared_routine = routine;
  return instance.declared_routine;
}

}  // namespace kirsch::core

// From an Instance and its arguments' strides and alignment to a Plan.
#include <algorithm>

#include "arrays/overlap.h"
#include "base/interrupts.h"
#include "call/kernel_state.h"
#include "call/run_time_strides.h"
#include "graph/complex_tensor.h"
#include "graph/shape_text.h"

namespace kirsch::core {
namespace {

// Constants below this size may be packed again for each layout of the arguments.
constexpr i64 least_large_constant_bytes = i64{1} << 20;
// The alignment of a smaller input is not worth a variant. Loads are right at any alignment.
constexpr i64 least_aligned_input_bytes = 4096;
// With more arguments, the inputs share one class of alignment and the outputs another.
constexpr std::size_t max_separately_aligned = 4;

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

std::vector<TensorInfo> declared_arguments(const Variant& variant) {
  std::vector<TensorInfo> tensors;
  tensors.reserve(variant.arguments.size());
  for (const int number : variant.arguments) tensors.push_back(as_declared(variant.graph->tensors[number]));
  return tensors;
}

std::string routine_key(std::span<const TensorInfo> tensors) {
  CacheKey key;
  for (const TensorInfo& tensor : tensors) {
    key.add(tensor.alignment_bytes);
    for (const Axis& axis : tensor.layout) {
      key.add_size(axis.stride);
      key.add_size(axis.block_stride);
    }
  }
  return std::string(key.bytes());
}

std::shared_ptr<const Plan> KernelState::plan_for(const Instance& instance,
                                                  std::span<const View> arguments) const {
  KIRSCH_CHECK(arguments.size() == instance.tensors.size());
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
  const Variant& variant = *instance.variant;
  // Sizes that vary come with ever new addresses, so their code serves any alignment that it can.
  const bool varies = !variant.graph->symbols.empty();
  Plan plan;
  const std::vector<TensorInfo> declared = declared_arguments(variant);
  std::vector<TensorInfo> tensors = declared;
  std::vector<Symbol> symbols = variant.graph->symbols;
  Sizes values = instance.values;
  Detour for_layouts;
  Detour for_layouts_and_alignment;
  bool is_misaligned = false;
  bool has_strides = true;
  for (std::size_t n = 0; n < arguments.size(); ++n) {
    const View& view = arguments[n];
    const TensorInfo& tensor = instance.tensors[n];
    check_view(view, tensor);
    plan.byte_ranges.push_back(byte_range(view));
    if (tensor.role == Role::Output) check_output(view, tensor);
    const std::optional<Layout> layout = layout_of(view, tensor);
    if (!layout) {
      plan.staged.push_back({n, dense_strides_like(view)});
      continue;
    }
    const bool lacks_alignment =
        alignments[n] < tensor.alignment_bytes && (!varies || tensor.role == Role::Output);
    if (*layout != tensor.layout) {
      for_layouts.add(n, view, tensor);
      TensorInfo given = tensor;
      given.layout = *layout;
      has_strides &= take_strides(given, tensors[n], symbols, values);
    }
    if (*layout != tensor.layout || (lacks_alignment && tensor.role == Role::Output)) {
      for_layouts_and_alignment.add(n, view, tensor);
    }
    is_misaligned = is_misaligned || lacks_alignment;
    if (lacks_alignment) tensors[n].alignment_bytes = alignments[n];
  }
  if (!plan.staged.empty()) return plan;

  const auto use_declared = [&] {
    std::shared_ptr<const Routine> routine = routine_for(variant, declared, variant.graph->symbols);
    const Detour& detour = routine->needs_aligned_outputs() ? for_layouts_and_alignment : for_layouts;
    plan.staged = detour.staged;
    plan.sizes = routine->at(instance.values);
    if (plan.staged.empty()) plan.routine = std::move(routine);
    return detour.is_possible;
  };
  // Other code would take long to compile for a network, and would not be the schedule that was chosen.
  const bool has_large_constants =
      constants_.bytes() >= std::max(least_large_constant_bytes, for_layouts.bytes);
  const bool is_chosen = origin() == Variant::Origin::Chosen;
  if (has_large_constants || !has_strides || (for_layouts.staged.empty() && (is_chosen || !is_misaligned))) {
    if (use_declared()) return plan;
    if (!has_strides)
      refuse(
          "these strides cannot be taken for sizes that are given at run time; pass the arrays as they are "
          "declared");
  }
  try {
    plan.routine = routine_for(variant, tensors, symbols);
    plan.sizes = plan.routine->at(values);
    plan.staged.clear();
  } catch (const Error&) {
    // A step may be illegal for these strides alone.
    if (!recipe_.is_by_hand() || !use_declared()) throw;
  }
  return plan;
}

std::shared_ptr<const Routine> KernelState::routine_for(const Variant& variant,
                                                        std::span<const TensorInfo> tensors,
                                                        const std::vector<Symbol>& symbols) const {
  const std::string key = routine_key(tensors);
  if (declared_ && &variant == declared_->variant.get() && key == routine_key(declared_arguments(variant)))
    return declared_routine_;
  if (auto routine = variant.routines.find(key)) return routine;
  Graph graph = *variant.graph;
  for (std::size_t n = 0; n < tensors.size(); ++n) graph.tensors[variant.arguments[n]] = as_real(tensors[n]);
  graph.symbols = symbols;
  if (variant.origin == Variant::Origin::Searched) constants_.describe_packed_in(graph);
  return variant.routines.insert(key, compile_routine(variant.graph, std::move(graph), variant.threads));
}

}  // namespace kirsch::core

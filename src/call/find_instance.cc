// From the shapes of a call's inputs to an Instance, and the Variant that serves it.
#include <algorithm>

#include "base/interrupts.h"
#include "call/kernel_state.h"
#include "call/scalar_arithmetic.h"

namespace kirsch::core {
namespace {

SizeChoice exact_sizes(std::span<const ProgramSize> sizes) {
  return choose_sizes(sizes, [](std::size_t /*number*/) { return std::nullopt; });
}

// The dynamic sizes, as the declared Graph has them.
SizeChoice dynamic_sizes(std::span<const ProgramSize> sizes, std::span<const ProgramSize> declared) {
  return choose_sizes(sizes, [&](std::size_t n) {
    return sizes[n].is_dynamic ? std::optional(Symbol{.typical = declared[n].value.value_or(0)})
                               : std::nullopt;
  });
}

int flags_of(std::span<const bool> weak, std::size_t n) { return n < weak.size() && weak[n] ? 1 : 0; }

}  // namespace

std::shared_ptr<const Instance> KernelState::instance_for(std::span<const View> inputs,
                                                          std::span<const bool> weak) const {
  const int threads = recipe_.threads();
  CacheKey key;
  key.add(static_cast<i64>(id_));
  key.add(threads);
  for (std::size_t n = 0; n < inputs.size(); ++n) key.add_shape(inputs[n], flags_of(weak, n));
  std::shared_ptr<const Instance> instance = caches_->instances.find(key.bytes());
  if (!instance) {
    instance = make_instance({inputs, weak, threads});
    const std::size_t weight = instance->tensors.size();
    instance = caches_->instances.insert(key.bytes(), std::move(instance), weight);
  }
  if (instance == declared_ && !was_called_as_declared_.load(std::memory_order_relaxed))
    was_called_as_declared_ = true;
  return instance;
}

std::shared_ptr<const Instance> KernelState::make_instance(Request request) const {
  const PollScope polling(recipe_.options.poll);
  const std::span<const View> inputs = request.inputs;
  if (declared_ && inputs.size() != inputs_.size())
    refuse("the kernel takes {} inputs, but {} are given", inputs_.size(), inputs.size());
  const auto is_as_declared = [&](const View& view, const TensorInfo& tensor) {
    return view.type() == tensor.type && logical_shape(view, tensor) == fixed_sizes(tensor.shape);
  };
  const bool has_declared_threads = declared_ && request.threads == declared_->variant->threads;
  if (has_declared_threads &&
      std::ranges::equal(inputs, std::span(declared_->tensors).first(inputs.size()), is_as_declared))
    return declared_;

  request.family.add(static_cast<i64>(id_));
  request.family.add(request.threads);
  for (std::size_t n = 0; n < inputs.size(); ++n) {
    // A `.kir` program's own ranks and types are the only ones that it takes.
    if (!recipe_.source->kir)
      request.family.add((std::ssize(inputs[n].shape()) << 16) | (flags_of(request.weak, n) << 8) |
                         static_cast<int>(inputs[n].type()));
  }
  const std::vector<ProgramSize> sizes =
      sizes_for(*recipe_.source, declared_ ? declared_->variant->graph.get() : nullptr, inputs);
  const auto checked = [&](std::shared_ptr<const Instance> instance) {
    for (std::size_t n = 0; declared_ && n < inputs.size(); ++n) check_view(inputs[n], instance->tensors[n]);
    return instance;
  };
  const SizeChoice exact = exact_sizes(sizes);
  if (origin() == Variant::Origin::Searched && !constants_.is_handed_over() && has_tuned_schedules(recipe_) &&
      is_tuned(recipe_, graph_at(request, exact.settings), request.threads))
    return checked(instance_at(request, exact, Variant::Origin::Chosen));

  std::shared_ptr<const Instance> instance;
  try {
    if (has_declared_threads && is_served_as_declared(sizes)) {
      instance =
          std::make_shared<const Instance>(declared_->variant, dynamic_sizes(sizes, declared_sizes_).values);
    } else if (const SizeChoice choice = choose_classes(request, sizes); !choice.values.empty()) {
      instance = instance_at(request, choice, origin());
    }
  } catch (const Error&) {
    // The exact sizes say what is wrong in numbers, or can do what run-time ones cannot.
    instance = nullptr;
  }
  return checked(instance ? instance : instance_at(request, exact, origin()));
}

bool KernelState::is_served_as_declared(std::span<const ProgramSize> sizes) const {
  return !declared_->values.empty() &&
         std::ranges::equal(sizes, declared_sizes_,
                            [&](const ProgramSize& size, const ProgramSize& declared) {
                              if (!size.is_dynamic) return size.value == declared.value;
                              return origin() == Variant::Origin::Chosen || size.value == 0 ||
                                     class_of(size.value.value_or(0)) == class_of(declared.value.value_or(0));
                            });
}

SizeChoice KernelState::choose_classes(const Request& request, std::span<const ProgramSize> sizes) const {
  if (origin() == Variant::Origin::Chosen) return dynamic_sizes(sizes, declared_sizes_);
  std::shared_ptr<const SizeHistory> history = histories_.find(request.family.bytes());
  if (!history) {
    const bool follows_declared = was_called_as_declared_ && sizes.size() == declared_sizes_.size() &&
                                  request.threads == declared_->variant->threads;
    history =
        histories_.insert(request.family.bytes(),
                          std::make_shared<const SizeHistory>(follows_declared ? declared_sizes_ : sizes));
  }
  return history->choose(sizes);
}

Graph KernelState::graph_at(const Request& request, const SizeSettings& settings) const {
  Graph graph = graph_for(*recipe_.source, declared_ ? declared_->variant->graph.get() : nullptr,
                          request.inputs, request.weak, settings);
  constants_.describe_in(graph);
  return graph;
}

std::shared_ptr<const Instance> KernelState::instance_at(const Request& request, const SizeChoice& choice,
                                                         Variant::Origin origin) const {
  CacheKey key = request.family;
  key.add(static_cast<i64>(origin));
  for (const std::optional<Size>& setting : choice.settings) {
    key.add(setting ? 1 : 0);
    key.add_size(setting.value_or(0));
  }
  std::shared_ptr<const Variant> variant = caches_->variants.find(key.bytes());
  if (!variant) {
    Graph graph = graph_at(request, choice.settings);
    Formula scalar_arithmetic = take_scalar_arithmetic(graph, request.weak);
    // NumPy's arrays start on a line only by chance, and a class has one schedule for them all.
    for (TensorInfo& tensor : graph.tensors) {
      if (tensor.role == Role::Input && !choice.values.empty() && origin == Variant::Origin::Searched)
        tensor.alignment_bytes = std::min(tensor.alignment_bytes, bytes_of(tensor.type));
    }
    variant = caches_->variants.insert(
        key.bytes(), std::make_shared<const Variant>(std::make_shared<const Graph>(graph), request.threads,
                                                     origin, std::move(scalar_arithmetic)));
  }
  return std::make_shared<const Instance>(std::move(variant), choice.values);
}

}  // namespace kirsch::core

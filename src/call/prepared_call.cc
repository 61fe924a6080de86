#include "call/prepared_call.h"

#include "arrays/overlap.h"
#include "arrays/views.h"
#include "call/in_place.h"

namespace kirsch::core {
namespace {

bool is_same_memory(const View& a, const View& b) {
  if (a.data() != b.data() || bytes_of(a.type()) != bytes_of(b.type()) ||
      !std::ranges::equal(a.shape(), b.shape())) {
    return false;
  }
  for (std::size_t d = 0; d < a.shape().size(); ++d) {
    if (a.shape()[d] > 1 && a.byte_strides()[d] != b.byte_strides()[d]) return false;
  }
  return true;
}

// An output that cannot be written where it is, since it overlaps another argument. Refuses what is wrong
// with the arguments' addresses.
std::optional<std::size_t> find_conflict(const Instance& instance, const Plan& plan,
                                         std::span<const View> arguments) {
  const auto address = [&](std::size_t n, i64 offset) {
    return reinterpret_cast<u64>(arguments[n].data()) + offset;
  };
  std::optional<std::size_t> conflict;
  for (std::size_t n = 0; n < arguments.size(); ++n) {
    const OffsetRange range = plan.byte_ranges[n];
    if (range.end > 0 && arguments[n].data() == nullptr)
      refuse("'{}' is a null pointer", instance.tensors[n].name);
    if (n < instance.input_count) continue;
    for (std::size_t other = 0; other < n; ++other) {
      if (address(other, plan.byte_ranges[other].end) <= address(n, range.begin) ||
          address(n, range.end) <= address(other, plan.byte_ranges[other].begin)) {
        continue;
      }
      const bool is_input = other < instance.input_count;
      if (is_input && plan.routine && is_same_memory(arguments[other], arguments[n]) &&
          can_run_in_place(plan.routine->schedule(), instance.variant->arguments[other],
                           instance.variant->arguments[n])) {
        continue;
      }
      const Overlap overlap = overlap_between(arguments[other], arguments[n]);
      if (overlap == Overlap::Yes && !is_input) {
        refuse("outputs '{}' and '{}' overlap", instance.tensors[other].name, instance.tensors[n].name);
      }
      if (overlap != Overlap::No && !conflict) conflict = n;
    }
  }
  return conflict;
}

}  // namespace

PreparedCall::PreparedCall(const KernelState& kernel, const Instance& instance,
                           std::span<const View> arguments, const CallOptions& options)
    : runner_(options.pool) {
  std::vector<View> views(arguments.begin(), arguments.end());
  RunSizes sizes;
  while (!routine_) {
    const std::shared_ptr<const Plan> plan = kernel.plan_for(instance, views);
    const std::optional<std::size_t> conflict = find_conflict(instance, *plan, views);
    for (const Staging& staging : plan->staged) {
      stage(views[staging.argument], staging.byte_strides, instance.tensors[staging.argument]);
    }
    if (!plan->routine) continue;
    if (conflict) {
      stage(views[*conflict], dense_strides_like(views[*conflict]), instance.tensors[*conflict]);
    } else {
      routine_ = plan->routine;
      sizes = plan->sizes;
    }
  }
  parameters_.resize(routine_->parameter_count());
  routine_->fill_parameters(
      parameters_.data(), [&](std::size_t n) { return views[n].data(); },
      find_scratch(sizes.scratch_bytes, options, scratch_), sizes);
}

std::pair<Executable::DirectEntry, const void*> PreparedCall::shortest_call() const {
  if (copies_.empty() && routine_->direct_entry() != nullptr)
    return {routine_->direct_entry(), parameters_.data()};
  return {[](const void* self) { static_cast<const PreparedCall*>(self)->run(); }, this};
}

void PreparedCall::stage(View& view, const Sizes& byte_strides, const TensorInfo& tensor) {
  const bool makes_blocks = byte_strides.size() > view.shape().size();
  const Sizes shape = makes_blocks ? to_sizes(describe_tensor(tensor).shape) : to_sizes(view.shape());
  const auto inner_at = [&](void* first) {
    return View(first, view.type(), to_numbers(shape), to_numbers(byte_strides));
  };
  const OffsetRange range = byte_range(inner_at(nullptr));
  const i64 lead = round_up(-range.begin, 64);
  Scratch buffer(checked_add(lead, range.end));
  const View inner = inner_at(buffer.data() + lead);
  const bool is_output = tensor.role == Role::Output;
  // The padding in an output's last block is copied back with it, so it must be as it was.
  const bool is_in_blocks = view.shape().size() > tensor.shape.size();
  if (makes_blocks) {
    for (const auto& [plain, stored] : matching_parts(view, inner, tensor))
      copies_.push_back({plain, stored, std::exchange(buffer, {}), !is_output, is_output});
  } else {
    copies_.push_back({view, inner, std::move(buffer), !is_output || is_in_blocks, is_output});
  }
  view = inner;
}

void PreparedCall::run_staged() const {
  for (const Copy& copy : copies_) {
    if (copy.is_filled) copy_elements(copy.outer, copy.inner);
  }
  routine_->run(parameters_.data(), runner_);
  for (auto copy = copies_.rbegin(); copy != copies_.rend(); ++copy) {
    if (copy->is_emptied) copy_elements(copy->inner, copy->outer);
  }
}

void call_kernel(const KernelState& kernel, const Instance& instance, std::span<const View> arguments,
                 const CallOptions& options) {
  const std::shared_ptr<const Plan> plan = kernel.plan_for(instance, arguments);
  if (plan->routine && !find_conflict(instance, *plan, arguments)) {
    plan->routine->call([&](std::size_t n) { return arguments[n].data(); }, plan->sizes, options);
  } else {
    PreparedCall(kernel, instance, arguments, options).run();
  }
}

}  // namespace kirsch::core

#include "code/routine.h"

#include <malloc.h>

#include "arrays/views.h"
#include "code/code_cache.h"
#include "ir/fingerprint.h"
#include "lower/lower.h"
#include "runtime/thread_pool.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

constexpr i64 least_trimmed_packed_bytes = i64{8} << 20;

// Stands for code that this processor cannot run.
class ForeignCode final : public Executable {
 public:
  explicit ForeignCode(Isa isa) : isa_(isa) {}
  std::optional<FailedCheck> call(std::span<const u64> /*parameters*/,
                                  TaskRunner& /*runner*/) const override {
    refuse("this processor cannot run a kernel for {}; emit it as C, or compile it for the target \"host\"",
           name_of(isa_));
  }

 private:
  Isa isa_;
};

bool has_streaming_store(const ir::Block& block) {
  return std::ranges::any_of(block, [](const ir::Statement& statement) {
    if (const auto* loop = std::get_if<ir::Loop>(&statement.node)) return has_streaming_store(loop->body);
    if (const auto* choice = std::get_if<ir::If>(&statement.node)) {
      return has_streaming_store(choice->then) || has_streaming_store(choice->otherwise);
    }
    const auto* store = std::get_if<ir::Store>(&statement.node);
    return store != nullptr && store->is_streaming;
  });
}

}  // namespace

Routine::Routine(Schedule schedule, const ConstantSource& constants, const Routine* sibling)
    : schedule_(std::move(schedule)), arguments_(arguments_of(*schedule_.graph)), own_pool_(&thread_pool()) {
  Lowered lowered = lower(schedule_);
  const std::size_t packed_slot = lowered.tensors.size();
  scratch_slot_ = packed_slot + 1;
  scratch_bytes_ = lowered.scratch_bytes;
  parameter_count_ = scratch_slot_ + 1;
  for (const i64 amount : lowered.work_amounts) fixed_parameters_.emplace_back(parameter_count_++, amount);
  for (const int tensor : arguments_) {
    argument_slots_.push_back(std::ranges::lower_bound(lowered.tensors, tensor) - lowered.tensors.begin());
  }
  needs_aligned_outputs_ = std::ranges::any_of(lowered.main.functions, [](const ir::Function& function) {
    return has_streaming_store(function.body);
  });

  const Isa isa = running_isa(*schedule_.target);
  if (!can_run(isa)) {
    code_ = std::make_shared<ForeignCode>(isa);
    return;
  }
  code_ = compile_module(lowered.main, isa);
  direct_entry_ = code_->direct_entry();

  if (!lowered.pack.functions.empty()) {
    packing_ = fmt::format("{} {}", lowered.packed_bytes, shape_text(lowered.work_amounts)) +
               ir::fingerprint(lowered.pack);
    if (sibling != nullptr && sibling->packing_ == packing_) packed_ = sibling->packed_;
  }
  const bool must_pack = !packing_.empty() && !packed_;
  if (must_pack) packed_ = std::make_shared<const AlignedBuffer>(lowered.packed_bytes);
  fixed_parameters_.emplace_back(packed_slot, packed_ ? reinterpret_cast<u64>(packed_->data()) : 0);

  std::vector<Memory> being_packed;
  std::size_t constant = 0;
  for (std::size_t slot = 0; slot < packed_slot; ++slot) {
    if (schedule_.graph->tensors[lowered.tensors[slot]].role != Role::Constant) continue;
    const void* first = nullptr;
    if (lowered.is_touched[slot]) {
      first = constants_.emplace_back(constants(constant, Need::Calls)).get();
    } else if (must_pack) {
      first = being_packed.emplace_back(constants(constant, Need::Packing)).get();
    }
    fixed_parameters_.emplace_back(slot, reinterpret_cast<u64>(first));
    ++constant;
  }
  if (!must_pack) return;
  std::vector<u64> parameters(parameter_count_);
  for (const auto& [slot, value] : fixed_parameters_) parameters[slot] = value;
  const std::shared_ptr<const Executable> pack = compile_module(lowered.pack, isa);
  // Packing holds the constants twice. A network's IR takes megabytes more, which the heap would keep.
  if (lowered.packed_bytes >= least_trimmed_packed_bytes) {
    lowered = {};
    malloc_trim(0);
  }
  if (const std::optional<FailedCheck> check = pack->call(parameters, *own_pool_)) fail(*check);
}

void Routine::fail(const FailedCheck& check) const { refuse("{}", check.message(schedule_.graph->checks)); }

void Routine::call_borrowing(const std::function<const void*(std::size_t)>& address,
                             const CallOptions& options) const {
  Scratch scratch;
  u64 on_stack[stack_parameters];
  const Scratch many(parameter_count_ > stack_parameters ? parameter_count_ * sizeof(u64) : 0);
  u64* const parameters = many.data() != nullptr ? reinterpret_cast<u64*>(many.data()) : on_stack;
  fill_parameters(parameters, address, find_scratch(scratch_bytes_, options, scratch));
  PoolRunner runner(options.pool);
  run(parameters, runner);
}

void PoolRunner::run(int count, Task task, void* context) {
  if (pool_ != nullptr) {
    pool_->run(count, task, context);
  } else {
    thread_pool().run(count, task, context);
  }
}

std::byte* find_scratch(std::size_t bytes, const CallOptions& options, Scratch& borrowed) {
  if (!options.scratch.empty() && reinterpret_cast<u64>(options.scratch.data()) % 64 != 0) {
    refuse("the scratch buffer must be aligned to 64 bytes");
  }
  if (options.scratch.size() >= bytes) return options.scratch.data();
  borrowed = Scratch(bytes);
  return borrowed.data();
}

}  // namespace kirsch::core

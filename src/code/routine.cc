#include "code/routine.h"

#include <map>

#include <cstring>
#include "arrays/views.h"
#include "base/interrupts.h"
#include "code/code_cache.h"
#include "ir/dots_in.h"
#include "ir/fingerprint.h"
#include "lower/lower.h"
#include "runtime/lru.h"
#include "runtime/thread_pool.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

// Stands for code that this processor cannot run.
class ForeignCode final : public Executable {
 public:
  explicit ForeignCode(std::string needs) : needs_(std::move(needs)) {}
  std::optional<FailedCheck> call(std::span<const u64> /*parameters*/,
                                  TaskRunner& /*runner*/) const override {
    refuse("this processor cannot run a kernel for {}; emit it as C, or compile it for the target \"host\"",
           needs_);
  }

 private:
  std::string needs_;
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

// Has a part's derived constants read from another routine's copy of them, which starts at `first`.
void point_at(std::span<const DerivedPlace> places, const void* first, std::byte* packed) {
  for (const DerivedPlace& place : places) {
    const u64 distance = reinterpret_cast<u64>(first) + (place.offset_bytes - places[0].offset_bytes) -
                         reinterpret_cast<u64>(packed + place.slot_bytes);
    std::memcpy(packed + place.slot_bytes, &distance, sizeof distance);
  }
}

}  // namespace

Routine::Routine(Schedule schedule, const ConstantSource& constants, const Routine* sibling)
    : schedule_(std::move(schedule)),
      checks_(schedule_.graph->checks),
      arguments_(arguments_of(*schedule_.graph)),
      own_pool_(&thread_pool()) {
  Lowered lowered = lower(schedule_);
  const std::size_t packed_slot = lowered.tensors.size();
  scratch_slot_ = packed_slot + 1;
  scratch_bytes_ = lowered.scratch_bytes;
  parameter_count_ = scratch_slot_ + 1 + schedule_.graph->symbols.size();
  for (const int tensor : arguments_) {
    argument_slots_.push_back(std::ranges::lower_bound(lowered.tensors, tensor) - lowered.tensors.begin());
  }
  needs_aligned_outputs_ = std::ranges::any_of(lowered.main.functions, [](const ir::Function& function) {
    return has_streaming_store(function.body);
  });

  const Isa isa = running_isa(*schedule_.target);
  const std::vector<Dot> dots = ir::dots_in(lowered.main);
  const auto lacked = std::ranges::find_if(dots, [&](Dot dot) { return !can_run(dot, isa); });
  if (!can_run(isa) || lacked != dots.end()) {
    code_ = std::make_shared<ForeignCode>(can_run(isa)
                                              ? fmt::format("{} with {}", name_of(isa), info_of(*lacked).name)
                                              : std::string(name_of(isa)));
    return;
  }
  code_ = compile_module(lowered.main, isa);
  direct_entry_ = code_->direct_entry();

  std::size_t constant = 0;
  for (std::size_t slot = 0; slot < packed_slot; ++slot) {
    const TensorInfo& tensor = schedule_.graph->tensors[lowered.tensors[slot]];
    if (tensor.role != Role::Constant) continue;
    const void* first = lowered.is_touched[slot]
                            ? constants_.emplace_back(constants.for_calls(constant, tensor)).get()
                            : nullptr;
    fixed_parameters_.emplace_back(slot, reinterpret_cast<u64>(first));
    ++constant;
  }
  if (!lowered.pack.functions.empty()) {
    packing_ = std::to_string(lowered.packed_bytes) + ir::fingerprint(lowered.pack);
    if (sibling != nullptr && sibling->packing_ == packing_)
      std::tie(packed_, derived_) = std::tie(sibling->packed_, sibling->derived_);
    if (!packed_) pack(std::move(lowered), constants, isa);
  }
  fixed_parameters_.emplace_back(packed_slot, packed_ ? reinterpret_cast<u64>(packed_->data()) : 0);
}

void Routine::pack(Lowered lowered, const ConstantSource& constants, Isa isa) {
  const std::vector<TensorInfo>& tensors = schedule_.graph->tensors;
  struct Constant {
    std::size_t number = 0;
    std::size_t slot = 0;
    const PackPart* last_reader = nullptr;
  };
  std::map<int, Constant> known;
  for (std::size_t slot = 0; slot < lowered.tensors.size(); ++slot) {
    if (tensors[lowered.tensors[slot]].role == Role::Constant)
      known.emplace(lowered.tensors[slot], Constant{known.size(), slot});
  }
  for (const PackPart& part : lowered.pack_parts) {
    for (const Binding& binding : part.constants) {
      if (binding.source != Binding::no_source) known.at(binding.source).last_reader = &part;
    }
  }

  const std::shared_ptr<const Executable> code = compile_module(lowered.pack, isa);
  packed_ = std::make_shared<const AlignedBuffer>(lowered.packed_bytes);
  std::vector<u64> parameters(lowered.tensors.size());
  parameters.insert(parameters.end(), {reinterpret_cast<u64>(packed_->data()), 0});
  std::map<int, Memory> borrowed;
  for (const PackPart& part : lowered.pack_parts) {
    note_progress();
    std::vector<std::size_t> sources;
    for (const Binding& binding : part.constants) {
      if (binding.source != Binding::no_source && !part.recipe.empty())
        sources.push_back(known.at(binding.source).number);
    }
    const Memory shared = sources.empty() ? nullptr : constants.find_derived(sources, part.recipe);
    for (const auto& [tensor, offset] : part.constants) {
      if (shared || tensor == Binding::no_source || borrowed.contains(tensor)) continue;
      const Constant& constant = known.at(tensor);
      parameters[constant.slot] = reinterpret_cast<u64>(
          (borrowed[tensor] = constants.for_packing(constant.number, tensors[tensor])).get());
    }
    if (shared) {
      point_at(part.derivation.outputs, derived_.emplace_back(shared).get(), packed_->data());
    } else if (const std::optional<FailedCheck> check = code->call(parameters, *own_pool_)) {
      fail(*check);
    } else if (!sources.empty()) {
      constants.note_derived(sources, part.recipe,
                             Memory(packed_, packed_->data() + part.derivation.outputs[0].offset_bytes));
    }
    ++parameters.back();
    for (const PackedForm& form : part.forms)
      constants.note_packed(known.at(form.tensor).number, form.layout,
                            Memory(packed_, packed_->data() + form.offset_bytes));
    std::erase_if(borrowed, [&](const auto& entry) {
      const Constant& constant = known.at(entry.first);
      if (constant.last_reader == &part && !lowered.is_touched[constant.slot])
        constants.note_unneeded(constant.number);
      return constant.last_reader == &part;
    });
  }
}

const Schedule& Routine::schedule() const {
  if (!remake_schedule_) return schedule_;
  if (const std::scoped_lock lock(cache_mutex()); schedule_.root) return schedule_;
  Schedule remade = remake_schedule_();
  const std::scoped_lock lock(cache_mutex());
  if (!schedule_.root) schedule_ = std::move(remade);
  return schedule_;
}

void Routine::forget_schedule(std::function<Schedule()> remake) {
  remake_schedule_ = [remake = std::move(remake), hash = schedule_.root->hash] {
    Schedule schedule = remake();
    KIRSCH_CHECK(schedule.root->hash == hash);
    return schedule;
  };
  schedule_ = {};
}

RunSizes Routine::at(const Sizes& values) const {
  return {values, static_cast<std::size_t>(evaluate(scratch_bytes_, values))};
}

void Routine::fail(const FailedCheck& check) const { refuse("{}", check.message(checks_)); }

void Routine::call_borrowing(const std::function<const void*(std::size_t)>& address, const RunSizes& sizes,
                             const CallOptions& options) const {
  Scratch scratch;
  u64 on_stack[stack_parameters];
  const Scratch many(parameter_count_ > stack_parameters ? parameter_count_ * sizeof(u64) : 0);
  u64* const parameters = many.data() != nullptr ? reinterpret_cast<u64*>(many.data()) : on_stack;
  fill_parameters(parameters, address, find_scratch(sizes.scratch_bytes, options, scratch), sizes);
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

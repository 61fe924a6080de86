#pragma once

#include <functional>
#include <kirsch/kernel.hpp>

#include "arrays/constant_set.h"
#include "impl/schedule.h"
#include "runtime/executable.h"
#include "runtime/scratch.h"

namespace kirsch::core {

struct Lowered;

// The values of a Graph's constants, each by its number among them, in the layout that the Graph gives it.
class ConstantSource {
 public:
  virtual ~ConstantSource() = default;
  // The first element, to be read while packing, or in every call.
  [[nodiscard]] virtual Memory for_packing(std::size_t number, const TensorInfo& tensor) const = 0;
  [[nodiscard]] virtual Memory for_calls(std::size_t number, const TensorInfo& tensor) const = 0;
  // It now lies whole in `packed`.
  virtual void note_packed(std::size_t /*number*/, const Layout& /*layout*/, const Memory& /*packed*/) const {
  }
  // What `recipe` gives from these constants, if other code has computed that; and that this code has.
  [[nodiscard]] virtual Memory find_derived(std::span<const std::size_t> /*sources*/,
                                            const std::string& /*recipe*/) const {
    return nullptr;
  }
  virtual void note_derived(std::span<const std::size_t> /*sources*/, const std::string& /*recipe*/,
                            const Memory& /*memory*/) const {}
  // Nothing more of it is packed, and no call reads it.
  virtual void note_unneeded(std::size_t /*number*/) const {}
};

// The values of a routine's symbols, and the scratch that it needs at those.
struct RunSizes {
  Sizes values;
  std::size_t scratch_bytes = 0;
};

// One complete schedule, as code and packed constants.
class Routine {
 public:
  // If `sibling` packed the same constants in the same way, the two share the result.
  Routine(Schedule schedule, const ConstantSource& constants, const Routine* sibling = nullptr);

  [[nodiscard]] const Schedule& schedule() const;
  // A network's schedule takes megabytes that no call needs. `remake` gives it again, if it is ever asked
  // for.
  void forget_schedule(std::function<Schedule()> remake);
  // The values must meet the Graph's requirements. Refuses those at which the scratch overflows.
  [[nodiscard]] RunSizes at(const Sizes& values) const;
  [[nodiscard]] bool needs_aligned_outputs() const { return needs_aligned_outputs_; }
  // The Graph's tensor for each argument: the inputs, then the outputs.
  [[nodiscard]] const std::vector<int>& arguments() const { return arguments_; }

  [[nodiscard]] std::size_t parameter_count() const { return parameter_count_; }
  // `address(n)` gives argument n's first element.
  template <class Address>
  void fill_parameters(u64* parameters, const Address& address, const void* scratch,
                       const RunSizes& sizes) const {
    for (const auto& [slot, value] : fixed_parameters_) parameters[slot] = value;
    for (std::size_t n = 0; n < argument_slots_.size(); ++n) {
      parameters[argument_slots_[n]] = reinterpret_cast<u64>(address(n));
    }
    parameters[scratch_slot_] = reinterpret_cast<u64>(scratch);
    for (std::size_t n = 0; n < sizes.values.size(); ++n) parameters[scratch_slot_ + 1 + n] = sizes.values[n];
  }

  void run(const u64* parameters, TaskRunner& runner) const {
    if (direct_entry_ != nullptr) return direct_entry_(parameters);
    if (const std::optional<FailedCheck> check = code_->call({parameters, parameter_count_}, runner))
      fail(*check);
  }
  // If it is not null, calling it is all that `run` does.
  [[nodiscard]] Executable::DirectEntry direct_entry() const { return direct_entry_; }

  template <class Address>
  void call(Address address, const RunSizes& sizes, const CallOptions& options) const {
    if (parameter_count_ > stack_parameters || options.scratch.size() < sizes.scratch_bytes ||
        options.pool != nullptr || reinterpret_cast<u64>(options.scratch.data()) % 64 != 0) {
      call_borrowing(address, sizes, options);
      return;
    }
    u64 parameters[stack_parameters];
    fill_parameters(parameters, address, options.scratch.data(), sizes);
    run(parameters, *own_pool_);
  }

 private:
  static constexpr std::size_t stack_parameters = 1024;

  [[noreturn]] void fail(const FailedCheck& check) const;
  void call_borrowing(const std::function<const void*(std::size_t)>& address, const RunSizes& sizes,
                      const CallOptions& options) const;
  void pack(Lowered lowered, const ConstantSource& constants, Isa isa);

  mutable Schedule schedule_;  // If it is forgotten, it is set again once, under the cache mutex.
  std::function<Schedule()> remake_schedule_;
  std::vector<std::string> checks_;
  std::shared_ptr<const Executable> code_;
  Executable::DirectEntry direct_entry_ = nullptr;
  std::vector<int> arguments_;
  std::size_t parameter_count_ = 0;
  // By slot: the constants and the packed buffer.
  std::vector<std::pair<std::size_t, u64>> fixed_parameters_;
  std::vector<std::size_t> argument_slots_;
  std::size_t scratch_slot_ = 0;
  Size scratch_bytes_ = 0;
  bool needs_aligned_outputs_ = false;
  TaskRunner* own_pool_;
  std::vector<Memory> constants_;
  std::shared_ptr<const AlignedBuffer> packed_;
  std::vector<Memory> derived_;  // The derived constants that `packed_` points to in other routines' buffers.
  std::string packing_;          // Equal for equal contents of `packed_`.
};

// Runs tasks on the caller's pool, or on Kirsch's if there is none.
class PoolRunner final : public TaskRunner {
 public:
  explicit PoolRunner(kirsch::ThreadPool* pool) : pool_(pool) {}
  void run(int count, Task task, void* context) override;

 private:
  kirsch::ThreadPool* pool_;
};

// The caller's scratch if there is enough of it, or `borrowed`. Refuses scratch that is not aligned.
std::byte* find_scratch(std::size_t bytes, const CallOptions& options, Scratch& borrowed);

}  // namespace kirsch::core

#pragma once

#include <functional>
#include <kirsch/kernel.hpp>

#include "arrays/constant_set.h"
#include "impl/schedule.h"
#include "runtime/executable.h"
#include "runtime/scratch.h"

namespace kirsch::core {

// How long a routine reads a constant: while it packs, or in every call.
enum class Need : std::uint8_t { Packing, Calls };
// Gives the first element of the Graph's constant number `n`, counted among its constants.
using ConstantSource = std::function<Memory(std::size_t n, Need need)>;

// One complete schedule, as code and packed constants.
class Routine {
 public:
  // If `sibling` packed the same constants in the same way, the two share the result.
  Routine(Schedule schedule, const ConstantSource& constants, const Routine* sibling = nullptr);

  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] std::size_t scratch_bytes() const { return scratch_bytes_; }
  [[nodiscard]] bool needs_aligned_outputs() const { return needs_aligned_outputs_; }
  // The Graph's tensor for each argument: the inputs, then the outputs.
  [[nodiscard]] const std::vector<int>& arguments() const { return arguments_; }

  [[nodiscard]] std::size_t parameter_count() const { return parameter_count_; }
  // `address(n)` gives argument n's first element.
  template <class Address>
  void fill_parameters(u64* parameters, const Address& address, const void* scratch) const {
    for (const auto& [slot, value] : fixed_parameters_) parameters[slot] = value;
    for (std::size_t n = 0; n < argument_slots_.size(); ++n) {
      parameters[argument_slots_[n]] = reinterpret_cast<u64>(address(n));
    }
    parameters[scratch_slot_] = reinterpret_cast<u64>(scratch);
  }

  void run(const u64* parameters, TaskRunner& runner) const {
    if (direct_entry_ != nullptr) return direct_entry_(parameters);
    if (const std::optional<FailedCheck> check = code_->call({parameters, parameter_count_}, runner))
      fail(*check);
  }
  // If it is not null, calling it is all that `run` does.
  [[nodiscard]] Executable::DirectEntry direct_entry() const { return direct_entry_; }

  template <class Address>
  void call(Address address, const CallOptions& options) const {
    if (parameter_count_ > stack_parameters || options.scratch.size() < scratch_bytes_ ||
        options.pool != nullptr || reinterpret_cast<u64>(options.scratch.data()) % 64 != 0) {
      call_borrowing(address, options);
      return;
    }
    u64 parameters[stack_parameters];
    fill_parameters(parameters, address, options.scratch.data());
    run(parameters, *own_pool_);
  }

 private:
  static constexpr std::size_t stack_parameters = 1024;

  [[noreturn]] void fail(const FailedCheck& check) const;
  void call_borrowing(const std::function<const void*(std::size_t)>& address,
                      const CallOptions& options) const;

  Schedule schedule_;
  std::shared_ptr<const Executable> code_;
  Executable::DirectEntry direct_entry_ = nullptr;
  std::vector<int> arguments_;
  std::size_t parameter_count_ = 0;
  // By slot: the constants, the packed buffer and the work amounts.
  std::vector<std::pair<std::size_t, u64>> fixed_parameters_;
  std::vector<std::size_t> argument_slots_;
  std::size_t scratch_slot_ = 0;
  std::size_t scratch_bytes_ = 0;
  bool needs_aligned_outputs_ = false;
  TaskRunner* own_pool_;
  std::vector<Memory> constants_;
  std::shared_ptr<const AlignedBuffer> packed_;
  std::string packing_;  // Equal for equal contents of `packed_`.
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

#include <algorithm>

#include "emit/x86.h"
#include "emit/x86/abi.h"
#include "emit/x86/allocate.h"
#include "emit/x86/fold_inputs.h"
#include "emit/x86/join_loads.h"
#include "emit/x86/listing.h"
#include "emit/x86/select.h"
#include "ir/passes.h"
#include "runtime/code_pages.h"

namespace kirsch::core::x86 {
namespace {

std::vector<MachineFunction> translate(const ir::Module& module, Isa isa) {
  KIRSCH_CHECK((isa == Isa::Avx2 || isa == Isa::Avx512) && !module.functions.empty());
  std::vector<MachineFunction> functions;
  functions.reserve(module.functions.size());
  for (const ir::Function& function : ir::prepare(module).functions) {
    functions.push_back(allocate_registers(fold_inputs(join_loads(select_instructions(function, isa)))));
  }
  return functions;
}

// Whether it needs a CallState, parameters on the stack, or a stack that is aligned for its vectors.
bool needs_gate(const MachineFunction& function) {
  const auto is_on_stack = [](const Value& value) {
    return value.stack_parameter >= 0 || (value.bank == Bank::Vector && value.slot_offset >= 0);
  };
  const auto loads_state = [&](const Instruction& instruction) {
    return instruction.result.value == function.state;
  };
  return std::ranges::any_of(function.values, is_on_stack) || std::ranges::any_of(function.code, loads_state);
}

std::vector<std::uint8_t> data_then_code(const Image& image) {
  std::vector<std::uint8_t> bytes = image.data.image();
  bytes.insert(bytes.end(), image.code.begin(), image.code.end());
  return bytes;
}

class MachineCode final : public Executable {
 public:
  MachineCode(const std::vector<MachineFunction>& functions, std::size_t parameter_count)
      : parameter_count_(parameter_count), needs_gate_(needs_gate(functions.back())) {
    const Image image = encode(functions, Annotations::None);
    const std::vector<std::uint8_t> bytes = data_then_code(image);
    std::byte* const code = pages_.emplace(bytes).start() + (bytes.size() - image.code.size());
    entry_ = code + image.entry;
    gate_ = reinterpret_cast<Gate>(code + image.gate);
  }

  std::optional<FailedCheck> call(std::span<const u64> parameters, TaskRunner& runner) const override {
    KIRSCH_CHECK(parameters.size() == parameter_count_);
    CallState state{.runner = &runner, .gate = gate_};
    Arguments arguments;
    arguments.state = &state;
    // A loop of any other length would become a call to memmove, which costs as much as a small kernel.
    for (std::size_t i = 0; i < arguments.parameters.size(); ++i) {
      arguments.parameters[i] = i < parameters.size() ? parameters[i] : 0;
    }
    const std::span<const u64> rest =
        parameters.subspan(std::min(parameters.size(), arguments.parameters.size()));
    gate_(&arguments, rest.data(), rest.size(), entry_);
    const i64 check = state.failed_check.load(std::memory_order_relaxed);
    return check < 0 ? state.with_culprit.get() : FailedCheck{static_cast<int>(check)};
  }

  [[nodiscard]] DirectEntry direct_entry() const override {
    return needs_gate_ ? nullptr : reinterpret_cast<DirectEntry>(entry_);
  }

 private:
  std::size_t parameter_count_;
  bool needs_gate_;
  std::optional<CodePages> pages_;
  void* entry_ = nullptr;
  Gate gate_ = nullptr;
};

}  // namespace
}  // namespace kirsch::core::x86

namespace kirsch::core {

std::unique_ptr<Executable> compile_x86(const ir::Module& module, Isa isa) {
  return std::make_unique<x86::MachineCode>(x86::translate(module, isa),
                                            module.functions.back().parameters.size());
}

#if KIRSCH_HAS_ZYDIS
std::vector<ListingLine> list_x86(const ir::Module& module, Isa isa) {
  const std::vector<x86::MachineFunction> functions = x86::translate(module, isa);
  return x86::disassemble(x86::encode(functions, x86::Annotations::ForListing), module);
}
#endif

}  // namespace kirsch::core

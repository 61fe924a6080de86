#include <algorithm>

#include "emit/x86.h"
#include "emit/x86/abi.h"
#include "emit/x86/allocate.h"
#include "emit/x86/fold_inputs.h"
#include "emit/x86/listing.h"
#include "emit/x86/select.h"
#include "ir/fold_increments.h"
#include "runtime/code_pages.h"

namespace kirsch::core::x86 {
namespace {

std::vector<MachineFunction> translate(const ir::Module& module, Isa isa) {
  KIRSCH_CHECK((isa == Isa::Avx2 || isa == Isa::Avx512) && !module.functions.empty());
  std::vector<MachineFunction> functions;
  functions.reserve(module.functions.size());
  for (const ir::Function& function : module.functions) {
    functions.push_back(
        allocate_registers(fold_inputs(select_instructions(ir::fold_increments(function), isa))));
  }
  return functions;
}

std::vector<std::uint8_t> data_then_code(const Image& image) {
  std::vector<std::uint8_t> bytes = image.data.image();
  bytes.insert(bytes.end(), image.code.begin(), image.code.end());
  return bytes;
}

class MachineCode final : public Executable {
 public:
  MachineCode(const Image& image, std::size_t parameter_count)
      : MachineCode(image, data_then_code(image), parameter_count) {}

  std::optional<int> call(std::span<const u64> parameters, TaskRunner& runner) const override {
    KIRSCH_CHECK(parameters.size() == parameter_count_);
    CallState state{.runner = &runner, .gate = gate_};
    Arguments arguments{{}, &state};
    const std::size_t in_structure = std::min(parameters.size(), arguments.parameters.size());
    std::copy_n(parameters.begin(), in_structure, arguments.parameters.begin());
    const std::span<const u64> rest = parameters.subspan(in_structure);
    gate_(&arguments, rest.data(), rest.size(), entry_);
    const i64 check = state.failed_check.load(std::memory_order_relaxed);
    return check < 0 ? std::nullopt : std::optional(static_cast<int>(check));
  }

 private:
  MachineCode(const Image& image, const std::vector<std::uint8_t>& bytes, std::size_t parameter_count)
      : pages_(bytes), parameter_count_(parameter_count) {
    std::byte* const code = pages_.start() + (bytes.size() - image.code.size());
    entry_ = code + image.entry;
    gate_ = reinterpret_cast<Gate>(code + image.gate);
  }

  CodePages pages_;
  std::size_t parameter_count_;
  const void* entry_ = nullptr;
  Gate gate_ = nullptr;
};

}  // namespace
}  // namespace kirsch::core::x86

namespace kirsch::core {

std::unique_ptr<Executable> compile_x86(const ir::Module& module, Isa isa) {
  const x86::Image image = x86::encode(x86::translate(module, isa), x86::Annotations::None);
  return std::make_unique<x86::MachineCode>(image, module.functions.back().parameters.size());
}

std::vector<ListingLine> list_x86(const ir::Module& module, Isa isa) {
  const std::vector<x86::MachineFunction> functions = x86::translate(module, isa);
  return x86::disassemble(x86::encode(functions, x86::Annotations::ForListing), module);
}

}  // namespace kirsch::core

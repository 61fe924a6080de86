#include "emit/x86/opcodes.h"

#include <array>

namespace kirsch::core::x86 {
namespace {

// For each form, the inputs that may be memory.
// clang-format off
enum Form : std::uint8_t {
  Unary = 1, UnaryImmediate = 1, Register = 0, RegisterImmediate = 0, Binary = 2, BinaryImmediate = 2,
  Commutative = 3, Load = 0, Store = 0, StoreImmediate = 0, ToMask = 2, Masks = 0,
};

constexpr auto opcode_traits = std::to_array<Traits>({
#define KIRSCH_X86_SPECIAL(name, memory, tied, broadcast) {memory, tied, broadcast},
#define KIRSCH_X86_INSTRUCTION(name, form, broadcast) {form, 0, broadcast},
  KIRSCH_X86_SPECIALS(KIRSCH_X86_SPECIAL)
  KIRSCH_X86_INSTRUCTIONS(KIRSCH_X86_INSTRUCTION)
#undef KIRSCH_X86_SPECIAL
#undef KIRSCH_X86_INSTRUCTION
});
// clang-format on

}  // namespace

Traits traits_of(Opcode opcode) { return opcode_traits[static_cast<std::size_t>(opcode)]; }

}  // namespace kirsch::core::x86

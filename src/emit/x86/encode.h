#pragma once

#include <string>

#include "emit/x86/data_section.h"
#include "emit/x86/machine.h"

namespace kirsch::core::x86 {

// A module's machine code, which runs at any address if its data section comes just before it. Offsets are
// from the start of the code.
struct Image {
  struct Label {
    int offset;
    std::string name;
  };
  // The code from this offset to the next note's is for one instruction, or is a prologue or an epilogue.
  struct Note {
    int offset;
    int function;
    const Instruction* instruction;  // Null for the latter two.
  };

  DataSection data;
  std::vector<std::uint8_t> code;
  int entry = 0;  // The last function.
  int gate = 0;   // A Gate. It comes last.
  std::vector<Label> labels;
  std::vector<Note> notes;
};

enum class Annotations : std::uint8_t { None, ForListing };

// The functions' registers must be allocated.
Image encode(const std::vector<MachineFunction>& functions, Annotations annotations);

}  // namespace kirsch::core::x86

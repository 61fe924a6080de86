#include "emit/x86/encode.h"

#include <deque>
#include <memory>
#include <utility>

#include "base/interrupts.h"
#include "emit/x86/abi.h"
#include "emit/x86/assembler.h"
#include "emit/x86/register_file.h"

namespace kirsch::core::x86 {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers' names.

constexpr int page_bytes = 4096;
constexpr int loop_alignment = 32;
constexpr auto far = Xbyak::CodeGenerator::T_NEAR;

std::size_t code_bytes_bound(const std::vector<MachineFunction>& functions) {
  constexpr std::size_t per_function = 256;
  constexpr std::size_t per_instruction = 48;
  std::size_t bytes = 2048;
  for (const MachineFunction& function : functions)
    bytes += per_function + (per_instruction * function.code.size());
  return bytes;
}

// Writes control flow, frames and the code that functions share, and leaves the rest to the Assembler.
class ModuleEncoder {
 public:
  ModuleEncoder(const std::vector<MachineFunction>& functions, Annotations annotations)
      : functions_(functions),
        is_annotated_(annotations == Annotations::ForListing),
        capacity_(code_bytes_bound(functions)),
        buffer_(static_cast<std::uint8_t*>(::operator new(capacity_))),
        out_({buffer_.get(), capacity_}),
        entries_(functions.size()) {}

  Image run() {
    for (number_ = 0; std::cmp_less(number_, functions_.size()); ++number_) write_function();
    number_ = -1;
    if (calls_lanes_) write_lane_call_stub();
    image_.gate = here();
    write_gate();
    image_.data = out_.data();
    image_.code.assign(buffer_.get(), buffer_.get() + here());
    return std::move(image_);
  }

 private:
  // A stretch of code that is written after the function's return.
  struct Detour {
    int begin;
    int end;
    Xbyak::Label* entry;
    Xbyak::Label* back;
  };
  struct FreeBuffer {
    void operator()(std::uint8_t* bytes) const { ::operator delete(bytes); }
  };

  [[nodiscard]] int here() const { return static_cast<int>(out_.getSize()); }
  [[nodiscard]] const MachineFunction& function() const { return functions_[number_]; }
  Xbyak::Label* new_label() { return &labels_.emplace_back(); }
  void align(int bytes) { out_.nop(round_up(here(), bytes) - here()); }

  void define(Xbyak::Label& label, std::string_view stem, int number = -1) {
    out_.L(label);
    if (is_annotated_)
      image_.labels.push_back({here(), number < 0 ? std::string(stem) : fmt::format("{}{}", stem, number)});
  }
  void note(const Instruction* instruction) {
    if (is_annotated_) image_.notes.push_back({here(), number_, instruction});
  }

  void write_function() {
    const RegisterSet saved = function().used_registers & callee_saved_registers;
    const int pushed_bytes = 8 * (1 + std::popcount(saved));
    const int frame_bytes =
        function().frame_bytes == 0
            ? 0
            : static_cast<int>(round_up(function().frame_bytes + pushed_bytes, stack_alignment)) -
                  pushed_bytes;
    align(loop_alignment);
    image_.entry = here();
    define(entries_[number_], "f", number_);
    note(nullptr);
    for_each_register(saved, [&](int reg) { out_.push(Xbyak::Reg64(reg)); });
    grow_stack(frame_bytes);
    out_.begin_function(function(), frame_bytes + pushed_bytes);

    write_range(0, static_cast<int>(function().code.size()));

    note(nullptr);
    if (function().needs_fence) out_.sfence();
    if (frame_bytes > 0) out_.add(rsp, frame_bytes);
    for (int reg = first_vector_register - 1; reg >= 0; --reg) {
      if ((saved & only(reg)) != 0) out_.pop(Xbyak::Reg64(reg));
    }
    out_.vzeroupper();
    out_.ret();
    write_detours();
  }

  // Touches each page in turn, so that a frame cannot step over the guard below a stack.
  void grow_stack(int bytes) {
    if (bytes >= page_bytes) {
      Xbyak::Label& probe = *new_label();
      out_.mov(eax, bytes / page_bytes);
      define(probe, ".probe", label_count_++);
      out_.sub(rsp, page_bytes);
      out_.test(dword[rsp], eax);
      out_.dec(eax);
      out_.jnz(probe);
    }
    if (bytes % page_bytes != 0) out_.sub(rsp, bytes % page_bytes);
  }

  void write_detours() {
    while (!detours_.empty()) {
      const Detour detour = detours_.front();
      detours_.pop_front();
      define(*detour.entry, ".rare", label_count_++);
      write_range(detour.begin, detour.end);
      out_.jmp(*detour.back, far);
    }
  }

  // The position of the marker that closes the IfRarely at `begin`.
  [[nodiscard]] int end_of_rare_branch(int begin) const {
    for (int position = begin + 1, depth = 1;; ++position) {
      const Opcode opcode = function().code[position].opcode;
      if (opcode == Opcode::If || opcode == Opcode::IfRarely) ++depth;
      if (opcode == Opcode::EndIf && --depth == 0) return position;
    }
  }

  [[nodiscard]] bool is_innermost_loop(int begin) const {
    for (int position = begin + 1;; ++position) {
      const Opcode opcode = function().code[position].opcode;
      if (opcode == Opcode::Loop || opcode == Opcode::EndLoop) return opcode == Opcode::EndLoop;
    }
  }

  void write_range(int begin, int end) {
    for (int position = begin; position < end; ++position) {
      note_progress();
      const Instruction& instruction = function().code[position];
      note(&instruction);
      if (!instruction.is_control()) {
        out_.write(instruction);
      } else if (instruction.opcode == Opcode::IfRarely) {
        const Detour detour{position + 1, end_of_rare_branch(position), new_label(), new_label()};
        detours_.push_back(detour);
        jump_if(static_cast<Condition>(instruction.immediate), *detour.entry);
        define(*detour.back, ".back", label_count_++);
        position = detour.end;
      } else {
        write_control(instruction, position);
      }
    }
  }

  void jump_if(Condition condition, const Xbyak::Label& target) {
    // clang-format off
    switch (condition) {
      case Condition::Zero: return out_.jz(target, far);
      case Condition::NotZero: return out_.jnz(target, far);
      case Condition::Less: return out_.jl(target, far);
      case Condition::NotLess: return out_.jge(target, far);
      case Condition::Greater: return out_.jg(target, far);
      case Condition::NotGreater: return out_.jle(target, far);
      case Condition::Below: return out_.jb(target, far);
      case Condition::NotBelow: return out_.jae(target, far);
    }
    // clang-format on
  }

  void write_control(const Instruction& instruction, int position) {
    switch (instruction.opcode) {
      case Opcode::If:
        open_.push_back(new_label());
        jump_if(opposite_of(static_cast<Condition>(instruction.immediate)), *open_.back());
        break;
      case Opcode::Else: {
        Xbyak::Label* const second = std::exchange(open_.back(), new_label());
        out_.jmp(*open_.back(), far);
        define(*second, ".else", label_count_++);
        break;
      }
      case Opcode::EndIf:
        define(*open_.back(), ".end", label_count_++);
        open_.pop_back();
        break;
      case Opcode::Loop:
        if (is_innermost_loop(position)) align(loop_alignment);
        open_.push_back(new_label());
        define(*open_.back(), ".loop", label_count_++);
        break;
      case Opcode::EndLoop:
        out_.write_decrement(instruction);
        out_.jnz(*open_.back());
        open_.pop_back();
        break;
      default:
        write_call(instruction);
    }
  }

  void write_call(const Instruction& call) {
    if (call.opcode == Opcode::CallLanes) {
      calls_lanes_ = true;
      out_.call(lane_call_stub_);
      return;
    }
    Xbyak::Label& callee = entries_[call.immediate];
    out_.lea(rdi, ptr[rsp + call.memory.displacement]);
    if (call.opcode == Opcode::Call) {
      out_.call(callee);
      return;
    }
    if (function().needs_fence) out_.sfence();
    out_.vzeroupper();
    out_.mov(rsi, rsp);
    out_.mov(edx, call.memory.displacement / 8);
    out_.lea(rcx, ptr[rip + callee]);
    out_.mov(rax, ptr[rdi + offsetof(Arguments, state)]);
    out_.call(ptr[rax + offsetof(CallState, call_parallel)]);
  }

  // Calls `run_lane_call` on the start of its caller's frame, and keeps every register.
  void write_lane_call_stub() {
    const Isa isa = functions_.front().isa;
    RegisterSet kept =
        (registers_of(Bank::General, isa) & ~callee_saved_registers) | registers_of(Bank::Vector, isa);
    if (isa == Isa::Avx512) kept |= registers_of(Bank::Mask, isa);
    const int frame_bytes = (stack_alignment * (std::popcount(kept) + 1)) - 8;
    const auto move_all = [&](bool is_saving) {
      int offset = 0;
      for_each_register(kept, [&](int reg) {
        const bool is_vector = reg >= first_vector_register && reg < first_mask_register;
        const int bytes = is_vector ? (isa == Isa::Avx512 ? 64 : 32) : 8;
        const Operand held = Operand{Operand::none, 0, static_cast<std::int16_t>(reg)}.as(bytes);
        const Operand slot = Operand{Operand::memory}.as(bytes);
        out_.write({.opcode = Opcode::Move,
                    .result = is_saving ? slot : held,
                    .inputs = {is_saving ? held : slot},
                    .memory = {.displacement = offset}});
        offset += stack_alignment;
      });
    };
    define(lane_call_stub_, "call_lanes");
    note(nullptr);
    out_.sub(rsp, frame_bytes);
    move_all(true);
    out_.vzeroupper();
    out_.lea(rdi, ptr[rsp + frame_bytes + 8]);
    out_.mov(rax, ptr[rdi + offsetof(LaneCall, state)]);
    out_.call(ptr[rax + offsetof(CallState, call_lanes)]);
    move_all(false);
    out_.add(rsp, frame_bytes);
    out_.ret();
  }

  // It pushes the parameters from the last, so it touches the stack's pages in turn.
  void write_gate() {
    Xbyak::Label& copy = *new_label();
    Xbyak::Label& enter = *new_label();
    out_.push(rbp);
    out_.mov(rbp, rsp);
    out_.lea(rax, ptr[rdx * 8]);
    out_.sub(rsp, rax);
    out_.and_(rsp, -stack_alignment);
    out_.add(rsp, rax);
    out_.test(rdx, rdx);
    out_.jz(enter);
    out_.L(copy);
    out_.push(qword[rsi + (rdx * 8) - 8]);
    out_.dec(rdx);
    out_.jnz(copy);
    out_.L(enter);
    out_.call(rcx);
    out_.leave();
    out_.ret();
  }

  const std::vector<MachineFunction>& functions_;
  bool is_annotated_;
  std::size_t capacity_;
  std::unique_ptr<std::uint8_t, FreeBuffer> buffer_;  // Uninitialised: most of it is never touched.
  Assembler out_;
  std::vector<Xbyak::Label> entries_;
  std::deque<Xbyak::Label> labels_;
  std::vector<Xbyak::Label*> open_;  // For each open region, the label that its next marker needs.
  std::deque<Detour> detours_;
  Xbyak::Label lane_call_stub_;
  Image image_;
  int number_ = 0;
  int label_count_ = 0;
  bool calls_lanes_ = false;
};

}  // namespace

Image encode(const std::vector<MachineFunction>& functions, Annotations annotations) {
  return ModuleEncoder(functions, annotations).run();
}

}  // namespace kirsch::core::x86

#include "emit/x86/assembler.h"

#include <algorithm>
#include <cstring>

namespace kirsch::core::x86 {
namespace {

bool is_in_memory(Operand operand) { return operand.reg < 0; }

bool repeats_every(const Pattern& pattern, int bytes) {
  const auto* start = reinterpret_cast<const std::uint8_t*>(pattern.data());
  return std::memcmp(start, start + bytes, sizeof(Pattern) - bytes) == 0;
}

}  // namespace

void Assembler::begin_function(const MachineFunction& function, int stack_parameters_offset) {
  function_ = &function;
  stack_parameters_offset_ = stack_parameters_offset;
}

// Xbyak takes a register's width from its contents, so one type serves for all three.
Xbyak::Zmm Assembler::vector(Operand operand) {
  using Kind = Xbyak::Operand::Kind;
  const auto kind = operand.bytes == 64 ? Kind::ZMM : (operand.bytes == 32 ? Kind::YMM : Kind::XMM);
  Xbyak::Zmm reg;
  static_cast<Xbyak::Xmm&>(reg) = Xbyak::Xmm(kind, operand.reg - first_vector_register);
  return reg;
}

Xbyak::Zmm Assembler::masked_result() const {
  Xbyak::Zmm reg = vector(now_->result);
  if (!now_->mask.is_value()) return reg;
  reg.setOpmaskIdx(opmask(now_->mask).getIdx());
  const bool is_blend = now_->opcode >= Opcode::vpblendmb && now_->opcode <= Opcode::vblendmpd;
  if (!now_->inputs[2].is_value() && !is_blend) reg.setZero();
  return reg;
}

Xbyak::Address Assembler::data_address(const void* bytes, int size, int operand_bytes, bool is_broadcast) {
  const int offset = data_.add({static_cast<const std::uint8_t*>(bytes), static_cast<std::size_t>(size)});
  // The data will lie before the code, outside this buffer.
  const auto* const place = std::bit_cast<const void*>(reinterpret_cast<std::intptr_t>(getCode()) + offset);
  return Xbyak::AddressFrame(8 * operand_bytes, is_broadcast)[rip + place];
}

Xbyak::Address Assembler::constant_address(const Value& value, int operand_bytes, int broadcast_bytes) {
  const Pattern& pattern = function_->constants[value.constant];
  const bool is_broadcast =
      function_->isa == Isa::Avx512 && broadcast_bytes != 0 && repeats_every(pattern, broadcast_bytes);
  return data_address(pattern.data(), is_broadcast ? broadcast_bytes : value.bytes, operand_bytes,
                      is_broadcast);
}

Xbyak::Address Assembler::address(Operand operand) {
  const auto bits = static_cast<std::uint32_t>(8 * operand.bytes);
  if (operand.is_value()) {
    const Value& value = function_->values[operand.value];
    if (value.constant >= 0)
      return constant_address(value, operand.bytes, traits_of(now_->opcode).broadcast_bytes);
    const int offset = value.stack_parameter < 0 ? value.slot_offset
                                                 : stack_parameters_offset_ + (8 * value.stack_parameter);
    return {bits, false, rsp + offset};
  }
  const Memory& memory = now_->memory;
  Xbyak::RegExp place = (memory.base.is_value() ? general(memory.base) : rsp) + memory.displacement;
  if (memory.index.reg >= first_vector_register) {
    place = place + (vector(memory.index) * memory.scale);
  } else if (memory.index.is_value()) {
    place = place + (general(memory.index) * memory.scale);
  }
  return {bits, memory.is_broadcast, place};
}

const Xbyak::Operand& Assembler::register_or_memory(Operand operand) {
  if (is_in_memory(operand)) return last_address_ = address(operand);
  if (operand.reg < first_vector_register) return last_register_ = general(operand);
  if (operand.reg < first_mask_register) return last_register_ = vector(operand);
  return last_register_ = opmask(operand);
}

void Assembler::write(const Instruction& instruction) {
  now_ = &instruction;
  const Operand r = instruction.result;
  Operand a = instruction.inputs[0];
  Operand b = instruction.inputs[1];
  const auto i = static_cast<std::uint8_t>(instruction.immediate);
  if (traits_of(instruction.opcode).memory_inputs == 3 && is_in_memory(a)) std::swap(a, b);
  // clang-format off
#define KIRSCH_X86_Unary(name) name(masked_result(), register_or_memory(a))
#define KIRSCH_X86_UnaryImmediate(name) name(masked_result(), register_or_memory(a), i)
#define KIRSCH_X86_Register(name) name(vector(r), vector(a))
#define KIRSCH_X86_RegisterImmediate(name) name(vector(r), vector(a), i)
#define KIRSCH_X86_Binary(name) name(masked_result(), vector(a), register_or_memory(b))
#define KIRSCH_X86_Commutative KIRSCH_X86_Binary
#define KIRSCH_X86_BinaryImmediate(name) name(masked_result(), vector(a), register_or_memory(b), i)
#define KIRSCH_X86_Load(name) name(vector(r), address(a))
#define KIRSCH_X86_Store(name) name(address(r), vector(a))
#define KIRSCH_X86_StoreImmediate(name) name(address(r), vector(a), i)
#define KIRSCH_X86_ToMask(name) name(opmask(r), vector(a), register_or_memory(b), i)
#define KIRSCH_X86_Masks(name) name(opmask(r), opmask(a), opmask(b))
#define KIRSCH_X86_CASE(name, form, broadcast) case Opcode::name: KIRSCH_X86_##form(name); break;
  // clang-format on
  switch (instruction.opcode) {
    KIRSCH_X86_INSTRUCTIONS(KIRSCH_X86_CASE)
    case Opcode::Entry:
      break;
    case Opcode::Move:
      write_move();
      break;
    default:
      if (instruction.opcode >= Opcode::Add && instruction.opcode <= Opcode::Compare) {
        write_general();
      } else {
        write_vector_special();
      }
  }
}

void Assembler::write_decrement(const Instruction& end_of_loop) {
  now_ = &end_of_loop;
  dec(register_or_memory(end_of_loop.inputs[0]));
}

void Assembler::write_move() {
  const Operand to = now_->result;
  const Operand from = now_->inputs[0];
  if (to.reg == from.reg) return;
  const bool is_store = is_in_memory(to);
  const int reg = is_store ? from.reg : to.reg;
  const bool is_constant = from.is_value() && function_->values[from.value].constant >= 0;
  if (!is_store && is_constant &&
      (is_in_memory(from) || function_->constants[function_->values[from.value].constant] == Pattern{})) {
    write_constant_load();
  } else if (reg < first_vector_register) {
    is_store ? mov(address(to), general(from)) : mov(general(to), register_or_memory(from));
  } else if (reg >= first_mask_register) {
    write_mask_move(to, from);
  } else if (is_store) {
    vmovups(address(to), vector(from));
  } else {
    is_in_memory(from) ? vmovups(vector(to), address(from)) : vmovaps(vector(to), vector(from));
  }
}

void Assembler::write_mask_move(Operand to, Operand from) {
  if (is_in_memory(to))
    return to.bytes == 2 ? kmovw(address(to), opmask(from)) : kmovq(address(to), opmask(from));
  to.bytes == 2 ? kmovw(opmask(to), register_or_memory(from)) : kmovq(opmask(to), register_or_memory(from));
}

// None of these changes the flags.
void Assembler::write_constant_load() {
  const Operand to = now_->result;
  const Value& value = function_->values[now_->inputs[0].value];
  const Pattern& pattern = function_->constants[value.constant];
  if (value.bank == Bank::General) {
    mov(general(to), pattern[0]);
  } else if (value.bank == Bank::Mask) {
    const Xbyak::Address bits = data_address(pattern.data(), to.bytes, to.bytes, false);
    to.bytes == 2 ? kmovw(opmask(to), bits) : kmovq(opmask(to), bits);
  } else if (pattern == Pattern{}) {
    vxorps(vector(to.as(16)), vector(to.as(16)), vector(to.as(16)));
  } else if (function_->isa == Isa::Avx512 && repeats_every(pattern, 4)) {
    vbroadcastss(vector(to), data_address(pattern.data(), 4, 4, false));
  } else if (function_->isa == Isa::Avx512 && repeats_every(pattern, 8)) {
    vpbroadcastq(vector(to), data_address(pattern.data(), 8, 8, false));
  } else {
    vmovups(vector(to), constant_address(value, to.bytes, 0));
  }
}

// The digits in a mnemonic say which operands are multiplied and which added; the first is also the result,
// and only the third can be memory.
void Assembler::write_fused() {
  using Form = void (CodeGenerator::*)(const Xbyak::Xmm&, const Xbyak::Xmm&, const Xbyak::Operand&);
  // clang-format off
#define KIRSCH_X86_ORDERS(stem, type) \
  {&CodeGenerator::stem##231##type, &CodeGenerator::stem##213##type, &CodeGenerator::stem##132##type}
#define KIRSCH_X86_SIGNS(type) {{KIRSCH_X86_ORDERS(vfmadd, type), KIRSCH_X86_ORDERS(vfnmadd, type), \
                                 KIRSCH_X86_ORDERS(vfmsub, type), KIRSCH_X86_ORDERS(vfnmsub, type)}}
  // clang-format on
  using BySign = std::array<std::array<Form, 3>, 4>;
  static constexpr BySign singles = KIRSCH_X86_SIGNS(ps);
  static constexpr BySign doubles = KIRSCH_X86_SIGNS(pd);
  const auto [form_231, form_213, form_132] =
      (now_->opcode == Opcode::FusedSingle ? singles : doubles)[now_->immediate];
  auto [a, b, c] = now_->inputs;
  const Operand result = now_->result;
  if (is_in_memory(a) || b.reg == result.reg) std::swap(a, b);
  if (c.reg == result.reg) {
    if (is_in_memory(a)) std::swap(a, b);
    (this->*form_231)(vector(result), vector(a), register_or_memory(b));
  } else if (is_in_memory(b)) {
    (this->*form_132)(vector(result), vector(c), register_or_memory(b));
  } else {
    (this->*form_213)(vector(result), vector(b), register_or_memory(c));
  }
}

// A processor with AVX-VNNI has just the VEX form, and one with AVX-512 VNNI may have just the EVEX one.
void Assembler::write_dot() {
  auto [a, b, c] = now_->inputs;
  if (is_in_memory(a)) std::swap(a, b);
  const auto encoding = function_->isa == Isa::Avx512 ? Xbyak::EvexEncoding : Xbyak::VexEncoding;
  now_->opcode == Opcode::DotWords ? vpdpwssd(vector(c), vector(a), register_or_memory(b), encoding)
                                   : vpdpbusd(vector(c), vector(a), register_or_memory(b), encoding);
}

// The result's register must come first and memory last, and the truth table follows the new order.
void Assembler::write_ternary() {
  std::array<Operand, 3> inputs = now_->inputs;
  std::array<int, 3> columns = truth_columns;
  const auto move_to = [&](int place, int from) {
    std::swap(inputs[place], inputs[from]);
    std::swap(columns[place], columns[from]);
  };
  if (inputs[0].reg != now_->result.reg) move_to(0, inputs[1].reg == now_->result.reg ? 1 : 2);
  if (is_in_memory(inputs[1])) move_to(2, 1);
  std::uint8_t table = 0;
  for (int row = 0; row < 8; ++row) {
    const int new_row =
        ((columns[0] >> row & 1) << 2) | ((columns[1] >> row & 1) << 1) | (columns[2] >> row & 1);
    table |= (now_->immediate >> row & 1) << new_row;
  }
  const Xbyak::Operand& last = register_or_memory(inputs[2]);
  now_->opcode == Opcode::TernarySingles ? vpternlogd(vector(inputs[0]), vector(inputs[1]), last, table)
                                         : vpternlogq(vector(inputs[0]), vector(inputs[1]), last, table);
}

void Assembler::write_gather() {
  const Xbyak::Address source = address(now_->inputs[0]);
  const Xbyak::Zmm result = masked_result();
  const bool is_evex = now_->mask.is_value();
  const Xbyak::Zmm mask = is_evex ? result : vector(now_->inputs[1]);
  switch (static_cast<GatherKind>(now_->immediate)) {
    case GatherKind::SinglesByInt32:
      return is_evex ? vgatherdps(result, source) : vgatherdps(result, source, mask);
    case GatherKind::DoublesByInt32:
      return is_evex ? vgatherdpd(result, source) : vgatherdpd(result, source, mask);
    case GatherKind::SinglesByInt64:
      return is_evex ? vgatherqps(result, source) : vgatherqps(result, source, mask);
    case GatherKind::DoublesByInt64:
      return is_evex ? vgatherqpd(result, source) : vgatherqpd(result, source, mask);
  }
}

void Assembler::write_masked_store() {
  const Xbyak::Address target = address(now_->result) | opmask(now_->mask);
  const Xbyak::Zmm source = vector(now_->inputs[0]);
  const i64 bytes = now_->immediate;
  if (now_->opcode == Opcode::Scatter)
    return bytes == 4 ? vscatterdps(target, source) : vscatterdpd(target, source);
  if (bytes <= 2) return bytes == 1 ? vmovdqu8(target, source) : vmovdqu16(target, source);
  return bytes == 4 ? vmovups(target, source) : vmovupd(target, source);
}

void Assembler::write_vector_special() {
  const Operand r = now_->result;
  const auto [a, b, c] = now_->inputs;
  const auto i = static_cast<std::uint8_t>(now_->immediate);
  switch (now_->opcode) {
    case Opcode::FusedSingle:
    case Opcode::FusedDouble:
      return write_fused();
    case Opcode::DotWords:
    case Opcode::DotBytes:
      return write_dot();
    case Opcode::TernarySingles:
    case Opcode::TernaryDoubles:
      return write_ternary();
    case Opcode::CompareSingles:
      return vcmpps(opmask(r), vector(a), register_or_memory(b), i);
    case Opcode::CompareDoubles:
      return vcmppd(opmask(r), vector(a), register_or_memory(b), i);
    case Opcode::NotMask:
      return r.bytes == 2 ? knotw(opmask(r), opmask(a)) : knotq(opmask(r), opmask(a));
    case Opcode::BlendBySign:
      return i < 4 ? vpblendvb(vector(r), vector(a), register_or_memory(b), vector(c))
                   : vblendvps(vector(r), vector(a), register_or_memory(b), vector(c));
    case Opcode::PermuteTwo:
      return vpermt2ps(vector(r), vector(a), register_or_memory(b));
    case Opcode::LoadBySign:
      return vmaskmovps(vector(r), vector(a), address(b));
    case Opcode::StoreBySign:
      return vmaskmovps(address(r), vector(b), vector(a));
    case Opcode::StoreElements:
    case Opcode::Scatter:
      return write_masked_store();
    case Opcode::StoreLow:
      return i == 4 ? vmovss(address(r), vector(a)) : vmovsd(address(r), vector(a));
    case Opcode::Gather:
      return write_gather();
    case Opcode::Prefetch:
      return i == 1 ? prefetcht0(address(a)) : prefetcht1(address(a));
    case Opcode::ToVector:
      return vmovq(vector(r), general(a));
    case Opcode::ToMask:
      return r.bytes == 2 ? kmovw(opmask(r), general(a).cvt32()) : kmovq(opmask(r), general(a));
    case Opcode::ToGeneral:
      return i == 0 ? vmovq(general(r), vector(a)) : vpextrq(general(r), vector(a), i);
    case Opcode::LoadExtended:
      if (a.bytes == 4) return i != 0 ? movsxd(general(r), address(a)) : mov(general(r).cvt32(), address(a));
      return i != 0 ? movsx(general(r), address(a)) : movzx(general(r).cvt32(), address(a));
    case Opcode::TestMasks:
      return ktestw(opmask(a), opmask(b));
    case Opcode::TestSigns:
      return vtestps(vector(a), register_or_memory(b));
    default:
      KIRSCH_UNREACHABLE();
  }
}

// The result has the register of one input.
void Assembler::write_two_address() {
  const Xbyak::Reg64 result = general(now_->result);
  const Xbyak::Operand& other =
      register_or_memory(now_->inputs[now_->inputs[0].reg == now_->result.reg ? 1 : 0]);
  switch (now_->opcode) {
    case Opcode::Add:
      return add(result, other);
    case Opcode::Subtract:
      return sub(result, other);
    case Opcode::Multiply:
      return imul(result, other);
    case Opcode::And:
      return and_(result, other);
    default:
      cmp(result, other);
      return now_->opcode == Opcode::Minimum ? cmovg(result, other) : cmovl(result, other);
  }
}

void Assembler::write_general() {
  const Operand r = now_->result;
  const auto [a, b, c] = now_->inputs;
  const auto i = static_cast<std::int32_t>(now_->immediate);
  switch (now_->opcode) {
    case Opcode::AddImmediate:
      return r.reg == a.reg ? add(register_or_memory(r), i) : lea(general(r), ptr[general(a) + i]);
    case Opcode::MultiplyImmediate:
      return imul(general(r), register_or_memory(a), i);
    case Opcode::AndImmediate:
      return and_(general(r), i);
    case Opcode::ShiftRight:
      return shr(general(r), i);
    case Opcode::MultiplyHigh:
      // mulx takes one factor from rdx. Given one register for both halves, it leaves the upper.
      if (general(r) != rdx) xchg(general(r), rdx);
      mulx(rdx, rdx, data_address(&now_->immediate, 8, 8, false));
      if (general(r) != rdx) xchg(general(r), rdx);
      return;
    case Opcode::KeepLowBits:
      return bzhi(general(r), register_or_memory(a), general(b));
    case Opcode::IsEqual:
    case Opcode::IsLess:
    case Opcode::IsBelow:
      cmp(general(a), register_or_memory(b));
      now_->opcode == Opcode::IsEqual  ? sete(general(r).cvt8())
      : now_->opcode == Opcode::IsLess ? setl(general(r).cvt8())
                                       : setb(general(r).cvt8());
      return movzx(general(r).cvt32(), general(r).cvt8());
    case Opcode::CompareTwo:
      return cmp(general(a), register_or_memory(b));
    case Opcode::Compare:
      return i == 0 && !is_in_memory(a) ? test(general(a), general(a)) : cmp(register_or_memory(a), i);
    default:
      return write_two_address();
  }
}

}  // namespace kirsch::core::x86

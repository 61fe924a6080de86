// The parts of FunctionBuilder that turn Sizes into registers.
#include "lower/function_builder.h"

namespace kirsch::core {

void FunctionBuilder::add_symbol(int number, std::string name) {
  symbols_.at(number) = {add_parameter(std::move(name))};
  invariant_depths_[symbols_.at(number).reg.id] = 0;
}

void FunctionBuilder::bind(int number, ir::Scalar value) {
  if (invariant_depth(value) < 0) {
    value = {copy(value)};
    invariant_depths_[value.reg.id] = depth();
  }
  symbols_.at(number) = value;
  blocks_.back().addresses.clear();
}

ir::Scalar FunctionBuilder::value_of(const Factor& factor) {
  if (factor.kind == Factor::Kind::Symbol) return symbol(factor.symbol.number);
  const ir::Scalar a = value_of(factor.a);
  const ir::Scalar b = value_of(factor.b);
  if (factor.kind == Factor::Kind::Quotient) {
    // The IR divides nothing negative, so that is first raised by a multiple of the divisor.
    const i64 lift = ceil_div(-std::clamp<i64>(factor.a.least(), -(i64{1} << 61), 0), b.constant);
    return arithmetic(Kind::Subtract,
                      arithmetic(Kind::Divide, arithmetic(Kind::Add, a, lift * b.constant), b), lift);
  }
  const ir::Scalar least = arithmetic(Kind::Minimum, a, b);
  return factor.kind == Factor::Kind::Minimum
             ? least
             : arithmetic(Kind::Subtract, arithmetic(Kind::Add, a, b), least);
}

ir::Scalar FunctionBuilder::value_of(Size size) {
  ir::Scalar sum;
  for (const Product& product : size.products()) {
    ir::Scalar term{{}, 1};
    for (const Factor* factor : product.factors) term = arithmetic(Kind::Multiply, term, value_of(*factor));
    sum = arithmetic(Kind::Add, sum, arithmetic(Kind::Multiply, term, product.coefficient));
  }
  return arithmetic(Kind::Add, sum, size.constant());
}

ir::Scalar FunctionBuilder::value_of(Cursor cursor) {
  if (cursor.offset.is_fixed()) return {cursor.reg, cursor.offset.fixed()};
  if (cursor.reg.id < 0) return value_of(cursor.offset);
  const Size offset = cursor.offset.without_constant();
  std::vector<std::pair<Cursor, ir::Reg>>& known = blocks_.back().addresses;
  // Each row of a tile is found from the one before, so that one register holds the stride for them all.
  Cursor from(cursor.reg);
  std::optional<Size> first_step;
  for (const auto& [earlier, address] : known) {
    if (earlier.reg != cursor.reg) continue;
    if (earlier.offset == offset) return {address, cursor.offset.constant()};
    if (!first_step) first_step = earlier.offset;
    if (earlier.offset.typical() + first_step->typical() == offset.typical())
      from = {address, earlier.offset};
  }
  const ir::Reg address = in_register(moved({from.reg}, offset - from.offset));
  known.emplace_back(Cursor(cursor.reg, offset), address);
  return {address, cursor.offset.constant()};
}

void FunctionBuilder::advance(ir::Reg reg, Size amount) {
  emit(ir::Arithmetic{reg, Kind::Add, {reg}, value_of(amount)});
  for (OpenBlock& block : blocks_)
    std::erase_if(block.addresses, [&](const auto& entry) { return entry.first.reg == reg; });
}

ir::Vec FunctionBuilder::broadcast(Size size, int lanes) {
  if (size.is_fixed()) return constant(size.fixed(), DType::I64, lanes);
  const ir::Vec result = new_vector(DType::I64, lanes);
  emit(ir::Ramp{result, value_of(size), 0});
  return result;
}

}  // namespace kirsch::core

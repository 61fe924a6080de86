#include "ir/stride.h"
#include "lower/lowerer.h"

namespace kirsch::core {

std::vector<ir::Scalar> Lowerer::arguments_of(const Spec& spec, SymbolSet symbols, const Frame& frame) {
  std::vector<ir::Scalar> arguments;
  for (const Cursor& cursor : frame.cursors) arguments.push_back(frame.builder->value_of(cursor));
  arguments.insert(arguments.end(), {frame.packed, frame.scratch});
  if (spec.is_partial) arguments.insert(arguments.end(), {frame.is_first, frame.is_last});
  for (; symbols != 0; symbols &= symbols - 1)
    arguments.push_back(frame.builder->symbol(std::countr_zero(symbols)));
  return arguments;
}

Lowerer::KnownCursors Lowerer::known_cursors(const Spec& spec, const Frame& frame) {
  KnownCursors known;
  const bool is_sliced = spec.operation->formula.is_sliced;
  for (int number = 0; number < (is_sliced ? spec.operand_count() : spec.operation->input_count); ++number) {
    const Operand& operand = spec.operand(number);
    const Cursor cursor = frame.cursors[number];
    // A register serves all the slices of a tensor that are a fixed distance apart.
    for (int other = 0; is_sliced && cursor.reg.id >= 0 && other < number && !known.contains(number);
         ++other) {
      const Size distance = cursor.offset - frame.cursors[other].offset;
      if (frame.cursors[other].reg == cursor.reg && distance.is_fixed())
        known[number] = {other, distance.fixed()};
    }
    if (known.contains(number)) continue;
    if (!cursor.offset.is_fixed()) continue;
    if (operand.role == Role::Counter) {
      const double positions = volume_of(spec, operand.indices);
      if (cursor.reg.id < 0 && positions > 1 && positions <= most_interleaved)
        known[number] = {-1, cursor.offset.fixed()};
      continue;
    }
    for (int other = 0; cursor.reg.id >= 0 && other < number; ++other) {
      const Cursor near = frame.cursors[other];
      if (near.reg != cursor.reg || !near.offset.is_fixed()) continue;
      const i64 distance = cursor.offset.fixed() - near.offset.fixed();
      const bool is_channel = std::abs(distance) < i64{most_interleaved} * bytes_of(operand.type);
      if (!operand.is_twin && !is_channel) continue;
      if (!known.contains(number) || std::abs(distance) < std::abs(known[number].second))
        known[number] = {other, distance};
    }
  }
  return known;
}

int Lowerer::add_function(const Spec& spec, SymbolSet symbols, const std::vector<std::string>& leading,
                          const KnownCursors& known, const FrameUser& body) {
  FunctionBuilder builder;
  for (const std::string& name : leading) builder.add_parameter(name);
  std::vector<Cursor> cursors;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const int inputs = spec.operation->input_count;
    cursors.emplace_back(builder.add_parameter(number < inputs ? fmt::format("in{}", number)
                                                               : fmt::format("out{}", number - inputs)));
  }
  for (const auto& [number, from] : known) {
    cursors[number] = from.first < 0 ? Cursor() : cursors[from.first];
    cursors[number].offset += from.second;
  }
  Frame frame{.builder = &builder,
              .packed = {builder.add_parameter("packed")},
              .scratch = {builder.add_parameter("scratch")}};
  if (spec.is_partial) {
    frame.is_first = {builder.add_parameter("is_first")};
    frame.is_last = {builder.add_parameter("is_last")};
  }
  for (; symbols != 0; symbols &= symbols - 1)
    builder.add_symbol(std::countr_zero(symbols), fmt::format("size{}", std::countr_zero(symbols)));
  frame = frame.rebound(std::move(cursors), spec);
  body(frame);
  module_.functions.push_back(std::move(builder).finish());
  return static_cast<int>(module_.functions.size()) - 1;
}

void Lowerer::lower_as_call(const Impl& impl, const Frame& frame) {
  auto& functions = functions_.at(static_cast<std::size_t>(phase_));
  const KnownCursors known = known_cursors(impl->spec, frame);
  // Marks name their stages, so a function that holds some serves one place alone.
  const bool is_shared = division_ == nullptr;
  const int function = is_shared && functions[impl].contains(known)
                           ? functions[impl][known]
                           : add_function(impl->spec, symbols_of(impl->spec), {}, known,
                                          [&](Frame& inner) { lower_inline(impl, inner); });
  if (is_shared) functions[impl][known] = function;
  note_origin(impl, frame);
  frame.builder->emit(ir::Call{function, arguments_of(impl->spec, symbols_of(impl->spec), frame)});
}

}  // namespace kirsch::core

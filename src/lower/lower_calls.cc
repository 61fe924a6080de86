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

Lowerer::ChannelStarts Lowerer::channel_starts(const Spec& spec, const Frame& frame) {
  ChannelStarts starts;
  for (int number = 0; number < spec.operation->input_count; ++number) {
    const Cursor cursor = frame.cursors[number];
    if (spec.operand(number).role != Role::Counter || cursor.reg.id >= 0 || !cursor.offset.is_fixed())
      continue;
    const double positions = volume_of(spec, spec.operand(number).indices);
    if (positions > 1 && positions <= most_interleaved) starts[number] = cursor.offset.fixed();
  }
  return starts;
}

int Lowerer::add_function(const Spec& spec, SymbolSet symbols, const std::vector<std::string>& leading,
                          const ChannelStarts& starts, const FrameUser& body) {
  FunctionBuilder builder;
  for (const std::string& name : leading) builder.add_parameter(name);
  std::vector<Cursor> cursors;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const int inputs = spec.operation->input_count;
    cursors.emplace_back(builder.add_parameter(number < inputs ? fmt::format("in{}", number)
                                                               : fmt::format("out{}", number - inputs)));
  }
  for (const auto& [number, start] : starts) cursors[number] = Cursor(ir::Reg{}, start);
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
  const ChannelStarts starts = channel_starts(impl->spec, frame);
  if (!functions[impl].contains(starts)) {
    const int function = add_function(impl->spec, symbols_of(impl->spec), {}, starts,
                                      [&](Frame& inner) { lower_inline(impl, inner); });
    functions[impl][starts] = function;
  }
  note_origin(impl, frame);
  frame.builder->emit(
      ir::Call{functions[impl][starts], arguments_of(impl->spec, symbols_of(impl->spec), frame)});
}

}  // namespace kirsch::core

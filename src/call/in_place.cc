#include "call/in_place.h"

namespace kirsch::core {
namespace {

// Where an operand lies, if it is in one of the two tensors.
struct Alias {
  enum class Of : std::uint8_t { Neither, Input, Output };
  Of of = Of::Neither;
  Size offset = 0;
};
using Aliases = SmallVector<Alias, 16>;

bool has_alias(const Aliases& aliases, Alias::Of of) {
  return std::ranges::find(aliases, of, &Alias::of) != aliases.end();
}

bool reads_only_what_it_writes(const Spec& spec, const Aliases& aliases) {
  if (spec.is_compose() || spec.has_reduction()) return false;
  const int output =
      static_cast<int>(std::ranges::find(aliases, Alias::Of::Output, &Alias::of) - aliases.begin());
  for (int number = 0; number < spec.operand_count(); ++number) {
    if (aliases[number].of == Alias::Of::Neither || number == output) continue;
    const Operand& operand = spec.operand(number);
    if (aliases[number].of == Alias::Of::Output || aliases[number].offset != aliases[output].offset ||
        operand.is_gathered || operand.fill) {
      return false;
    }
    for (int index = 0; index < spec.index_count(); ++index) {
      const i64 block = block_along(spec, number, index);
      if (block != block_along(spec, output, index)) return false;
      for (const i64 position : {i64{1}, block}) {
        if (position < spec.extent(index).most() &&
            step_along(spec, number, index, position) != step_along(spec, output, index, position)) {
          return false;
        }
      }
    }
  }
  return true;
}

bool is_safe_in_place(const ImplData& impl, const Aliases& aliases) {
  if (!has_alias(aliases, Alias::Of::Input) || !has_alias(aliases, Alias::Of::Output)) return true;
  const auto* pipeline = std::get_if<Pipeline>(&impl.node);
  if (pipeline == nullptr) return reads_only_what_it_writes(impl.spec, aliases);
  if (pipeline->legs && std::get<SweepAction>(pipeline->action).kind != SweepAction::Kind::Regions)
    return false;
  bool is_written = false;
  for (std::size_t stage = 0; stage < pipeline->stages.size(); ++stage) {
    Aliases inner;
    for (const Binding& binding : pipeline->stages[stage].bindings) {
      const Alias outer =
          binding.source >= 0 && binding.source < std::ssize(aliases) ? aliases[binding.source] : Alias{};
      inner.push_back({outer.of, outer.offset + binding.offset});
    }
    if (is_written && has_alias(inner, Alias::Of::Input)) return false;
    if (!is_safe_in_place(*impl.children[stage], inner)) return false;
    is_written = is_written || has_alias(inner, Alias::Of::Output);
  }
  return true;
}

}  // namespace

bool can_run_in_place(const Schedule& schedule, int input, int output) {
  Aliases aliases;
  for (const Binding& binding : schedule.call->bindings) {
    const Alias::Of of = binding.source == input    ? Alias::Of::Input
                         : binding.source == output ? Alias::Of::Output
                                                    : Alias::Of::Neither;
    aliases.push_back({of, binding.offset});
  }
  return is_safe_in_place(*schedule.root, aliases);
}

}  // namespace kirsch::core

#include "call/size_classes.h"

#include <map>

#include "runtime/lru.h"

namespace kirsch::core {
namespace {

constexpr i64 class_ratio = 8;

}  // namespace

Symbol class_of(i64 value) {
  if (value < 2) return {.typical = value, .least = value, .most = value};
  i64 most = class_ratio;
  while (most < value && most <= no_bound / class_ratio) most *= class_ratio;
  if (most < value) return {.typical = value, .least = value, .most = value};
  // Three eighths of the largest is near the middle, by ratio, and many register tiles divide it.
  return {.typical = most == class_ratio ? 6 : most / class_ratio * 3,
          .least = (most / class_ratio) + 1,
          .most = most};
}

SizeHistory::SizeHistory(std::span<const ProgramSize> first) : served_(1) {
  for (const ProgramSize& size : first) {
    first_.push_back(size.value);
    served_[0].push_back(size.is_dynamic);
  }
}

std::vector<bool> SizeHistory::varying_among(std::span<const ProgramSize> sizes) const {
  const auto differs = [&](std::size_t n) { return sizes[n].value && sizes[n].value != first_[n]; };
  const auto serves = [&](const std::vector<bool>& varying) {
    for (std::size_t n = 0; n < sizes.size(); ++n) {
      if (differs(n) && !varying[n]) return false;
    }
    return true;
  };
  const std::scoped_lock lock(cache_mutex());
  if (const auto found = std::ranges::find_if(served_, serves); found != served_.end()) return *found;
  std::vector<bool> varying = served_.back();
  for (std::size_t n = 0; n < sizes.size(); ++n) varying[n] = varying[n] || differs(n);
  return served_.emplace_back(std::move(varying));
}

SizeChoice choose_sizes(std::span<const ProgramSize> sizes,
                        const std::function<std::optional<Symbol>(std::size_t)>& symbol_for) {
  std::map<std::pair<int, i64>, Symbol> classes;
  for (std::size_t n = 0; n < sizes.size(); ++n) {
    const std::optional<Symbol> symbol = sizes[n].value ? symbol_for(n) : std::nullopt;
    if (symbol && symbol->least < symbol->most && std::ssize(classes) < max_program_symbols)
      classes.emplace(std::pair(sizes[n].group, sizes[n].value.value_or(0)), *symbol);
  }
  SizeChoice choice;
  for (const ProgramSize& size : sizes) {
    const auto found = size.value ? classes.find({size.group, *size.value}) : classes.end();
    if (found == classes.end()) {
      choice.settings.emplace_back(size.value);
      continue;
    }
    Symbol& symbol = found->second;
    if (symbol.name.empty()) {
      symbol.number = static_cast<int>(choice.values.size());
      symbol.name = size.name;
      choice.values.push_back(found->first.second);
    }
    choice.settings.emplace_back(Size::of(symbol));
  }
  return choice;
}

}  // namespace kirsch::core

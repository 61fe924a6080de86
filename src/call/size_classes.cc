#include "call/size_classes.h"

#include <array>
#include <map>

#include "runtime/lru.h"

namespace kirsch::core {
namespace {

struct SmallClass {
  i64 typical;
  i64 most;
};
constexpr auto narrow_classes = std::to_array<SmallClass>({{6, 8}, {20, 32}, {72, 128}});
constexpr auto wide_classes = std::to_array<SmallClass>({{8, 16}, {36, 64}});
constexpr i64 class_ratio = 8;
constexpr std::size_t max_remembered_choices = 256;

Symbol class_among(std::span<const SmallClass> small, i64 value) {
  Symbol symbol{.least = 2};
  for (std::size_t n = 0; value >= 2 && symbol.least < no_bound / class_ratio / 2; ++n) {
    symbol.most = n < small.size() ? small[n].most : (symbol.least - 1) * class_ratio;
    // Three eighths of the largest is near the middle, by ratio, and many register tiles divide it.
    symbol.typical = n < small.size() ? small[n].typical : symbol.most / class_ratio * 3;
    if (value <= symbol.most) return symbol;
    symbol.least = symbol.most + 1;
  }
  return {.typical = value, .least = value, .most = value};
}

Symbol wide_class_of(i64 value) {
  Symbol symbol = class_among(wide_classes, value);
  if (symbol.least < symbol.most) symbol.most += symbol.most / 4;
  return symbol;
}

// Whether they differ only in their classes, and those of `older` hold the values.
bool serves(const SizeSettings& older, const SizeChoice& choice) {
  return std::ranges::equal(older, choice.settings, [&](const auto& old_size, const auto& size) {
    if (!old_size || !size || old_size->is_fixed() || size->is_fixed()) return old_size == size;
    const Symbol& symbol = *old_size->symbol();
    const int number = size->symbol()->number;
    return symbol.number == number && symbol.least <= choice.values[number] &&
           choice.values[number] <= symbol.most;
  });
}

}  // namespace

Symbol class_of(i64 value) { return class_among(narrow_classes, value); }

SizeHistory::SizeHistory(std::span<const ProgramSize> first) : varying_(1) {
  for (const ProgramSize& size : first) {
    first_.push_back(size.value);
    varying_[0].push_back(size.is_dynamic);
  }
}

std::vector<bool> SizeHistory::varying_among(std::span<const ProgramSize> sizes) const {
  const auto differs = [&](std::size_t n) { return sizes[n].value && sizes[n].value != first_[n]; };
  const auto holds_all = [&](const std::vector<bool>& varying) {
    for (std::size_t n = 0; n < sizes.size(); ++n) {
      if (differs(n) && !varying[n]) return false;
    }
    return true;
  };
  const std::scoped_lock lock(cache_mutex());
  if (const auto found = std::ranges::find_if(varying_, holds_all); found != varying_.end()) return *found;
  std::vector<bool> varying = varying_.back();
  for (std::size_t n = 0; n < sizes.size(); ++n) varying[n] = varying[n] || differs(n);
  return varying_.emplace_back(std::move(varying));
}

SizeChoice SizeHistory::choose(std::span<const ProgramSize> sizes) const {
  const std::vector<bool> is_varying = varying_among(sizes);
  const auto choose_by = [&](Symbol (*class_for)(i64)) {
    return choose_sizes(sizes, [&](std::size_t n) {
      return is_varying[n] ? std::optional(class_for(sizes[n].value.value_or(0))) : std::nullopt;
    });
  };
  SizeChoice choice = choose_by(class_of);
  if (choice.values.size() > 1) choice = choose_by(wide_class_of);
  const std::scoped_lock lock(cache_mutex());
  const auto older = std::ranges::find_if(chosen_, [&](const SizeSettings& s) { return serves(s, choice); });
  if (older != chosen_.end()) {
    choice.settings = *older;
  } else if (chosen_.size() < max_remembered_choices) {
    chosen_.push_back(choice.settings);
  }
  return choice;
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

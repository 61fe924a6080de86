#include "report/name_lists.h"

#include "impl/describe.h"

namespace kirsch::core {

std::string list_counted(const std::vector<std::string>& names) {
  std::unordered_map<std::string_view, int> counts;
  for (const std::string& name : names) ++counts[name];
  std::vector<std::string> items;
  for (const std::string& name : names) {
    const int count = std::exchange(counts[name], 0);
    if (count != 0) items.push_back(count == 1 ? name : fmt::format("{} ×{}", name, count));
  }
  return list_briefly(items);
}

std::string list_quoted(const std::vector<std::string>& names) {
  constexpr std::size_t most_listed = 3;
  std::string text;
  for (std::size_t number = 0; number < names.size(); ++number) {
    if (number + 1 == most_listed && names.size() > most_listed)
      return fmt::format("{} and {} more", text, names.size() - number);
    text += fmt::format("{}'{}'",
                        number == 0                 ? ""
                        : number + 1 < names.size() ? ", "
                                                    : " and ",
                        names[number]);
  }
  return text;
}

void add_name(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

}  // namespace kirsch::core

#include "support/grammar.h"

#include <vector>

namespace kirsch::core {
namespace {

// Takes the alternatives from the front of a pattern, and the brace that closes them.
std::vector<std::string_view> take_alternatives(std::string_view& pattern) {
  std::vector<std::string_view> alternatives;
  std::size_t begin = 0;
  std::size_t end = 0;
  for (int depth = 1; depth > 0; ++end) {
    const char letter = pattern.at(end);
    depth += static_cast<int>(letter == '{') - static_cast<int>(letter == '}');
    if (depth == 0 || (depth == 1 && letter == ';')) {
      alternatives.push_back(pattern.substr(begin, end - begin));
      begin = end + 1;
    }
  }
  pattern.remove_prefix(end);
  return alternatives;
}

}  // namespace

std::string Grammar::expand(std::string_view pattern) {
  std::string text;
  while (!pattern.empty()) {
    const char letter = pattern.front();
    pattern.remove_prefix(1);
    if (letter == '{') {
      text += expand(random_.pick(take_alternatives(pattern)));
    } else if (letter == '$') {
      const std::string name(pattern.substr(0, pattern.find_first_not_of("abcdefghijklmnopqrstuvwxyz_")));
      pattern.remove_prefix(name.size());
      text += expand(rules_.at(name));
    } else {
      text += letter;
    }
  }
  return text;
}

}  // namespace kirsch::core

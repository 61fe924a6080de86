#include "report/wrap.h"

#include <algorithm>

#include "front/source_text.h"

namespace kirsch::core {

std::size_t columns_of(std::string_view text) {
  constexpr unsigned char first_wide_lead = 0xe3;  // Of U+3000.
  std::size_t columns = 0;
  for (const unsigned char byte : text)
    columns += byte >= first_wide_lead ? 2 : (byte & 0xc0) != 0x80 ? 1 : 0;
  return columns;
}

std::vector<std::string> fill_lines(const std::vector<std::string>& words, std::string_view separator,
                                    std::size_t columns, std::size_t hang) {
  std::vector<std::string> lines;
  for (const std::string& word : words) {
    if (!lines.empty() && columns_of(lines.back()) + separator.size() + columns_of(word) <= columns) {
      lines.back().append(separator).append(word);
    } else {
      lines.push_back(std::string(lines.empty() ? 0 : hang, ' ') + word);
    }
  }
  return lines;
}

std::vector<std::string> wrap(std::string_view text, std::size_t columns, std::size_t hang) {
  hang = std::min(hang, columns / 4);
  const std::string shown = printable(text);
  std::vector<std::string> words(1);
  for (std::string_view rest = shown; !rest.empty();) {
    const std::string_view character = rest.substr(0, character_bytes(rest));
    rest.remove_prefix(character.size());
    const bool is_space = character == " " || character == "\t";
    if (!words.back().empty() &&
        (is_space || columns_of(words.back()) + columns_of(character) > columns - hang))
      words.emplace_back();
    if (!is_space) words.back() += character;
  }
  return fill_lines(words, " ", columns, hang);
}

std::string join_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

}  // namespace kirsch::core

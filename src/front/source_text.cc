#include "front/source_text.h"

#include <algorithm>
#include <numeric>

namespace kirsch::core {
namespace {

constexpr std::size_t max_source_bytes = max_source_mebibytes << 20;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
// How much of a long line an error shows on each side of the caret, in characters.
constexpr std::size_t shown_characters = 70;

// Takes one character off `line`, and returns what is safe to print for it.
std::string_view take_printable(std::string_view& line) {
  const std::size_t bytes = character_bytes(line);
  const std::string_view character = line.substr(0, bytes);
  line.remove_prefix(std::max<std::size_t>(bytes, 1));
  const bool is_control =
      (character < " " && character != "\t") || (character >= "\x7f" && character < "\u00a0");
  return bytes == 0 || is_control ? "?" : character;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

SourceText::SourceText(std::string text, std::string file_name)
    : text_(std::move(text)), file_name_(std::move(file_name)) {
  if (text_.size() > max_source_bytes) {
    refuse("{}: the source has {} bytes, and the limit is 16 MiB", file_name_, text_.size());
  }
  // A carriage return ends a line by itself too.
  for (auto at = text_.find('\r'); at != std::string::npos; at = text_.find('\r', at + 1)) {
    if (text_[at + 1] != '\n') text_[at] = '\n';
  }
  line_starts_.push_back(text_.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  for (auto end = text_.find('\n'); end != std::string::npos; end = text_.find('\n', end + 1)) {
    line_starts_.push_back(static_cast<Offset>(end + 1));
  }
}

std::size_t SourceText::line_of(Offset at) const {
  return std::ranges::upper_bound(line_starts_, std::max(at, start())) - line_starts_.begin();
}

std::string SourceText::line_label(Offset at) const { return fmt::format("{}:{}", file_name_, line_of(at)); }

std::string_view SourceText::line_at(Offset at) const {
  std::string_view line = std::string_view(text_).substr(line_starts_[line_of(at) - 1]);
  line = line.substr(0, line.find('\n'));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

void SourceText::refuse_with(Offset at, std::string_view message) const {
  std::string_view line = line_at(at);
  std::size_t column = 0;
  for (std::string_view rest = line; !rest.empty() && rest.data() < text_.data() + at; ++column) {
    take_printable(rest);
  }
  std::string shown = column > shown_characters ? "..." : "";
  std::string indent(shown.size(), ' ');
  for (std::size_t position = 0; !line.empty() && position < column + shown_characters; ++position) {
    const std::string_view character = take_printable(line);
    if (position + shown_characters < column) continue;
    shown += character;
    if (position < column) indent += character == "\t" ? '\t' : ' ';
  }
  refuse("{}:{}: {}\n  {}{}\n  {}^", line_label(at), column + 1, message, shown, line.empty() ? "" : "...",
         indent);
}

std::size_t character_bytes(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0; };
  const int lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  const bool is_overlong = (lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xF0 && byte(1) < 0x90);
  const bool is_unassignable = (lead == 0xED && byte(1) > 0x9F) || (lead == 0xF4 && byte(1) > 0x8F);
  return is_overlong || is_unassignable ? 0 : length;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) shown += take_printable(text);
  return shown;
}

std::string suggest(std::string_view name, const std::vector<std::string_view>& candidates) {
  constexpr std::size_t longest_name = 64;
  if (name.size() < 3 || name.size() > longest_name) return "";
  std::string_view nearest;
  std::size_t least = name.size() < 4 ? 2 : 3;
  for (const std::string_view candidate : candidates) {
    if (candidate.size() > longest_name) continue;
    const std::size_t distance = edit_distance(name, candidate);
    if (distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : fmt::format("; did you mean '{}'?", nearest);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace kirsch::core

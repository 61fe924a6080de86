#include "steps/chain.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/match.h"

namespace kirsch::core {
namespace {

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

class ChainParser {
 public:
  explicit ChainParser(std::string_view text) : text_(text) {}

  std::vector<Step> chain() {
    std::vector<Step> steps;
    for (skip_space(); position_ < text_.size(); skip_space()) {
      if (!accept('.') && !steps.empty()) fail("'.' before the next step");
      Step& step = steps.emplace_back(Step{name("a step, such as tile(...)"), {}});
      list([&] { step.arguments.push_back(argument()); });
    }
    return steps;
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    const std::string_view found = text_.substr(position_, 20);
    const bool is_printable = std::ranges::all_of(found, [](char c) { return c >= ' ' && c <= '~'; });
    refuse("schedule, character {}: expected {}, found {}", position_ + 1, expected,
           found.empty()  ? "the end"
           : is_printable ? fmt::format("'{}'", found)
                          : "other text");
  }

  void skip_space() {
    while (position_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[position_])) != 0)
      ++position_;
  }

  char peek() {
    skip_space();
    return position_ < text_.size() ? text_[position_] : '\0';
  }

  bool accept(char c) {
    if (peek() != c) return false;
    ++position_;
    return true;
  }

  void expect(char c) {
    if (!accept(c)) fail(fmt::format("'{}'", c));
  }

  template <class Item>
  void list(Item item) {
    expect('(');
    while (!accept(')')) {
      item();
      if (peek() != ')' && !accept(',')) fail("',' or ')'");
    }
  }

  std::string name(std::string_view expected) {
    if (!is_name_character(peek()) || std::isdigit(static_cast<unsigned char>(peek())) != 0) fail(expected);
    const std::size_t start = position_;
    while (position_ < text_.size() && is_name_character(text_[position_])) ++position_;
    return std::string(text_.substr(start, position_ - start));
  }

  i64 number() {
    skip_space();
    i64 value = 0;
    const auto [end, error] = std::from_chars(text_.data() + position_, text_.data() + text_.size(), value);
    if (error != std::errc()) fail("a whole number of at most 64 bits");
    position_ = end - text_.data();
    return value;
  }

  std::string quoted() {
    const char quote = text_[position_++];
    std::string value;
    for (; position_ < text_.size() && text_[position_] != quote; ++position_) {
      if (text_[position_] == '\\' && position_ + 1 < text_.size()) ++position_;
      value += text_[position_];
    }
    expect(quote);
    return value;
  }

  Argument argument() {
    Argument result;
    for (;;) {
      const char first = peek();
      if (first == '-' || std::isdigit(static_cast<unsigned char>(first)) != 0) {
        result.value = number();
        return result;
      }
      const bool is_quoted = first == '"' || first == '\'';
      std::string word = is_quoted ? quoted() : name("a number, a name or a string");
      if (result.keyword.empty() && !word.empty() && accept('=')) {
        result.keyword = std::move(word);
        continue;
      }
      if (!is_quoted && (word == "True" || word == "true" || word == "False" || word == "false")) {
        result.value = word[0] == 'T' || word[0] == 't';
      } else if (!is_quoted && word == "panels") {
        result.value = panels();
      } else {
        result.value = std::move(word);
      }
      return result;
    }
  }

  Panels panels() {
    Panels result;
    list([&] {
      std::string index = peek() == '"' || peek() == '\'' ? quoted() : name("an index, as in panels(n=64)");
      expect('=');
      result.emplace_back(std::move(index), number());
    });
    return result;
  }

  std::string_view text_;
  std::size_t position_ = 0;
};

std::string quote_text(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += c;
  }
  return result + '"';
}

std::string print_keyword(const std::string& keyword) {
  const bool is_name = std::ranges::all_of(keyword, is_name_character) &&
                       std::isdigit(static_cast<unsigned char>(keyword[0])) == 0;
  return (is_name ? keyword : quote_text(keyword)) + '=';
}

}  // namespace

std::vector<Step> parse_chain(std::string_view text) { return ChainParser(text).chain(); }

std::string print_step(const Step& step) {
  std::string text = step.name + '(';
  for (const Argument& argument : step.arguments) {
    if (&argument != step.arguments.data()) text += ", ";
    if (!argument.keyword.empty()) text += print_keyword(argument.keyword);
    text += match(
        argument.value, [](i64 number) { return std::to_string(number); },
        [](bool flag) { return std::string(flag ? "True" : "False"); },
        [](const std::string& word) { return quote_text(word); },
        [](const Panels& panels) {
          Step nested{"panels", {}};
          for (const auto& [index, width] : panels) nested.arguments.push_back({index, width});
          return print_step(nested);
        });
  }
  return text + ')';
}

void add_flag(Step& step, const char* keyword, bool is_set) {
  if (is_set) step.arguments.push_back({keyword, true});
}

bool take_final_search(std::vector<Step>& steps) {
  if (steps.empty() || steps.back().name != "search" || !steps.back().arguments.empty()) return false;
  steps.pop_back();
  return true;
}

std::string print_chain(const std::vector<Step>& steps) {
  std::string text;
  for (const Step& step : steps) text += (text.empty() ? "" : ".") + print_step(step);
  return text;
}

}  // namespace kirsch::core

#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "base/arithmetic.h"

namespace kirsch::core {

// JSON text to print. It keeps the JSON library, which is slow to compile, out of the commands' files.
class JsonText {
 public:
  JsonText() = default;  // null
  // Bytes that are not UTF-8 become U+FFFD.
  JsonText(std::string_view text);
  JsonText(const std::string& text) : JsonText(std::string_view(text)) {}
  JsonText(const char* text) : JsonText(std::string_view(text)) {}
  // Null unless it is finite.
  JsonText(double number);
  template <std::integral T>
  JsonText(T value) : text_(fmt::format("{}", value)) {}

  using Members = std::vector<std::pair<std::string_view, JsonText>>;
  static JsonText object(const Members& members);
  static JsonText list(const std::vector<JsonText>& items);
  // `text` is JSON already.
  static JsonText verbatim(std::string text);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

}  // namespace kirsch::core

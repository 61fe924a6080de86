#include "cli/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace kirsch::core {

JsonText::JsonText(std::string_view text)
    : text_(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {}

JsonText::JsonText(double number) : text_(std::isfinite(number) ? fmt::format("{:.6g}", number) : "null") {}

JsonText JsonText::object(const Members& members) {
  std::string text;
  for (const auto& [key, value] : members) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", JsonText(key).text_, value.text_);
  }
  return verbatim("{" + text + "}");
}

JsonText JsonText::list(const std::vector<JsonText>& items) {
  std::string text;
  for (const JsonText& item : items) text += (text.empty() ? "" : ", ") + item.text_;
  return verbatim("[" + text + "]");
}

JsonText JsonText::verbatim(std::string text) {
  JsonText json;
  json.text_ = std::move(text);
  return json;
}

}  // namespace kirsch::core

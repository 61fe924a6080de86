#include "report/html.h"

#include <fmt/core.h>

#include <algorithm>

namespace kirsch::core {

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '&' || c == '<' || c == '>' || c == '"' || c == '\'') {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    } else if (c != '\0') {
      escaped += c;
    }
  }
  return escaped;
}

std::string html_bar(double fraction, std::string_view kind) {
  return fmt::format(R"(<span class="bar {}"><i style="width:{:.2f}%"></i></span>)", kind,
                     100 * std::clamp(fraction, 0.0, 1.0));
}

std::string print_percent(double fraction) {
  return fraction > 0 && fraction < 0.001 ? "&lt;0.1%" : fmt::format("{:.1f}%", 100 * fraction);
}

}  // namespace kirsch::core

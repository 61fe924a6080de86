#pragma once

#include <string>
#include <string_view>

#include "front/kir.h"
#include "impl/schedule.h"

namespace kirsch::core {

struct PageText {
  std::string_view title;
  std::string_view source;  // The program as its user wrote it, or empty.
  StatementLines statements = {};
};

// One HTML page that explains a schedule, and loads nothing from elsewhere. It runs no kernel.
std::string explain_page(const Schedule& schedule, const PageText& text);

}  // namespace kirsch::core

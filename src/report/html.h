#pragma once

#include <string>
#include <string_view>

namespace kirsch::core {

// Text that is safe between tags and inside a quoted attribute.
std::string escape_html(std::string_view text);

// A horizontal bar that fills `fraction` of its track. `kind` is a class of the page's style.
std::string html_bar(double fraction, std::string_view kind = "");

// "12.5%"
std::string print_percent(double fraction);

}  // namespace kirsch::core

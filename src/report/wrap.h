#pragma once

#include <string>
#include <string_view>
#include <vector>

// Text for a terminal of some width.
namespace kirsch::core {

// Characters of the East Asian scripts, and all that follow them in Unicode, count twice.
std::size_t columns_of(std::string_view text);

// Puts as many words on each line as fit, and at least one. Lines after the first start with `hang` spaces.
std::vector<std::string> fill_lines(const std::vector<std::string>& words, std::string_view separator,
                                    std::size_t columns, std::size_t hang);

// The same for any text, which loses its control characters. It is broken at spaces, and within a word that
// no line holds.
std::vector<std::string> wrap(std::string_view text, std::size_t columns, std::size_t hang);

// With an end after each.
std::string join_lines(const std::vector<std::string>& lines);

}  // namespace kirsch::core

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace kirsch::core {

constexpr std::size_t max_source_mebibytes = 16;

// A place in a source text, in bytes from its start.
using Offset = std::uint32_t;

// A text that errors can point into.
class SourceText {
 public:
  // Refuses a text past the size limit.
  SourceText(std::string text, std::string file_name);

  [[nodiscard]] const std::string& text() const { return text_; }
  // Past any byte-order mark.
  [[nodiscard]] Offset start() const { return line_starts_.front(); }
  // "FILE:LINE".
  [[nodiscard]] std::string line_label(Offset at) const;
  // Without its end.
  [[nodiscard]] std::string_view line_at(Offset at) const;

  // Throws "FILE:LINE:COLUMN: message", then the line and a caret.
  [[noreturn]] void refuse_with(Offset at, std::string_view message) const;
  template <class... Args>
  [[noreturn]] void refuse_at(Offset at, fmt::format_string<Args...> format, Args&&... args) const {
    refuse_with(at, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  [[nodiscard]] std::size_t line_of(Offset at) const;

  std::string text_;
  std::string file_name_;
  std::vector<Offset> line_starts_;
};

// The length of the well-formed UTF-8 character that `text` starts with, or 0.
std::size_t character_bytes(std::string_view text);

// With "?" for each control character but the tab, and for each byte that is not UTF-8.
std::string printable(std::string_view text);

// "; did you mean 'NAME'?" for the candidate nearest to `name`, or nothing if none is near.
std::string suggest(std::string_view name, const std::vector<std::string_view>& candidates);

// "1 dimension", "2 dimensions".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace kirsch::core

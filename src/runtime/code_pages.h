#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/error.h"

namespace kirsch::core {

// The system's policy, such as PR_SET_MDWE or SELinux's, keeps memory from becoming executable.
class ExecutionDenied : public Error {
 public:
  using Error::Error;
};

// A copy of position-independent machine code and its data, in pages that can be read and run but not
// written. They are never writable and executable at once.
class CodePages {
 public:
  // Refuses if the system gives no memory, and throws ExecutionDenied if it does not allow running it.
  explicit CodePages(std::span<const std::uint8_t> image);
  CodePages(const CodePages&) = delete;
  CodePages& operator=(const CodePages&) = delete;
  ~CodePages();

  [[nodiscard]] std::byte* start() const { return start_; }

 private:
  std::byte* start_ = nullptr;
  std::size_t bytes_;
};

}  // namespace kirsch::core

#pragma once

#include <memory>
#include <string_view>

namespace kirsch::core {

// C source, compiled by the system's compiler and loaded into this process. The compiler is the words of $CC,
// or else `cc`. No file is left behind.
class CLibrary {
 public:
  explicit CLibrary(std::string_view source);

  // One that the source defines.
  [[nodiscard]] void* symbol(const char* name) const;

 private:
  struct Close {
    void operator()(void* handle) const;
  };
  std::unique_ptr<void, Close> handle_;
};

}  // namespace kirsch::core

#include "runtime/code_pages.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "base/error.h"

namespace kirsch::core {

CodePages::CodePages(std::span<const std::uint8_t> image) : bytes_(image.size()) {
  void* const pages =
      mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) refuse("out of memory: cannot map {} bytes for a kernel's code", bytes_);
  std::memcpy(pages, image.data(), bytes_);
  if (mprotect(pages, bytes_, PROT_READ | PROT_EXEC) != 0) {
    const int error = errno;
    munmap(pages, bytes_);
    if (error == ENOMEM) refuse("out of memory: cannot map {} bytes for a kernel's code", bytes_);
    throw ExecutionDenied(fmt::format("the system does not let this process make memory executable ({})",
                                      std::generic_category().message(error)));
  }
  start_ = static_cast<std::byte*>(pages);
}

CodePages::~CodePages() { munmap(start_, bytes_); }

}  // namespace kirsch::core

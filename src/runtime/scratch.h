#pragma once

#include <cstddef>
#include <memory>

namespace kirsch::core {

// Uninitialised memory, aligned to 64 bytes. From 256 KiB up it is whole huge pages, where the system gives
// them, so that a packed panel takes one TLB entry and fills the sets of a physically indexed cache evenly.
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  // Refuses if the memory cannot be had.
  explicit AlignedBuffer(std::size_t bytes);

  // Null for 0 bytes.
  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  // At least what was asked for.
  [[nodiscard]] std::size_t capacity() const { return memory_ ? memory_.get_deleter().bytes : 0; }

 private:
  struct Release {
    std::size_t bytes;
    void operator()(std::byte* memory) const;
  };
  std::unique_ptr<std::byte, Release> memory_;
};

// An AlignedBuffer borrowed from the process's store, to which it returns when this is destroyed. The store
// keeps the most recently used buffers, within these bounds. Safe from any thread, and across a fork.
class Scratch {
 public:
  static constexpr std::size_t max_kept_buffers = 32;
  static constexpr std::size_t max_kept_bytes = std::size_t{512} << 20;

  Scratch() = default;
  // Allocates only if no kept buffer is large enough. Refuses if the memory cannot be had.
  explicit Scratch(std::size_t bytes);
  Scratch(Scratch&&) = default;
  Scratch& operator=(Scratch&& other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~Scratch();

  [[nodiscard]] std::byte* data() const { return buffer_.data(); }

 private:
  AlignedBuffer buffer_;
};

// The bytes in the store that nobody is borrowing, by which tests see that it is bounded.
std::size_t kept_scratch_bytes();

}  // namespace kirsch::core

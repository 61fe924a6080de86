#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace kirsch::core::x86 {

// A module's constants, each once. They grow downwards from the start of the code, so that an entry's place
// is known as soon as it is added.
class DataSection {
 public:
  // The entry's offset from the start of the code, which is negative. It is aligned to its size, a power of
  // two.
  int add(std::span<const std::uint8_t> bytes);

  // Each entry's bytes and offset.
  [[nodiscard]] const std::map<std::vector<std::uint8_t>, int>& entries() const { return entries_; }
  // What comes before the code: a multiple of 64 bytes.
  [[nodiscard]] std::vector<std::uint8_t> image() const;

 private:
  std::map<std::vector<std::uint8_t>, int> entries_;
  int size_ = 0;
};

}  // namespace kirsch::core::x86

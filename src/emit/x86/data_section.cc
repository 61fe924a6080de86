#include "emit/x86/data_section.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace kirsch::core::x86 {

int DataSection::add(std::span<const std::uint8_t> bytes) {
  const auto [entry, is_new] = entries_.try_emplace({bytes.begin(), bytes.end()});
  if (is_new) {
    size_ = static_cast<int>(round_up(size_ + std::ssize(bytes), std::ssize(bytes)));
    entry->second = -size_;
  }
  return entry->second;
}

std::vector<std::uint8_t> DataSection::image() const {
  std::vector<std::uint8_t> bytes(round_up(size_, 64));
  for (const auto& [entry, offset] : entries_) std::ranges::copy(entry, bytes.end() + offset);
  return bytes;
}

}  // namespace kirsch::core::x86

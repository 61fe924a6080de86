#pragma once

#include <bit>
#include <string_view>

#include "base/arithmetic.h"

namespace kirsch::core {

// 64-bit FNV-1a. It shares nothing with the hash of a Spec, so the two do not collide together. Fingerprints
// are stored: a change here needs a new database version.
class Fingerprint {
 public:
  template <class... Values>
  Fingerprint& add(const Values&... values) {
    (add_one(values), ...);
    return *this;
  }
  [[nodiscard]] i64 value() const { return static_cast<i64>(state_); }

 private:
  template <class T>
  void add_one(const T& value) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      add_one(std::string_view(value).size());
      for (const char byte : std::string_view(value)) add_byte(static_cast<unsigned char>(byte));
    } else if constexpr (std::is_same_v<T, double>) {
      add_one(std::bit_cast<u64>(value));
    } else {
      for (int shift = 0; shift < 64; shift += 8) add_byte((static_cast<u64>(value) >> shift) & 0xff);
    }
  }
  void add_byte(u64 byte) { state_ = (state_ ^ byte) * 0x100000001b3U; }

  u64 state_ = 0xcbf29ce484222325U;
};

}  // namespace kirsch::core

#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

// A thread's rounding, and whether it flushes subnormals.
namespace kirsch::core {

#if defined(__x86_64__)
using FloatMode = unsigned;
inline FloatMode current_float_mode() {
  constexpr unsigned exception_flags = 0x3f;
  return _mm_getcsr() & ~exception_flags;
}
inline void adopt_float_mode(FloatMode mode) {
  if (mode != current_float_mode()) _mm_setcsr(mode);
}
#else
using FloatMode = std::fenv_t;
inline FloatMode current_float_mode() {
  FloatMode mode;
  std::fegetenv(&mode);
  return mode;
}
inline void adopt_float_mode(const FloatMode& mode) { std::fesetenv(&mode); }
#endif

}  // namespace kirsch::core

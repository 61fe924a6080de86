#pragma once

#include <cstdint>

namespace kirsch::core {

// Avx2 includes FMA, F16C and BMI2; Avx512 adds the F, VL, DQ and BW parts. Generic is plain C, with
// vectors of 16 bytes.
enum class Isa : std::uint8_t { Generic, Neon, Avx2, Avx512 };

}  // namespace kirsch::core

#pragma once

#include <cstdint>
#include <stdexcept>

#define KIRSCH_API __attribute__((visibility("default")))

namespace kirsch {

// Every refusal of a caller's input. The message names the cause.
class KIRSCH_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An Impl has no cost: it has a hole, overfills a level, or has a leaf that the target lacks.
class KIRSCH_API UnscheduledSpecError : public Error {
 public:
  using Error::Error;
};

// Element types. The values are stored in files, and never change. C64 and C128 are laid out as
// std::complex<float> and std::complex<double>.
enum class DType : std::uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
  C64,
  C128
};

}  // namespace kirsch

#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <kirsch/types.hpp>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace kirsch {

// Describes an operand. A blocked one is described as it is stored, with its block as a last dimension.
struct Tensor {
  std::vector<std::int64_t> shape;
  std::string name;
  DType type = DType::F32;
  std::vector<std::int64_t> strides;  // In elements. Empty means row-major.
  bool is_constant = false;
  bool operator==(const Tensor&) const = default;
};

// The element type of a C++ type.
template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DType dtype_of() {
  constexpr int step = sizeof(T) == 1 ? 0 : sizeof(T) == 2 ? 1 : sizeof(T) == 4 ? 2 : 3;
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return DType::Bool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::F32 : DType::F64;
  return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? DType::I8 : DType::U8) + step);
}

template <class T>
  requires std::is_same_v<const T, const std::complex<float>> ||
           std::is_same_v<const T, const std::complex<double>>
constexpr DType dtype_of() {
  return sizeof(T) == 8 ? DType::C64 : DType::C128;
}

// An array in the caller's memory. It copies its shape and strides, and never allocates. `data` is the
// first element's address, with any alignment. A view of const memory cannot be an output.
class KIRSCH_API View {
 public:
  static constexpr std::size_t max_rank = 32;
  using Numbers = std::span<const std::int64_t>;

  // Strides are in bytes, and may be negative or zero. Empty strides mean row-major.
  View(void* data, DType type, Numbers shape, Numbers byte_strides = {});
  View(const void* data, DType type, Numbers shape, Numbers byte_strides = {});
  template <class T>
  View(T* data, std::initializer_list<std::int64_t> shape,
       std::initializer_list<std::int64_t> byte_strides = {})
      : View(data, dtype_of<T>(), {shape.begin(), shape.size()},
             {byte_strides.begin(), byte_strides.size()}) {}
  // Memory that is laid out as `tensor` says.
  View(void* data, const Tensor& tensor);
  View(const void* data, const Tensor& tensor);

  [[nodiscard]] void* data() const { return data_; }
  [[nodiscard]] DType type() const { return type_; }
  [[nodiscard]] bool is_writable() const { return is_writable_; }
  [[nodiscard]] Numbers shape() const { return {shape_, rank_}; }
  [[nodiscard]] Numbers byte_strides() const { return {byte_strides_, rank_}; }

 private:
  void* data_;
  DType type_;
  bool is_writable_ = true;
  std::uint32_t rank_;
  std::int64_t shape_[max_rank];
  std::int64_t byte_strides_[max_rank];
};

}  // namespace kirsch

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace bench {

enum class Precision { F32, F64 };

constexpr int element_bytes(Precision precision) { return precision == Precision::F32 ? 4 : 8; }
constexpr const char* type_name(Precision precision) { return precision == Precision::F32 ? "f32" : "f64"; }

// An array of floats or doubles on a 64-byte boundary.
class Array {
 public:
  Array(Precision precision, std::int64_t size);

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return size_ * element_bytes(precision_); }
  [[nodiscard]] void* data() const { return data_.get(); }
  [[nodiscard]] double operator[](std::int64_t i) const {
    return precision_ == Precision::F32 ? static_cast<float*>(data())[i] : static_cast<double*>(data())[i];
  }

  // Uniform in [-1, 1).
  void fill_randomly(std::uint64_t seed);
  void fill_with_nan();

 private:
  Precision precision_;
  std::int64_t size_;
  std::unique_ptr<void, decltype(&std::free)> data_;
};

// output[m, n] = left[m, k] x right[k, n], all row-major.
struct Matmul {
  std::int64_t m, k, n;
};

// One square NHWC image, and constant filters laid out as [kernel, kernel, channels / groups, filters].
struct Conv {
  std::int64_t channels, size, filters, kernel, stride, pad, groups;

  [[nodiscard]] std::int64_t output_size() const { return (size + 2 * pad - kernel) / stride + 1; }
};

using Shape = std::variant<Matmul, Conv>;

// "MxKxN", or a convolution's seven numbers likewise.
std::string to_string(const Shape& shape);

// One row of the benchmark. Every contender reads and writes these same arrays.
struct Problem {
  Problem(const Shape& shape, Precision precision, int threads);

  // The number of products in an element of the output.
  [[nodiscard]] std::int64_t depth() const;
  [[nodiscard]] double flops() const { return 2.0 * depth() * output.size(); }
  [[nodiscard]] double bytes() const { return left.bytes() + right.bytes() + output.bytes(); }
  // One element of the output, by the definition.
  [[nodiscard]] double expected(std::int64_t element) const;
  // The problem as a .kir program, whose tensors are (left, right, output) or (image, filters, output).
  [[nodiscard]] std::string source() const;

  Shape shape;
  Precision precision;
  int threads;
  Array left, right, output;
};

}  // namespace bench

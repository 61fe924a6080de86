#include "problem.h"

#include <fmt/core.h>

#include <cstring>
#include <new>

namespace bench {
namespace {

struct Sizes {
  std::int64_t left, right, output, depth;
};

Sizes sizes_of(const Matmul& p) { return {p.m * p.k, p.k * p.n, p.m * p.n, p.k}; }

Sizes sizes_of(const Conv& p) {
  const std::int64_t depth = p.kernel * p.kernel * (p.channels / p.groups);
  return {p.size * p.size * p.channels, depth * p.filters, p.output_size() * p.output_size() * p.filters,
          depth};
}

Sizes sizes_of(const Shape& shape) {
  return std::visit([](const auto& p) { return sizes_of(p); }, shape);
}

double define(const Matmul& p, const Array& left, const Array& right, std::int64_t element) {
  double sum = 0;
  for (std::int64_t k = 0; k < p.k; ++k)
    sum += left[element / p.n * p.k + k] * right[k * p.n + element % p.n];
  return sum;
}

double define(const Conv& p, const Array& image, const Array& filters, std::int64_t element) {
  const std::int64_t f = element % p.filters;
  const std::int64_t pixel = element / p.filters;
  const std::int64_t group_channels = p.channels / p.groups;
  const std::int64_t first_channel = f / (p.filters / p.groups) * group_channels;
  double sum = 0;
  for (std::int64_t tap = 0; tap < p.kernel * p.kernel; ++tap) {
    const std::int64_t h = pixel / p.output_size() * p.stride + tap / p.kernel - p.pad;
    const std::int64_t w = pixel % p.output_size() * p.stride + tap % p.kernel - p.pad;
    if (h < 0 || h >= p.size || w < 0 || w >= p.size) continue;
    for (std::int64_t c = 0; c < group_channels; ++c) {
      sum += image[(h * p.size + w) * p.channels + first_channel + c] *
             filters[(tap * group_channels + c) * p.filters + f];
    }
  }
  return sum;
}

std::string source_of(const Matmul& p, const char* type) {
  return fmt::format(
      "input left: {0}[{1}, {2}]\ninput right: {0}[{2}, {3}]\n"
      "output output[m, n] = sum[k](left[m, k] * right[k, n])\n",
      type, p.m, p.k, p.n);
}

std::string source_of(const Conv& p, const char* type) {
  const std::int64_t group_channels = p.channels / p.groups;
  const bool depthwise = group_channels == 1 && p.filters == p.channels;
  const std::string channel = depthwise ? "f"
                              : p.groups == 1
                                  ? "c"
                                  : fmt::format("f // {} * {} + c", p.filters / p.groups, group_channels);
  std::string pixel =
      fmt::format("image[n, {0} * h + r - {1}, {0} * w + s - {1}, {2}]", p.stride, p.pad, channel);
  if (p.pad > 0) pixel = fmt::format("pad({}, 0)", pixel);
  const char* summed = depthwise ? "r, s" : "r, s, c";
  return fmt::format(
      "input image: {0}[1, {1}, {1}, {2}]\nconst filters: {0}[{3}, {3}, {4}{5}]\n"
      "output output[n, h < {6}, w < {6}, f] = sum[{7}]({8} * filters[{7}, f])\n",
      type, p.size, p.channels, p.kernel, depthwise ? "" : fmt::format("{}, ", group_channels), p.filters,
      p.output_size(), summed, pixel);
}

template <class T>
void fill_uniformly(T* values, std::int64_t size, std::uint64_t state) {
  for (std::int64_t i = 0; i < size; ++i) {
    state = state * 6364136223846793005U + 1442695040888963407U;  // Knuth's MMIX generator.
    values[i] = static_cast<T>(static_cast<std::int64_t>(state)) * T{0x1p-63};
  }
}

}  // namespace

Array::Array(Precision precision, std::int64_t size)
    : precision_(precision), size_(size), data_(std::aligned_alloc(64, (bytes() + 63) / 64 * 64), std::free) {
  if (!data_) throw std::bad_alloc();
}

void Array::fill_randomly(std::uint64_t seed) {
  if (precision_ == Precision::F32) {
    fill_uniformly(static_cast<float*>(data()), size_, seed);
  } else {
    fill_uniformly(static_cast<double*>(data()), size_, seed);
  }
}

void Array::fill_with_nan() { std::memset(data(), 0xff, bytes()); }

std::string to_string(const Shape& shape) {
  if (const auto* p = std::get_if<Matmul>(&shape)) return fmt::format("{}x{}x{}", p->m, p->k, p->n);
  const auto& p = std::get<Conv>(shape);
  return fmt::format("{}x{}x{}x{}x{}x{}x{}", p.channels, p.size, p.filters, p.kernel, p.stride, p.pad,
                     p.groups);
}

Problem::Problem(const Shape& shape, Precision precision, int threads)
    : shape(shape),
      precision(precision),
      threads(threads),
      left(precision, sizes_of(shape).left),
      right(precision, sizes_of(shape).right),
      output(precision, sizes_of(shape).output) {
  left.fill_randomly(1);
  right.fill_randomly(2);
}

std::int64_t Problem::depth() const { return sizes_of(shape).depth; }

double Problem::expected(std::int64_t element) const {
  return std::visit([&](const auto& p) { return define(p, left, right, element); }, shape);
}

std::string Problem::source() const {
  return std::visit([&](const auto& p) { return source_of(p, type_name(precision)); }, shape);
}

}  // namespace bench

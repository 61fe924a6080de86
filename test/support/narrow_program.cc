#include "support/narrow_program.h"

#include <fmt/format.h>

#include "support/random.h"

namespace kirsch::core {
namespace {

class NarrowWriter {
 public:
  NarrowWriter(u64 seed, double dynamic_chance)
      : random_(seed), dynamic_chance_(dynamic_chance), has_one_pixel_(seed % 4 == 3) {}

  std::string write() && {
    (this->*random_.pick({&NarrowWriter::matmul, &NarrowWriter::matmul, &NarrowWriter::convolution,
                          &NarrowWriter::blocks, &NarrowWriter::blocks, &NarrowWriter::halves,
                          &NarrowWriter::image, &NarrowWriter::image, &NarrowWriter::image,
                          &NarrowWriter::resampling}))();
    return std::move(text_);
  }

 private:
  // A size that constants have is never dynamic.
  void size(const char* name, std::initializer_list<int> values, bool may_vary = false) {
    text_ += fmt::format("{} {} = {}\n", may_vary && random_.chance(dynamic_chance_) ? "dynamic" : "size",
                         name, random_.pick(values));
  }

  std::string declare(bool is_constant, const std::string& type, const std::string& shape,
                      bool may_transpose = true) {
    std::string name = fmt::format("t{}", tensors_++);
    text_ += fmt::format("{} {}: {}[{}]{}\n", is_constant ? "const" : "input", name, type, shape,
                         may_transpose && random_.chance(0.25) ? " col_major" : "");
    return name;
  }

  std::string read(bool is_constant, const std::string& type, const std::string& shape,
                   const std::string& subscripts) {
    return fmt::format("{}[{}]", declare(is_constant, type, shape), subscripts);
  }

  std::string byte_type() { return random_.pick({"u8", "i8"}); }
  std::string narrow_type() { return random_.pick({"u8", "i8", "u8", "i8", "u8", "i8", "i16", "u16"}); }

  // The same element, with a narrower range or an offset.
  std::string altered(std::string value, const std::string& zero_point) {
    value = fmt::format("i32({})", value);
    if (random_.chance(0.4)) {
      value = fmt::format(
          fmt::runtime(random_.pick({"({} >> 1)", "({} >> 2)", "({} & 15)", "({} & 63)", "({} & 127)",
                                     "clip({}, -64, 64)", "clip({}, -65, 64)", "clip({}, -127, 127)",
                                     "clip({}, 0, 128)", "({} >> 4)", "(-{})"})),
          value);
    }
    if (random_.chance(0.25)) return fmt::format("({} - {})", value, random_.pick({1, 8, 128, -3}));
    return random_.chance(0.25)
               ? fmt::format("({} {} i32({}))", value, random_.pick({'-', '-', '+'}), zero_point)
               : value;
  }

  std::string finished(const std::string& sum) {
    return fmt::format(fmt::runtime(random_.pick({"{}", "{}", "{}", "u8(clip({} >> 9, 0, 255))",
                                                  "f32({}) * 0.5", "i64({})", "i16({})"})),
                       sum);
  }

  void matmul() {
    const bool is_constant = random_.chance(0.7);
    size("M", {1, 2, 5, 7, 13}, true);
    size("N", {1, 3, 8, 16, 19, 48, 70}, !is_constant);
    size("K", {2, 3, 4, 16, 31, 32, 64, 66, 128}, !is_constant);
    const std::string a = read(false, narrow_type(), "M, K", "m, k");
    const std::string a_zero = random_.chance(0.5) ? read(false, byte_type(), "M", "m")
                                                   : declare(random_.chance(0.5), byte_type(), "");
    const std::string b = read(is_constant, narrow_type(), "K, N", "k, n");
    const std::string b_zero = read(is_constant, byte_type(), "N", "n");
    const std::string left = altered(a, a_zero);
    const std::string product = fmt::format("{} * {}", left, altered(b, b_zero));
    text_ += fmt::format("output y[m, n] = {}\n", finished(fmt::format("sum[k]({})", product)));
    if (random_.chance(0.2)) text_ += fmt::format("output z[n, m] = sum[k]({} * i32({}))\n", left, b);
  }

  void convolution() {
    size("H", {3, 4, 7}, true);
    size("C", {1, 3, 4, 8, 20});
    size("F", {2, 8, 16, 21});
    const bool is_last = random_.chance(0.7);
    const bool is_depthwise = random_.chance(0.3);
    const std::string type = is_depthwise ? narrow_type() : byte_type();
    const std::string pixels = has_one_pixel_ ? "1, 1" : "2 * H, 6";
    const std::string image = declare(false, type, is_last ? pixels + ", C" : "C, " + pixels, false);
    const std::string zero = declare(random_.chance(0.5), type, "");
    const std::string place =
        fmt::format("{} * h + {} * r - 1, w + s - 1", random_.between(1, 2), random_.pick({1, 1, 2}));
    const std::string padded = fmt::format("pad({}[{}], {})", image, is_last ? place + ", c" : "c, " + place,
                                           random_.pick<std::string>({"0", "0", "3", zero}));
    const bool is_constant = random_.chance(0.8);
    const std::string kept = is_depthwise ? "c" : "f";
    const std::string filter = is_depthwise ? read(is_constant, narrow_type(), "3, 3, C", "r, s, c")
                                            : read(is_constant, byte_type(), "F, C, 3, 3", "f, c, r, s");
    const std::string filter_zero = read(is_constant, byte_type(), is_depthwise ? "C" : "F", kept);
    const std::string left = altered(padded, zero);
    text_ += fmt::format("output y[{}] = {}\n", is_last ? "h < H, w < 6, " + kept : kept + ", h < H, w < 6",
                         finished(fmt::format("sum[{}r, s]({} * {})", is_depthwise ? "" : "c, ", left,
                                              altered(filter, filter_zero))));
  }

  // Fields of 2, 4 or 6 bits, in either order, or whole bytes.
  std::string unpacked(bool is_constant, const std::string& shape, const std::string& place) {
    const auto field = [&](int bits) {
      const int count = 8 / bits;
      const bool is_adjacent = random_.chance(0.5);
      const std::string byte =
          read(is_constant, "u8", fmt::format("{}, K // {}", shape, count),
               fmt::format("{}, k {} {}", place, is_adjacent ? "//" : "%",
                           is_adjacent ? fmt::format("{}", count) : fmt::format("(K // {})", count)));
      return fmt::format(
          "((i32({}) >> ({} * {})) & {})", byte, bits,
          is_adjacent ? fmt::format("(k % {})", count) : fmt::format("(k // (K // {}))", count),
          (1 << bits) - 1);
    };
    const i64 kind = random_.between(0, 8);
    if (kind == 6 && is_constant) {
      const int count = random_.pick({2, 4});
      const std::string byte =
          read(true, "u8", fmt::format("(N + {0} - 1) // {0}{1}, K", count, shape.substr(1)),
               fmt::format("n // {}{}, k", count, place.substr(1)));
      return fmt::format("((i32({}) >> ({} * (n % {}))) & {})", byte, 8 / count, count,
                         (1 << (8 / count)) - 1);
    }
    if (kind == 7) {
      const std::string byte = read(is_constant, "u8", shape + ", (K + 2) // 3", place + ", k // 3");
      return fmt::format("(i32({}) // i32(1 + 5 * (k % 3)) % 6)", byte);
    }
    if (kind == 0)
      return fmt::format("i32({})", read(is_constant, byte_type(), shape + ", K", place + ", k"));
    const std::string low = field(kind == 1 ? 2 : 4);
    return kind == 2 ? fmt::format("({} | ({} << 4))", low, field(2)) : low;
  }

  void blocks() {
    const bool is_constant = random_.chance(0.8);
    size("M", {1, 3, 6, 9}, true);
    size("N", {1, 5, 16, 24, 40}, !is_constant);
    size("B", {1, 2, 3, 5}, !is_constant);
    size("K", {8, 16, 24, 32, 32, 64, 128});
    const bool has_parts = random_.chance(0.3);
    const std::string shape = has_parts ? "B, 2" : "B";
    const std::string place = has_parts ? "b, j" : "b";
    const std::string x = read(false, random_.pick({"i8", "i8", "i8", "u8", "f32"}), "M, " + shape + ", K",
                               "m, " + place + ", k");
    const bool is_real = text_.find("f32") != std::string::npos;
    std::string w = unpacked(is_constant, "N, " + shape, "n, " + place);
    if (random_.chance(0.3)) {
      text_ += fmt::format("let q[n < N, {}, k < K] = {}\n", place, w);
      w = fmt::format("q[n, {}, k]", place);
    }
    const std::string zero =
        fmt::format("i32({} & 15)", read(is_constant, "u8", "N, " + shape, "n, " + place));
    w = fmt::format("({} - {})", w, random_.pick<std::string>({"0", "8", "8", zero}));
    std::string sum = fmt::format("sum[k]({} * {}({}))", x, is_real ? "f32" : "i32", w);
    if (has_parts)
      sum = fmt::format("sum[j]({}({}) * {})", is_real ? "f32" : "i32",
                        read(is_constant, "i8", "N, B, 2", "n, b, j"), sum);
    const bool is_scaled = is_real || random_.chance(0.5);
    const std::string x_scale = read(false, is_scaled ? "f32" : "i32", "M, B", "m, b");
    const std::string w_scale =
        read(is_constant, is_scaled ? random_.pick({"f32", "f16"}) : "i8", "N, B", "n, b");
    std::string term = fmt::format("{} * {} * {}({})", x_scale, w_scale, is_scaled ? "f32" : "i32", sum);
    if (!is_real && random_.chance(0.2))
      term +=
          fmt::format(" - {}(sum[{}k]({} * {}))", is_scaled ? "f32" : "i32", has_parts ? "j, " : "", x, zero);
    text_ +=
        fmt::format("output y[m, n] = {}[b]({})\n", is_scaled || random_.chance(0.8) ? "sum" : "max", term);
  }

  void halves() {
    const bool is_constant = random_.chance(0.7);
    size("M", {1, 7, 30}, true);
    size("N", {5, 24, 50}, !is_constant);
    size("K", {4, 32, 68});
    const bool slides = random_.chance(0.3);
    const std::string x = declare(false, random_.pick({"f16", "bf16", "f32"}), "M, K");
    std::string w =
        fmt::format("f32({})", read(is_constant, random_.pick({"f16", "bf16", "i8"}), "K, N", "k, n"));
    if (random_.chance(0.4)) {
      const std::string codes = unpacked(is_constant, "N", "n");
      w = fmt::format("f32({} - 8) * {}", codes, read(is_constant, "f32", "N, K // 4", "n, k // 4"));
    }
    text_ += fmt::format("let w[k < K, n < N] = {}\n", w);
    text_ += fmt::format("output y[m < M, n] = sum[k{}](f32(pad({}[m{}, k], 1)) * w[k, n])\n",
                         slides ? ", r < 3" : "", x, slides ? " + r - 1" : "");
  }

  std::string pixel(const std::string& image) {
    const std::string channel = channels_ > 0 ? fmt::format(", {}", random_.between(0, channels_ - 1)) : "";
    if (random_.chance(0.6)) return fmt::format("{}[i, j{}]", image, channel);
    const i64 down = random_.between(-1, 1);
    return fmt::format("pad({}[i + {}, j + {}{}], {})", image, down, random_.between(-2, 2), channel,
                       random_.pick({0, 0, 100}));
  }

  std::string expression(int depth) {
    if (depth == 0) {
      if (random_.chance(0.1))
        return fmt::format("i32({})", random_.pick({"j % 2", "i % 2", "j", "(i + j) % 3"}));
      const std::string value = pixel(random_.pick(images_));
      return fmt::format("{}({})", random_.pick({"i32", "i32", "i16", "u16", "u8", "i8", "i64", "u32"}),
                         value);
    }
    const std::string a = expression(depth - 1);
    const std::string b = expression(static_cast<int>(random_.between(0, depth - 1)));
    return fmt::format(fmt::runtime(random_.pick({"({0} + {1})",
                                                  "({0} - {1})",
                                                  "({0} * 3 + {1})",
                                                  "({0} * 4)",
                                                  "({0} * 6 - {1} * 6)",
                                                  "({1} - 5 * {0} - 5 * {1})",
                                                  "({0} * {1})",
                                                  "({0} >> 1)",
                                                  "({0} >> 7)",
                                                  "({0} << 3)",
                                                  "({0} & {1})",
                                                  "({0} ^ {1})",
                                                  "({0} & 15)",
                                                  "(~{0})",
                                                  "abs({0} - {1})",
                                                  "minimum({0}, {1})",
                                                  "maximum({0}, {1})",
                                                  "clip({0}, 0, 100)",
                                                  "({0} // 9)",
                                                  "({0} // 16)",
                                                  "({0} % 7)",
                                                  "({0} % 4)",
                                                  "where({0} < {1}, {0}, {1})",
                                                  "where({0} == 0, {1}, 5)",
                                                  "u8({0})",
                                                  "i8({0})",
                                                  "i16({0})",
                                                  "u16({0})"})),
                       a, b);
  }

  void image() {
    size("H", {1, 3, 4}, true);
    size("W", {16, 31, 32, 33, 70, 131, 300}, true);
    channels_ = random_.chance(0.4) ? random_.between(2, 4) : 0;
    const std::string shape = channels_ > 0 ? fmt::format("H, W, {}", channels_) : "H, W";
    for (i64 left = random_.between(1, 2); left > 0; --left)
      images_.push_back(declare(false, narrow_type(), shape, false));
    std::string value = expression(static_cast<int>(random_.between(1, 3)));
    for (i64 channel = random_.chance(0.6) ? channels_ : 0; channel-- > 0;) {
      const i64 weight = random_.between(2, 3);
      value +=
          fmt::format(" {} {} * i32({}[i, j, {}])", random_.pick({'+', '-'}), weight, images_[0], channel);
    }
    if (random_.chance(0.3)) {
      text_ += fmt::format("let u[i < H, j < W] = {}\n", value);
      const std::string tap = declare(true, random_.pick({"u8", "i8", "i32"}), "3");
      value = fmt::format(fmt::runtime(random_.pick({"sum[r]({}[r] * pad(u[i, j + r - 1], 0))",
                                                     "max[r < 3](pad(u[i + r - 1, j], 1))",
                                                     "min[r < 2](pad(u[i, j - r], 0))"})),
                          tap);
    }
    if (random_.chance(0.1)) {
      text_ += fmt::format("output y[i < H] = {}(sum[j < W]({}))\n", narrow_type(), value);
    } else if (random_.chance(0.2)) {
      const std::string other = expression(1);
      text_ += fmt::format("output y[i < H, j < W, c < {}] = {}(where(c == 0, {}, {}))\n",
                           random_.between(2, 4), narrow_type(), value, other);
    } else {
      text_ += fmt::format("output y[i < H, j < W] = {}({})\n", random_.chance(0.9) ? narrow_type() : "i32",
                           value);
    }
  }

  // Rows, and then columns, at computed positions.
  void resampling() {
    size("H", {2, 5, 20});
    size("W", {3, 18, 40});
    size("C", {1, 3, 4, 20});
    const std::string image = declare(false, narrow_type(), "H, W, C");
    const std::string given = declare(random_.chance(0.5), "u8", "23");
    const auto position = [&](const char* index, const char* extent) {
      return fmt::format(fmt::runtime(random_.pick({"i32({0} * ({1} - 1) // 23)", "i32({2}[{0}]) % ({1} - 1)",
                                                    "i32({2}[{0}]) % ({1} - 1) - 1"})),
                         index, extent, given);
    };
    text_ += fmt::format("let v[i < 23] = {}\n", position("i", "H"));
    text_ += fmt::format("let u[j < 23] = {}\n", position("j", "W"));
    text_ += fmt::format("let t[i, w, c] = (v[i] & 3) * {0}[v[i], w, c] + {0}[v[i] + 1, w, c]\n", image);
    text_ += fmt::format("output y[i, j, c] = {}(t[i, u[j], c] - t[i, u[j] + 1, c])\n", narrow_type());
  }

  Random random_;
  double dynamic_chance_;
  bool has_one_pixel_;  // A convolution's image, whose channels are then side by side in any order.
  std::string text_;
  int tensors_ = 0;
  std::vector<std::string> images_;
  i64 channels_ = 0;
};

}  // namespace

std::string random_narrow_program(u64 seed, double dynamic_chance) {
  return NarrowWriter(seed, dynamic_chance).write();
}

}  // namespace kirsch::core

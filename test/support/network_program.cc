#include "support/network_program.h"

#include <fmt/format.h>

namespace kirsch::core {
namespace {

class NetworkWriter {
 public:
  NetworkWriter(Random& random, bool is_dynamic) : random_(random) {
    text_ = fmt::format("{} N = 2\ninput x: f64[N, {}, {}, {}]\n", is_dynamic ? "dynamic" : "size", channels_,
                        height_, width_);
  }

  std::string write() && {
    using Layer = void (NetworkWriter::*)();
    for (i64 left = random_.between(2, 5); left > 0; --left) {
      (this->*random_.pick<Layer>({&NetworkWriter::convolve, &NetworkWriter::convolve,
                                   &NetworkWriter::multiply_in_chain, &NetworkWriter::transpose,
                                   &NetworkWriter::slice, &NetworkWriter::gather, &NetworkWriter::join,
                                   &NetworkWriter::center, &NetworkWriter::scan}))();
      if (random_.chance(0.15)) add_output();
    }
    add_output();
    return std::move(text_);
  }

 private:
  std::string new_name(std::string_view stem) { return fmt::format("{}{}", stem, ++count_); }

  // `@` stands for the last layer.
  void add_layer(std::string formula, std::string name = "") {
    for (std::size_t at = 0; (at = formula.find('@', at)) != std::string::npos;)
      formula.replace(at, 1, last_);
    last_ = name.empty() ? new_name("t") : std::move(name);
    text_ += fmt::format("let {}[n < N, c < {}, h < {}, w < {}] = {}\n", last_, channels_, height_, width_,
                         formula);
  }

  void add_output() {
    text_ += fmt::format("output {}[n, c, h, w] = {}[n, c, h, w]\n", new_name("y"), last_);
  }

  // Read as name[a, b, r]: a constant, or something computed from some.
  std::string weights(i64 rows, i64 columns, i64 taps) {
    std::string name = new_name("k");
    text_ += fmt::format("const {}: f64[{}, {}, {}]\n", name, rows, columns, taps);
    for (i64 left = random_.pick({0, 0, 1, 2}); left > 0; --left) {
      const std::string formula = random_.pick<std::string>(
          {"{0}[a, b, r] * 2 + (a + b) % 3", "{0}[a, b, r] - max[j]({0}[a, j, r])", "{0}[{1} - 1 - a, b, r]",
           "{0}[a, b, r] + pad({0}[a, b - 1, r], 1)", "sum[j]({0}[a, j, r] * {0}[a, j, 0]) * {0}[0, b, 0]"});
      const std::string source = std::exchange(name, new_name("k"));
      text_ += fmt::format("let {}[a < {}, b < {}, r < {}] = {}\n", name, rows, columns, taps,
                           fmt::format(fmt::runtime(formula), source, rows));
    }
    return name;
  }

  void convolve() {
    const i64 filters = random_.pick({3, 8, 16, 19});
    const std::string kernel = weights(filters, std::exchange(channels_, filters), random_.pick({1, 3}));
    add_layer(fmt::format("sum[d, r](pad(@[n, d, h, w + r - 1], 0) * {}[c, d, r])", kernel));
  }

  void multiply_in_chain() {
    const std::string first = weights(24, channels_, 1);
    channels_ = random_.pick({9, 17});
    add_layer(fmt::format("sum[d, e](@[n, d, h, w] * {}[e, d, 0] * {}[c, e, 0]) + 1", first,
                          weights(channels_, 24, 1)));
  }

  void transpose() {
    const bool swaps_channels = random_.chance(0.5);
    std::swap(swaps_channels ? channels_ : height_, width_);
    add_layer(swaps_channels ? "@[n, w, h, c]" : "@[n, c, w, h] - 1");
  }

  void slice() {
    const i64 channel = random_.between(0, channels_ / 2);
    const i64 column = random_.between(0, width_ - 1);
    channels_ -= channel;
    width_ = random_.between(1, width_ - column);
    add_layer(fmt::format("@[n, c + {}, h, w + {}]", channel, column));
  }

  void gather() {
    const std::string rows = new_name("rows");
    const i64 earlier = std::exchange(height_, random_.between(1, 7));
    text_ += fmt::format("let {}[h < {}] = h * h % {}\n", rows, height_, earlier);
    add_layer(fmt::format("@[n, c, {}[h], w]", rows));
  }

  void join() {
    const i64 earlier = std::exchange(channels_, 2 * channels_);
    add_layer(fmt::format("pad(@[n, c, h, w], -@[n, c - {}, h, w])", earlier));
  }

  void center() {
    add_layer(random_.pick<std::string>(
        {"@[n, c, h, w] - max[d](@[n, d, h, w])", "@[n, c, h, w] - min[i, j](@[n, c, i, j])"}));
  }

  void scan() {
    const std::string name = new_name("t");
    add_layer(fmt::format("@[n, c, h, w] + pad({}[n, c, h - 1, w], 0)", name), name);
  }

  Random& random_;
  i64 channels_ = random_.pick({1, 3, 9, 16});
  i64 height_ = random_.between(1, 6);
  i64 width_ = random_.pick({1, 5, 9, 17});
  std::string last_ = "x";
  std::string text_;
  int count_ = 0;
};

}  // namespace

std::string random_network(Random& random, bool is_dynamic) {
  return NetworkWriter(random, is_dynamic).write();
}

}  // namespace kirsch::core

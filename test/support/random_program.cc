#include "support/random_program.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "graph/layout.h"
#include "support/random.h"

namespace kirsch::core {
namespace {

using Text = std::string;

struct NamedIndex {
  Text name;
  Size size;
};
using NamedIndices = std::vector<NamedIndex>;

struct NamedTensor {
  Text name;
  DType type;
  Shape shape;
};

void append_item(Text& list, const Text& item) { list += (list.empty() ? "" : ", ") + item; }
Text number(Size value) {
  return value.is_fixed() || value.symbol() != nullptr ? size_text(value) : "(" + size_text(value) + ")";
}
Text cast(DType type, const Text& value) { return Text(name_of(type)) + "(" + value + ")"; }

// Replaces each `$` of a form by what `operand` gives.
template <class Operand>
Text fill_in(std::string_view form, Operand operand) {
  Text text;
  for (const char c : form) text += c == '$' ? operand() : Text(1, c);
  return text;
}

Text bounds_of(const NamedIndices& indices) {
  Text list;
  for (const NamedIndex& index : indices) append_item(list, index.name + " < " + number(index.size));
  return "[" + list + "]";
}

Shape shape_of(const NamedIndices& indices) {
  Shape shape;
  for (const NamedIndex& index : indices) shape.push_back(index.size);
  return shape;
}

NamedIndices operator+(NamedIndices a, const NamedIndices& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// Every draw is a statement of its own, or an operand of `&&` or `?:`, so that their order is fixed.
class ProgramWriter {
 public:
  ProgramWriter(u64 seed, ProgramLimits limits) : random_(seed), limits_(limits) {
    main_type_ = random_.chance(0.55) ? DType::F32 : random_.chance(0.3) ? DType::F64 : any_type();
    stray_type_chance_ = random_.pick({0.0, 0.0, 0.1, 0.5});
    odd_layout_chance_ = random_.pick({0.0, 0.2, 0.7});
    odd_subscript_chance_ = random_.pick({0.0, 0.05, 0.3});
  }

  Text write() {
    const i64 count = random_.chance(0.3) ? 1 : random_.between(1, limits_.most_statements);
    for (i64 left = count; left > 0; --left) write_statement(left == 1 || random_.chance(0.15));
    return sizes_ + declarations_ + statements_;
  }

 private:
  DType any_type() { return static_cast<DType>(random_.between(0, static_cast<i64>(DType::F64))); }
  DType type_near(DType type) { return random_.chance(stray_type_chance_) ? any_type() : type; }

  // `typical`, or a run-time size that is near it or is in use.
  Size some_size(i64 typical) {
    if (limits_.dynamic_chance == 0 || !random_.chance(limits_.dynamic_chance)) return typical;
    if (!dynamic_.empty() && (dynamic_.size() == 4 || random_.chance(0.3))) {
      const Size known = random_.pick(dynamic_);
      if (known.typical() > points_left_) return typical;
      return random_.pick({known, known, known + 2, known * 2, known + dynamic_[0], floor_div(known + 1, 2)});
    }
    const Symbol symbol{.number = static_cast<int>(dynamic_.size()),
                        .typical = typical,
                        .name = "D" + number(std::ssize(dynamic_))};
    sizes_ += "dynamic " + symbol.name + " = " + number(typical) + "\n";
    return dynamic_.emplace_back(Size::of(symbol));
  }

  NamedIndex index_of_size(Size size) {
    points_left_ = std::max<i64>(points_left_ / std::max<i64>(size.typical(), 1), 1);
    return {"i" + number(index_count_++), size};
  }

  NamedIndices new_indices(i64 count) {
    NamedIndices indices;
    while (std::ssize(indices) < count) {
      const i64 size = random_.pick({1,  2,  2,  3,  3,  4,  5,  6,  7,  8,  9,   12,  13,   15,  16,
                                     17, 24, 31, 32, 33, 48, 63, 64, 65, 97, 128, 257, 1031, 4099});
      if (size <= points_left_) indices.push_back(index_of_size(random_.chance(0.01) ? 0 : some_size(size)));
    }
    return shuffled(indices, 1);
  }

  template <class T>
  std::vector<T> shuffled(std::vector<T> items, double chance) {
    if (!random_.chance(chance)) return items;
    for (i64 i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[random_.between(0, i)]);
    return items;
  }

  NamedIndices some_of(NamedIndices indices, double chance) {
    std::erase_if(indices, [&](const NamedIndex&) { return !random_.chance(chance); });
    return shuffled(indices, 0.3);
  }

  // Indices over an earlier result's shape, perhaps reshaped or cut.
  NamedIndices indices_like(const NamedTensor& tensor) {
    NamedIndices indices;
    for (const Size extent : tensor.shape) {
      const i64 factor = random_.between(2, 4);
      if (extent.typical() > factor && extent.divisor() % factor == 0 && random_.chance(0.15)) {
        indices.push_back(index_of_size(floor_div(extent, factor)));
        indices.push_back(index_of_size(factor));
      } else if (!indices.empty() && random_.chance(0.05)) {
        indices.back().size *= index_of_size(extent).size;
      } else {
        indices.push_back(index_of_size(extent.typical() > 2 && random_.chance(0.1)
                                            ? random_.pick({maximum(extent - 2, 0), floor_div(extent, 2)})
                                            : extent));
      }
    }
    return shuffled(indices, 0.15);
  }

  Text layout_for(const Shape& shape, bool is_output) {
    if (shape.empty() || !random_.chance(odd_layout_chance_)) return "";
    if (random_.chance(0.25)) return "col_major";
    if (random_.chance(0.2)) {
      const i64 dimension = random_.between(0, std::ssize(shape) - 1);
      return "blocked(" + number(dimension) + ", " + number(random_.pick({2, 8, 16})) + ")";
    }
    std::vector<std::size_t> order;
    for (std::size_t d = shape.size(); d-- > 0;) order.push_back(d);
    std::vector<Size> strides(shape.size());
    Size stride = random_.pick({1, 1, 1, 2, 3});
    i64 offset = random_.pick({0, 0, 1, 5});
    for (const std::size_t d : shuffled(order, 0.3)) {
      strides[d] = stride * (symbols_of(shape) == 0 && random_.chance(0.15) ? -1
                             : !is_output && random_.chance(0.1)            ? 0
                                                                            : 1);
      if (strides[d].typical() < 0) offset += (stride * maximum(shape[d] - 1, 0)).fixed();
      stride = (stride * maximum(shape[d], 1)) + random_.pick({0, 0, 1, 16});
    }
    Text list;
    for (const Size each : strides) append_item(list, number(each));
    return "strides(" + list + ") offset(" + number(offset) + ")";
  }

  NamedTensor declare(const Shape& shape, DType type) {
    const NamedTensor tensor{"x" + number(std::ssize(inputs_)), type, shape};
    Text extents;
    for (const Size extent : shape) append_item(extents, number(extent));
    declarations_ += (symbols_of(shape) == 0 && random_.chance(0.2) ? "const " : "input ") + tensor.name +
                     ": " + Text(name_of(type));
    declarations_ += "[" + extents + "] " + layout_for(shape, false) + "\n";
    inputs_.push_back(tensor);
    return tensor;
  }

  Text run_time_subscript(Size extent, const NamedIndex& index, bool& is_padded) {
    const Text last = number(extent - 1);
    if (extent.typical() > 0 && random_.chance(0.25))
      return random_.pick<Text>(
          {index.name + " % " + number(extent), "clip(" + index.name + " - 1, 0, " + last + ")", last, "0"});
    const bool fits = is_at_most(index.size, extent);
    is_padded |= !fits || random_.chance(0.3);
    if (!is_padded || random_.chance(0.4))
      return random_.pick<Text>(
          {index.name, last + " - " + index.name, index.name + " + " + number(extent - index.size)});
    const Text shift = number(random_.pick({Size(1), Size(3), random_.pick(dynamic_)}));
    return random_.pick<Text>({"2 * ", "", "", "-"}) + index.name + random_.pick({" - ", " + "}) + shift;
  }

  // A subscript in range that is not an index of that very size, unless it sets `is_padded`.
  Text odd_subscript(Size dimension, const NamedIndices& indices, bool& is_padded) {
    const auto [name, bound] = indices.empty() ? NamedIndex{"0", 1} : random_.pick(indices);
    if (!dimension.is_fixed() || !bound.is_fixed())
      return run_time_subscript(dimension, {name, bound}, is_padded);
    const i64 extent = dimension.fixed();
    const i64 size = bound.fixed();
    if (extent == 0 || random_.chance(0.2)) {
      is_padded = true;
      return name + " - " + number(random_.between(1, 2));
    }
    if (random_.chance(0.15)) {
      const NamedIndices own = some_of(indices, 0.5);
      Text list;
      for (const NamedIndex& index : own) append_item(list, index.name);
      const Text ids = declare(shape_of(own), random_.pick({DType::I32, DType::I64})).name;
      return ids + (own.empty() ? "" : "[" + list + "]") + " % " + number(2 * extent) + " - " +
             number(extent);
    }
    if (size == 0 || random_.chance(0.15)) return number(random_.between(0, extent - 1));
    if (size > extent)
      return name + (random_.chance(0.5) ? " % " + number(extent) : " // " + number(ceil_div(size, extent)));
    const i64 step = 2 * size <= extent ? random_.between(1, 2) : 1;
    const i64 first = random_.between(0, extent - 1 - (step * (size - 1)));
    const Text steps = number(step) + " * " + name;
    return random_.chance(0.25) ? number(extent - 1 - first) + " - " + steps : steps + " + " + number(first);
  }

  // Subscripts for the dimensions from `d` on that take indices out of `unused`: one of the same size, or a
  // reshape. Empty if there are none.
  Text fitting_subscripts(const Shape& shape, std::size_t& d, NamedIndices& unused) {
    const auto take = [&](NamedIndices::iterator first, int count, const Text& text) {
      unused.erase(first, first + count);
      return text;
    };
    const auto same = std::ranges::find(unused, shape[d], &NamedIndex::size);
    if (same != unused.end()) return take(same, 1, Text(same->name));
    for (auto index = unused.begin(); index != unused.end() && shape[d].typical() > 0; ++index) {
      if (index + 1 != unused.end() && index[0].size * index[1].size == shape[d]) {
        return take(index, 2, number(index[1].size) + " * " + index[0].name + " + " + index[1].name);
      }
      if (d + 1 < shape.size() && index->size.typical() > 0 && index->size == shape[d] * shape[d + 1]) {
        const Text inner = number(shape[++d]);
        return take(index, 1, index->name + " // " + inner + ", " + index->name + " % " + inner);
      }
    }
    return "";
  }

  Text read(const NamedTensor& tensor, const NamedIndices& indices, DType type) {
    NamedIndices unused = shuffled(indices, 0.05);
    Text list;
    bool is_padded = false;
    for (std::size_t d = 0; d < tensor.shape.size(); ++d) {
      const Text fitting =
          random_.chance(odd_subscript_chance_) ? "" : fitting_subscripts(tensor.shape, d, unused);
      append_item(list, fitting.empty() ? odd_subscript(tensor.shape[d], indices, is_padded) : fitting);
    }
    Text text = list.empty() ? tensor.name : tensor.name + "[" + list + "]";
    if (is_padded)
      text = "pad(" + text + ", " +
             (random_.chance(0.2) ? leaf(indices, tensor.type) : literal(tensor.type)) + ")";
    return tensor.type == type ? text : cast(type, text);
  }

  Text read_new(const NamedIndices& indices, DType type) {
    return read(declare(shape_of(indices), type_near(type)), indices, type);
  }

  Text literal(DType type) {
    return cast(type, is_float(type) ? random_.pick({"0", "1", "0.5", "-2", "3", "0.1"})
                                     : random_.pick({"0", "1", "2", "3", "7"}));
  }

  Text leaf(const NamedIndices& indices, DType type) {
    if (wanted_) return read(*std::exchange(wanted_, std::nullopt), indices, type);
    if (!results_.empty() && random_.chance(0.45)) return read(random_.pick(results_), indices, type);
    if (!inputs_.empty() && random_.chance(0.15)) return read(random_.pick(inputs_), indices, type);
    if (!indices.empty() && random_.chance(0.06)) return cast(type, random_.pick(indices).name);
    if (!dynamic_.empty() && random_.chance(0.05)) return cast(type, number(random_.pick(dynamic_)));
    return random_.chance(0.15) ? literal(type) : read_new(some_of(indices, 0.8), type);
  }

  const char* form_for(DType type) {
    if (type == DType::Bool) return random_.pick({"($ & $)", "($ | $)", "($ ^ $)", "(~$)"});
    if (random_.chance(0.65))
      return random_.pick({"($ + $)", "($ - $)", "($ * $)", "($ * $ + $)", "maximum($, $)", "minimum($, $)",
                           "abs($)", "(-$)", "relu($)", "($ ** 2)"});
    if (!is_float(type))
      return random_.pick({"($ // $)", "($ % $)", "($ // 3)", "($ % 8)", "($ & $)", "($ | $)", "($ ^ $)",
                           "(~$)", "($ << $)", "($ >> $)", "($ >> 2)", "sign($)", "fmod($, $)",
                           "clip($, $, $)"});
    return random_.pick({"($ / $)",       "($ / 3)",       "sqrt(abs($))", "exp($)",         "exp($)",
                         "log(abs($))",   "tanh($)",       "sigmoid($)",   "gelu($)",        "sin($)",
                         "erf($)",        "floor($)",      "round($)",     "($ % $)",        "($ // $)",
                         "(abs($) ** $)", "arctan2($, $)", "hypot($, $)",  "copysign($, $)", "sign($)",
                         "rsqrt(abs($))"});
  }

  Text condition(const NamedIndices& indices, int depth) {
    if (!indices.empty() && random_.chance(0.3))
      return fill_in("($ <= $)", [&] { return random_.pick(indices).name; });
    const DType type = type_near(main_type_);
    return fill_in(random_.pick({"($ < $)", "($ >= $)", "($ == $)", "($ != $)"}),
                   [&] { return expression(indices, type, depth - 1); });
  }

  Text expression(const NamedIndices& indices, DType type, int depth) {
    if (depth <= 0 || random_.chance(0.2)) return leaf(indices, type);
    const auto operand = [&] { return expression(indices, type, depth - 1); };
    if (random_.chance(0.1)) {
      const Text test = condition(indices, depth - 1);
      return type == DType::Bool ? test : "where(" + test + fill_in(", $, $)", operand);
    }
    if (random_.chance(stray_type_chance_ / 2)) return cast(type, expression(indices, any_type(), depth - 1));
    return cast(type, fill_in(form_for(type), operand));
  }

  Text reduction_over(const NamedIndices& reduced, const Text& term) {
    const bool is_empty = element_count(shape_of(reduced)).typical() == 0;
    Text name = random_.pick({"sum", "sum", "sum", "sum", "sum", "max", "max", "min", "prod"});
    if (is_empty) name = "sum";
    if (!is_empty && reduced.size() == 1 && random_.chance(0.06)) name = random_.pick({"argmax", "argmin"});
    return name + bounds_of(reduced) + "(" + term + ")";
  }

  Text reduction(NamedIndices& indices, DType type) {
    NamedIndices reduced = some_of(indices, 0.4);
    std::erase_if(indices, [&](const NamedIndex& index) {
      return std::ranges::count(reduced, index.name, &NamedIndex::name) != 0;
    });
    if (reduced.empty()) reduced = new_indices(1);
    return reduction_over(reduced,
                          expression(indices + reduced, type, static_cast<int>(random_.between(0, 2))));
  }

  // The last index, or the last two, of the left operand are summed; the right one brings new indices.
  Text contraction(NamedIndices& indices, DType type) {
    if (indices.empty()) indices = new_indices(1);
    const Text left = wanted_ ? leaf(indices, type) : read_new(shuffled(indices, 0.3), type);
    const auto first_reduced = indices.end() - (indices.size() > 2 && random_.chance(0.3) ? 2 : 1);
    const NamedIndices reduced(first_reduced, indices.end());
    indices.erase(first_reduced, indices.end());
    const NamedIndices batch = some_of(indices, 0.2);
    const NamedIndices added = new_indices(random_.pick({0, 1, 1, 1, 1, 2}));
    const Text right = read_new(shuffled(batch + reduced + added, 0.3), type);
    indices = shuffled(indices + added, 0.2);
    if (random_.chance(0.7)) return "sum" + bounds_of(reduced) + "(" + left + " * " + right + ")";
    int next = 0;
    const char* form =
        type == DType::Bool
            ? "$ & $"
            : random_.pick({"$ + $", "abs($ - $)", "($ - $) ** 2", "maximum($, $)", "($ - 1) * $"});
    return reduction_over(reduced, fill_in(form, [&] { return next++ == 0 ? left : right; }));
  }

  // Slides windows along some of the image's dimensions, and sums over another, or its groups, or pools.
  Text convolution(NamedIndices& indices, DType type) {
    const NamedTensor image = wanted_ && wanted_->shape == shape_of(indices)
                                  ? *std::exchange(wanted_, std::nullopt)
                                  : declare(shape_of(indices), type_near(type));
    NamedIndices kept;
    NamedIndices reduced;
    NamedIndices of_filter;
    Text list;
    for (const NamedIndex& index : indices) {
      Text subscript = index.name;
      if (reduced.size() < 3 && random_.chance(0.6)) {
        reduced.push_back(index_of_size(
            limits_.dynamic_chance > 0 && random_.chance(0.1) ? some_size(3) : random_.pick({1, 2, 3, 3})));
        const i64 step = random_.pick({1, 1, 1, 2, 3});
        const i64 dilation = random_.pick({1, 1, 1, 2});
        const i64 padding = random_.pick({0, 0, 1, 1, 3});
        const Size slack = index.size + (2 * padding) - (dilation * (reduced.back().size - 1)) - 1;
        kept.push_back({index.name, slack.most() < 0 ? 1 : maximum(floor_div(slack, step) + 1, 0)});
        subscript = number(step) + " * " + index.name + " + " + number(dilation) + " * " +
                    reduced.back().name + " - " + number(padding);
      } else if (index.size.is_fixed() && index.size.fixed() > 2 && index.size.fixed() % 2 == 0 &&
                 random_.chance(0.3)) {
        kept.push_back({index.name, 2});
        of_filter.push_back(kept.back());
        reduced.push_back({"i" + number(index_count_++), index.size.fixed() / 2});
        subscript = number(index.size.fixed() / 2) + " * " + index.name + " + " + reduced.back().name;
      } else {
        const bool is_summed = random_.chance(0.5);
        (is_summed ? reduced : kept).push_back(index);
        if (!is_summed && random_.chance(0.5)) of_filter.push_back(index);
      }
      append_item(list, subscript);
    }
    const Text window =
        cast(type, "pad(" + image.name + "[" + list + "], " + (random_.chance(0.8) ? "0" : "1") + ")");
    indices = kept;
    if (reduced.empty()) return window;
    if (random_.chance(0.25)) return reduction_over(reduced, window);
    const NamedIndices filters = new_indices(random_.pick({0, 1, 1, 1}));
    indices = shuffled(kept + filters, 0.3);
    return "sum" + bounds_of(reduced) + "(" + window + " * " +
           read_new(shuffled(reduced + of_filter + filters, 0.3), type) + ")";
  }

  void write_statement(bool is_output) {
    points_left_ = limits_.most_points;
    const DType type = type_near(main_type_);
    if (!results_.empty() && random_.chance(0.9))
      wanted_ = random_.chance(0.8) ? results_.back() : random_.pick(results_);
    const i64 kind = random_.between(0, 9);
    // Contractions and convolutions leave room for the indices that they add.
    const i64 room = kind >= 6 ? 12 : 1;
    points_left_ = std::max<i64>(points_left_ / room, 1);
    NamedIndices indices =
        wanted_ ? indices_like(*wanted_) : new_indices(random_.pick({0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4}));
    points_left_ *= room;
    if (points_left_ > 1 && random_.chance(0.15)) indices = indices + new_indices(1);
    const bool is_large = typical_count(shape_of(indices)) > limits_.most_points;

    Text value;
    if (kind < 4 || is_large) {
      value = expression(indices, type, static_cast<int>(random_.between(0, 3)));
    } else {
      value = cast(type, kind < 6                      ? reduction(indices, type)
                         : kind < 8 || indices.empty() ? contraction(indices, type)
                                                       : convolution(indices, type));
      int next = 0;
      if (random_.chance(0.35))
        value = fill_in(form_for(type), [&] { return next++ == 0 ? value : expression(indices, type, 1); });
    }
    wanted_.reset();
    results_.push_back({"t" + number(std::ssize(results_)), type, shape_of(indices)});
    const Text layout = is_output ? layout_for(results_.back().shape, true) : "";
    statements_ += (is_output ? "output " : "let ") + results_.back().name +
                   (indices.empty() ? "" : bounds_of(indices)) + (layout.empty() ? "" : ": " + layout) +
                   " = " + cast(type, value) + "\n";
  }

  Random random_;
  ProgramLimits limits_;
  DType main_type_;
  double stray_type_chance_;
  double odd_layout_chance_;
  double odd_subscript_chance_;
  i64 points_left_ = 0;
  i64 index_count_ = 0;
  std::optional<NamedTensor> wanted_;  // What the next leaf reads, so that statements form chains.
  std::vector<NamedTensor> inputs_;
  std::vector<NamedTensor> results_;
  std::vector<Size> dynamic_;
  Text sizes_;
  Text declarations_;
  Text statements_;
};

}  // namespace

std::string random_program(u64 seed, ProgramLimits limits) { return ProgramWriter(seed, limits).write(); }

}  // namespace kirsch::core

#include "output_order.h"

#include <numeric>

#include "arguments.h"
#include "arrays/views.h"
#include "front/einsum_subscripts.h"
#include "values.h"

namespace kirsch::python {
namespace {

using core::i64;

// As NumPy's order "K": the order of the inputs that have the output's shape, if they agree on one.
View layout_like_inputs(const Tensor& output, std::span<const View> inputs) {
  std::optional<core::Sizes> strides;
  for (const View& input : inputs) {
    if (output.shape.size() < 2 || !std::ranges::equal(input.shape(), output.shape)) continue;
    if (std::ranges::find(input.byte_strides(), 0) != input.byte_strides().end()) continue;
    const core::Sizes dense =
        core::dense_strides_like(View(input.data(), output.type, input.shape(), input.byte_strides()));
    if (strides && *strides != dense) return layout_as_declared(output);
    strides = dense;
  }
  return strides ? View(static_cast<void*>(nullptr), output.type, output.shape, core::to_numbers(*strides))
                 : layout_as_declared(output);
}

// `fastest_first` lists the output's dimensions.
View dense_layout(const Tensor& output, const std::vector<std::size_t>& fastest_first) {
  Tensor ordered = output;
  i64 stride = 1;
  for (const std::size_t d : fastest_first) {
    ordered.strides[d] = stride;
    stride *= std::max<i64>(output.shape[d], 1);
  }
  return layout_as_declared(ordered);
}

bool is_column_major(const View& view) {
  i64 dense = core::bytes_of(view.type());
  for (std::size_t d = 0; d < view.shape().size(); ++d) {
    if (view.shape()[d] > 1 && view.byte_strides()[d] != dense) return false;
    dense *= view.shape()[d];
  }
  return true;
}

// For any order but K.
View layout_by_letter(char order, const Tensor& output, std::span<const View> inputs) {
  if (order == 'C' || (order == 'A' && !std::ranges::all_of(inputs, is_column_major)))
    return layout_as_declared(output);
  std::vector<std::size_t> dimensions(output.shape.size());
  std::iota(dimensions.begin(), dimensions.end(), 0);
  return dense_layout(output, dimensions);
}

// Whether a dimension has a longer stride than one before it.
bool is_permuted(const View& view) {
  i64 before = INT64_MAX;
  for (std::size_t d = 0; d < view.shape().size(); ++d) {
    const i64 stride = std::abs(view.byte_strides()[d]);
    if (view.shape()[d] > 1 && stride != 0 && stride > std::exchange(before, stride)) return true;
  }
  return false;
}

// NumPy's iterator starts from the output's labels and then the summed ones, and moves a label inward past
// another only if all the operands that have both agree.
std::vector<int> labels_fastest_first(const core::EinsumEquation& equation, std::span<const View> inputs) {
  std::vector<std::vector<i64>> strides(inputs.size(), std::vector<i64>(equation.labels.size()));
  for (std::size_t n = 0; n < inputs.size(); ++n) {
    for (std::size_t d = 0; d < equation.operands[n].size(); ++d) {
      if (inputs[n].shape()[d] > 1) strides[n][equation.operands[n][d]] += inputs[n].byte_strides()[d];
    }
  }
  const auto is_faster = [&](int label, int other) {
    std::optional<bool> verdict;
    for (const std::vector<i64>& own : strides) {
      if (own[label] != 0 && own[other] != 0)
        verdict = verdict.value_or(true) && std::abs(own[label]) < std::abs(own[other]);
    }
    return verdict;
  };
  std::vector<int> labels;
  for (int label = 0; label < std::ssize(equation.labels); ++label) {
    if (std::ranges::find(equation.output, label) == equation.output.end()) labels.push_back(label);
  }
  std::ranges::sort(labels, std::greater(), [&](int label) { return equation.labels[label].name; });
  labels.insert(labels.end(), equation.output.rbegin(), equation.output.rend());
  for (auto next = labels.begin(); next != labels.end(); ++next) {
    auto place = next;
    for (auto earlier = next; earlier != labels.begin();) {
      const std::optional<bool> verdict = is_faster(*next, *--earlier);
      if (verdict == false) break;
      if (verdict) place = earlier;
    }
    std::rotate(place, next, next + 1);
  }
  return labels;
}

}  // namespace

char order_from(nb::handle order) {
  if (order.is_none()) return 'K';
  const std::string_view text = text_of(order, "`order`");
  if (text.size() != 1 || std::string_view("CFAKcfak").find(text[0]) == std::string_view::npos)
    core::refuse("`order` is '{:.40}'; it must be 'C', 'F', 'A' or 'K'", text);
  return static_cast<char>(std::toupper(text[0]));
}

View layout_for_expression(char order, const Tensor& output, std::span<const View> inputs) {
  return order == 'K' ? layout_like_inputs(output, inputs) : layout_by_letter(order, output, inputs);
}

View layout_for_einsum(char order, const Tensor& output, std::span<const View> inputs,
                       std::string_view subscripts) {
  if (order != 'K') return layout_by_letter(order, output, inputs);
  // Row-major operands give a row-major result, so that "ij->ji" is a transposed copy.
  if (output.shape.size() < 2 || std::ranges::none_of(inputs, is_permuted)) return layout_as_declared(output);
  std::vector<core::EinsumOperand> operands;
  for (const View& input : inputs) operands.push_back({core::to_sizes(input.shape()), input.type()});
  const core::EinsumEquation equation = core::parse_einsum(subscripts, operands);
  std::vector<std::size_t> dimensions;
  for (const int label : labels_fastest_first(equation, inputs)) {
    const auto found = std::ranges::find(equation.output, label);
    if (found != equation.output.end()) dimensions.push_back(found - equation.output.begin());
  }
  return dense_layout(output, dimensions);
}

}  // namespace kirsch::python

#include "arrays/value_facts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <tuple>

namespace kirsch::core {
namespace {

constexpr i64 most_totalled_values = 4096;

template <class Integer>
ValueFacts facts_of_integers(const std::byte* start, i64 count) {
  // Compilers turn a block of a fixed length into vectors.
  constexpr i64 block = 64;
  std::array<Integer, block> least;
  std::array<Integer, block> most;
  least.fill(std::numeric_limits<Integer>::max());
  most.fill(std::numeric_limits<Integer>::min());
  const auto value_at = [&](i64 position) {
    Integer value = 0;
    std::memcpy(&value, start + (position * sizeof value), sizeof value);
    return value;
  };
  const auto take = [&](i64 lane, Integer value) {
    least[lane] = std::min(least[lane], value);
    most[lane] = std::max(most[lane], value);
  };
  i64 done = 0;
  for (; done + block <= count; done += block) {
    for (i64 lane = 0; lane < block; ++lane) take(lane, value_at(done + lane));
  }
  for (; done < count; ++done) take(0, value_at(done));

  if (count > most_totalled_values)
    return {std::ranges::min(least), std::ranges::max(most), -HUGE_VAL, HUGE_VAL};
  ValueFacts facts{std::ranges::min(least), std::ranges::max(most)};
  for (i64 position = 0; position < count; ++position) {
    const auto value = static_cast<double>(value_at(position));
    (value < 0 ? facts.negative_total : facts.positive_total) += value;
  }
  return facts;
}

bool may_repeat_elements(const TensorInfo& tensor) {
  std::vector<std::pair<i64, i64>> steps;  // Each stride, and how often it is taken.
  for (std::size_t d = 0; d < tensor.shape.size(); ++d) {
    const Axis& axis = tensor.layout[d];
    const i64 extent = tensor.shape[d].fixed();
    steps.emplace_back(std::abs(axis.stride.fixed()),
                       (axis.block == 0 ? extent : std::min(extent, axis.block)) - 1);
    if (axis.block != 0) steps.emplace_back(std::abs(axis.block_stride.fixed()), (extent - 1) / axis.block);
  }
  std::ranges::sort(steps);
  i64 reach = 0;
  for (const auto& [stride, count] : steps) {
    if (count > 0 && stride <= reach) return true;
    reach += stride * count;
  }
  return false;
}

}  // namespace

std::optional<ValueFacts> value_facts_of(const void* first, const TensorInfo& tensor) {
  if (!is_integer(tensor.type) || bytes_of(tensor.type) > 4 || element_count(tensor.shape) == 0)
    return std::nullopt;
  const OffsetRange range = offset_range(fixed_sizes(tensor.shape), tensor.layout);
  const std::byte* start = static_cast<const std::byte*>(first) + (range.begin * bytes_of(tensor.type));
  const i64 count = range.end - range.begin;
  ValueFacts facts;
  // clang-format off
  switch (tensor.type) {
    case DType::I8: facts = facts_of_integers<std::int8_t>(start, count); break;
    case DType::U8: facts = facts_of_integers<std::uint8_t>(start, count); break;
    case DType::I16: facts = facts_of_integers<std::int16_t>(start, count); break;
    case DType::U16: facts = facts_of_integers<std::uint16_t>(start, count); break;
    case DType::I32: facts = facts_of_integers<std::int32_t>(start, count); break;
    default: facts = facts_of_integers<std::uint32_t>(start, count);
  }
  // clang-format on
  if (may_repeat_elements(tensor))
    std::tie(facts.negative_total, facts.positive_total) = std::pair(-HUGE_VAL, HUGE_VAL);
  return facts;
}

}  // namespace kirsch::core

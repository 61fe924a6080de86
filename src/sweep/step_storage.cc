#include "sweep/step_storage.h"

#include <numeric>

#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "sweep/halves.h"

namespace kirsch::core {
namespace {

constexpr i64 least_padded_lines = 4;
// A load waits for an earlier store whose address has the same low 12 bits. Steps this far apart, modulo a
// page, keep clear of that.
constexpr i64 stagger_bytes = 21 * line_bytes;

// Whether a step can overwrite the oldest one that is read, since nothing reads an element of that
// afterwards.
bool can_overwrite(const Recurrence& recurrence, int tensor, i64 oldest) {
  const int dimension = recurrence.timelines.at(tensor).dimension;
  bool is_written = false;
  for (const Stage& stage : recurrence.stages) {
    const auto output = std::ranges::find(stage.outputs, tensor, &Use::tensor);
    const bool is_writer = output != stage.outputs.end();
    is_written |= is_writer;
    for (Use read : stage.inputs) {
      if (read.tensor != tensor || !is_written || recurrence.distance_of(read, stage) != oldest) continue;
      if (!is_writer || stage.formula.reduction || has_subscript(stage)) return false;
      read.accesses[dimension] = output->accesses[dimension];
      if (read.accesses != output->accesses) return false;
    }
  }
  return !recurrence.is_nested();
}

std::optional<i64> kept_steps(const Recurrence& recurrence, int tensor, std::span<const Stage> later,
                              const Tensors& tensors) {
  if (tensors[tensor].role != Role::Intermediate || !recurrence.is_short_lived(tensor) ||
      std::ranges::any_of(tensors[tensor].layout, [](const Axis& axis) { return axis.block != 0; }))
    return std::nullopt;
  i64 oldest = 0;
  for (const Stage& stage : recurrence.stages) {
    for (const Use& read : stage.inputs)
      oldest = read.tensor == tensor ? std::max(oldest, *recurrence.distance_of(read, stage)) : oldest;
  }
  i64 kept = oldest > 0 && can_overwrite(recurrence, tensor, oldest) ? oldest : oldest + 1;
  for (const Stage& stage : later) {
    for (const Use& read : stage.inputs) {
      if (read.tensor != tensor) continue;
      const std::optional<i64> distance = recurrence.distance_from_end(read, tensors[tensor]);
      if (!distance || !stage.orders.empty()) return std::nullopt;
      kept = std::max(kept, *distance + 1);
    }
  }
  return kept;
}

}  // namespace

std::map<int, i64> kept_steps_of(const Recurrence& recurrence, std::span<const Stage> later,
                                 const Tensors& tensors) {
  std::map<int, i64> kept;
  for (const auto& [tensor, timeline] : recurrence.timelines) {
    if (const std::optional<i64> steps = kept_steps(recurrence, tensor, later, tensors))
      kept[tensor] = *steps;
  }
  return kept;
}

StepStorage::StepStorage(const Recurrence& recurrence, std::span<const Stage> later, Itinerary& itinerary)
    : timelines_(recurrence.timelines),
      kept_(kept_steps_of(recurrence, later, itinerary.tensors)),
      itinerary_(itinerary) {
  for (const auto& [tensor, timeline] : timelines_)
    extents_[tensor] = itinerary.tensors[tensor].shape[timeline.dimension];
  for (const auto& [number, steps] : kept_) {
    TensorInfo& tensor = itinerary.tensors[number];
    const int dimension = timelines_[number].dimension;
    const i64 bytes = bytes_of(tensor.type);
    tensor.shape[dimension] = 1;
    // Long rows start on lines.
    Shape padded = tensor.shape;
    Size& row = padded[padded.size() - (dimension + 1 == std::ssize(padded) && dimension > 0 ? 2 : 1)];
    if (row.typical() * bytes >= least_padded_lines * line_bytes) row = round_up(row, line_bytes / bytes);
    // Rows that are whole pages apart would crowd a few of a cache's sets.
    if (row.is_fixed() && (row.fixed() * bytes) % usual_page_bytes == 0) row += line_bytes / bytes;
    tensor.layout = row_major(padded);
    Size stride = element_count(padded);
    if (stride.typical() * bytes >= line_bytes) stride = round_up(stride, line_bytes / bytes);
    if (stride.typical() * bytes >= 2 * usual_page_bytes)
      stride = round_up(stride, usual_page_bytes / bytes) + (stagger_bytes / bytes);
    tensor.layout[dimension].stride = stride;
    tensor.shape[dimension] = steps;
  }
}

i64 StepStorage::period() const {
  i64 period = 1;
  for (const auto& [tensor, steps] : kept_)
    period = std::min(std::lcm(period, steps), most_kept_steps * most_kept_steps);
  return period;
}

// A slice has no ends along the steps, so a padded read that may pass one tests for that itself.
Stage StepStorage::test_padding(const Region& region, std::vector<bool>& may_leave) {
  const Stage& stage = region.stage();
  const Constraints constraints = region.constraints();
  Rewriter rewriter(stage);
  may_leave.assign(stage.inputs.size(), false);
  rewriter.run([&](NodeId /*id*/, const FormulaNode& node) {
    if (node.op != Op::Read) return no_node;
    const Use& use = stage.inputs[node.immediate];
    if (!use.fill || !timelines_.contains(use.tensor)) return no_node;
    const Access& access = use.accesses[timelines_[use.tensor].dimension];
    NodeBuilder& nodes = rewriter.nodes();
    NodeId value = nodes.add(node);
    for (const Access& margin : {access, margin_between(access, {.offset = extents_[use.tensor] - 1})}) {
      if (access.reach != 0 || constraints.implies(margin)) continue;
      may_leave[node.immediate] = true;
      const NodeId count = rewriter.read({plain_counter(itinerary_.tensors), {margin}}, DType::I32);
      value = unless_negative(nodes, count, value, *use.fill);
    }
    return value;
  });
  Stage tested = std::move(rewriter).finish_untidied();
  may_leave.resize(tested.inputs.size());
  return tested;
}

std::vector<Stage> StepStorage::place(const std::vector<Placed>& stages) {
  std::vector<std::pair<Place, int>> slices;
  std::map<int, int> aliases;
  std::vector<Stage> placed;
  for (const auto& [region, position] : stages) {
    std::vector<bool> may_leave;
    Stage stage = test_padding(region, may_leave);
    const int index = stage.orders.empty() ? -1 : stage.orders[0].index;
    if (index >= 0) {
      stage = shifted(std::move(stage), index, position, 1);
      stage.orders.erase(stage.orders.begin());
    }
    const auto place_use = [&](Use& use, bool is_clamped) {
      if (!timelines_.contains(use.tensor) || (index < 0 && !kept_.contains(use.tensor))) return;
      const int dimension = timelines_[use.tensor].dimension;
      Access& access = use.accesses[dimension];
      if (access.reach != 0 ||
          std::ranges::any_of(access.terms, [&](Term term) { return term.index != index; })) {
        const auto [alias, is_new] = aliases.try_emplace(use.tensor);
        if (is_new) alias->second = itinerary_.add_alias(use.tensor);
        use.tensor = alias->second;
        return;
      }
      const Size step = std::exchange(access.offset, 0);
      const auto is_same = [&](const auto& entry) {
        return entry.first.source == use.tensor && entry.first.offset == step;
      };
      auto slice = std::ranges::find_if(slices, is_same);
      if (slice == slices.end()) {
        const Size slot = kept_.contains(use.tensor) ? modulo(step, kept_[use.tensor])
                          : is_clamped               ? maximum(minimum(step, extents_[use.tensor] - 1), 0)
                                                     : step;
        slice = slices.insert(slice, {{use.tensor, step}, itinerary_.add_slice(use.tensor, dimension, slot)});
      }
      use.tensor = slice->second;
    };
    for (Use& use : stage.outputs) place_use(use, false);
    for (std::size_t number = 0; number < stage.inputs.size(); ++number)
      place_use(stage.inputs[number], may_leave[number]);
    placed.push_back(std::move(stage));
  }
  return placed;
}

}  // namespace kirsch::core

#include "arrange/arrange.h"
#include "graph/passes/fuse_elementwise.h"
#include "graph/passes/inline_tensor.h"
#include "graph/passes/work.h"
#include "graph/print.h"
#include "graph/verify.h"
#include "impl/buffer_layout.h"
#include "impl/expand.h"
#include "math/limit_fusing.h"
#include "narrow/narrow.h"
#include "spec/fold.h"
#include "spec/merge.h"
#include "sweep/expose.h"
#include "winograd/winograd.h"

namespace kirsch::core {
namespace {

// Turns an unfolded Compose into the children of a pipeline.
class Stager {
 public:
  Stager(const Spec& spec, Unfolded unfolded, const Target& target)
      : spec_(spec),
        target_(target),
        offsets_(std::move(unfolded.offsets)),
        placed_(std::move(unfolded.placed)),
        lifetimes_(lifetimes_of(placed_.graph)) {
    placed_.tests_deep_padding |= placed_.graph.is_exposed || is_narrowed(placed_.graph);
    // A rewrite may have added intermediates, and a counter.
    placed_.placements.resize(placed_.graph.tensors.size(),
                              {.level = static_cast<std::uint8_t>(target.last_level())});
    while (derived_count_ < stage_count() &&
           placed_.graph.tensors[placed_.graph.stages[derived_count_].outputs[0].tensor].is_derived)
      ++derived_count_;
  }

  // The stages that derive constants, which come first.
  [[nodiscard]] int derived_count() const { return derived_count_; }

  [[nodiscard]] int stage_count() const { return static_cast<int>(placed_.graph.stages.size()); }

  [[nodiscard]] std::vector<StageRange> ranges_for(const PipelineAction& action) const {
    std::vector<bool> is_end(stage_count(), action.ends.empty());
    for (const int tensor : action.ends) is_end[lifetimes_[tensor].first_stage] = true;
    std::vector<StageRange> ranges;
    for (int stage = 0, first = 0; stage < stage_count();) {
      // A recurrence stays whole.
      const auto [start, end] = unit_from(placed_.graph.stages, stage);
      stage = end;
      if (end < stage_count() && std::count(is_end.begin() + start, is_end.begin() + end, true) == 0)
        continue;
      ranges.push_back({std::exchange(first, end), end});
    }
    return ranges;
  }

  void run(const std::vector<StageRange>& ranges, int level, Pipeline& pipeline, Expansion& expansion) {
    const std::vector<int> buffer_of = add_buffers(ranges, pipeline);
    place_buffers(buffer_of, level < 0 ? roomy_level(pipeline, ranges.size()) : level, pipeline);
    for (const StageRange range : ranges) {
      const double touched_bytes = range.end > 0 ? stage_bytes_[range.end - 1] : 0;
      Piece piece =
          fold(placed_, lifetimes_, range, range.end <= derived_count() && range.end > 0 ? 1 : spec_.threads);
      for (Binding& binding : piece.bindings) {
        if (binding.source == Binding::no_source) continue;
        if (binding.source < spec_.operand_count()) {
          // A stage may read an operand in words.
          const DType read = piece.spec.operand(static_cast<int>(&binding - piece.bindings.data())).type;
          const int group = bytes_of(read) / bytes_of(spec_.operand(binding.source).type);
          KIRSCH_CHECK(offsets_[binding.source].divisor() % group == 0 ||
                       spec_.placements[binding.source].is_outside);
          binding.offset += floor_div(offsets_[binding.source], group);
        } else if (placed_.graph.tensors[binding.source].role == Role::Counter) {
          binding.source = Binding::no_source;
        } else {
          binding.source = spec_.operand_count() + buffer_of[binding.source];
        }
      }
      pipeline.stages.push_back({std::move(piece.bindings), std::move(piece.names), touched_bytes});
      expansion.children.emplace_back(piece.spec);
    }
  }

 private:
  // Lays out each intermediate that is not within one range. Returns each tensor's buffer, or -1.
  std::vector<int> add_buffers(const std::vector<StageRange>& ranges, Pipeline& pipeline) {
    std::vector<int> range_of;
    for (int number = 0; number < std::ssize(ranges); ++number) range_of.resize(ranges[number].end, number);
    std::vector<int> buffer_of(lifetimes_.size(), -1);
    for (int number = spec_.operand_count(); number < std::ssize(lifetimes_); ++number) {
      if (lifetimes_[number].first_stage < 0 || placed_.graph.tensors[number].role == Role::Counter) continue;
      const int first = range_of[lifetimes_[number].first_stage];
      const int last = range_of[lifetimes_[number].last_stage];
      if (first == last && ranges[first].end - ranges[first].first > 1) continue;
      TensorInfo& tensor = placed_.graph.tensors[number];
      // A whole tensor keeps its declared layout, which lets its users' indices merge.
      Size bytes = room_for(element_count(tensor.shape)) * bytes_of(tensor.type);
      if (tensor.is_derived) {
        bytes = round_up(typical_offset_range(tensor.shape, tensor.layout).end * bytes_of(tensor.type),
                         target_.line);
      } else if (!is_dense(tensor.shape, tensor.layout) || is_reduced_by_rows(number)) {
        const BufferLayout dense =
            dense_like(tensor.shape, {tensor.layout.data(), tensor.layout.size()}, tensor.type, target_);
        tensor.layout = dense.layout;
        bytes = dense.bytes;
      }
      buffer_of[number] = static_cast<int>(pipeline.buffers.size());
      buffer_bytes_.push_back(used_bytes(bytes, tensor.shape, tensor.type));
      pipeline.buffers.push_back({tensor.name, 0,
                                  buffer_bytes_.back() / target_.unit_bytes(bytes_of(tensor.type)), bytes,
                                  first, last});
    }
    return buffer_of;
  }

  // Such rows do not merge in any case, and are better off starting on lines.
  [[nodiscard]] bool is_reduced_by_rows(int tensor) const {
    const Stage& last = placed_.graph.stages[lifetimes_[tensor].last_stage];
    for (const Stage* stage = &placed_.graph.stages[lifetimes_[tensor].first_stage];
         placed_.graph.is_exposed && stage <= &last; ++stage) {
      const auto read = std::ranges::find(stage->inputs, tensor, &Use::tensor);
      if (read != stage->inputs.end() && read->accesses.size() > 1 &&
          stage->indices.size() == read->accesses.size() &&
          std::ranges::count(stage->indices, true, &IndexInfo::is_reduction) == 1 &&
          read->accesses.back() == Access::of_index(static_cast<int>(stage->indices.size()) - 1))
        return true;
    }
    return false;
  }

  // The first level that the buffers leave half empty, for their stages to use.
  [[nodiscard]] int roomy_level(const Pipeline& pipeline, std::size_t range_count) const {
    std::vector<double> change(range_count + 1);
    for (std::size_t n = 0; n < pipeline.buffers.size(); ++n) {
      change[pipeline.buffers[n].first_stage] += static_cast<double>(buffer_bytes_[n]);
      change[pipeline.buffers[n].last_stage + 1] -= static_cast<double>(buffer_bytes_[n]);
    }
    double live = 0;
    double peak = 0;
    for (const double bytes : change) peak = std::max(peak, live += bytes);
    return level_holding(target_, 2 * peak);
  }

  void place_buffers(const std::vector<int>& buffer_of, int level, Pipeline& pipeline) {
    for (const Stage& stage : placed_.graph.stages) {
      double bytes = 0;
      int previous = -1;
      for (const auto* uses : {&stage.inputs, &stage.outputs}) {
        for (const Use& use : *uses) {
          const bool is_twin = use.tensor < spec_.operand_count() && spec_.operand(use.tensor).is_twin;
          if (use.tensor != previous && !is_twin) bytes += typical_bytes(placed_.graph.tensors[use.tensor]);
          previous = use.tensor;
        }
      }
      stage_bytes_.push_back(bytes / spec_.threads);
    }
    for (std::size_t number = 0; number < buffer_of.size(); ++number) {
      if (buffer_of[number] < 0) continue;
      Buffer& buffer = pipeline.buffers[buffer_of[number]];
      buffer.level = level;
      buffer.touched_bytes =
          std::max(stage_bytes_[lifetimes_[number].first_stage], stage_bytes_[lifetimes_[number].last_stage]);
      placed_.placements[number] = {.level = static_cast<std::uint8_t>(level)};
    }
  }

  const Spec& spec_;
  const Target& target_;
  std::vector<Size> offsets_;
  PlacedGraph placed_;
  std::vector<Lifetime> lifetimes_;
  int derived_count_ = 0;
  std::vector<i64> buffer_bytes_;
  std::vector<double> stage_bytes_;  // What each stage touches, for each thread.
};

}  // namespace

void expand_pipeline(const Spec& spec, const PipelineAction& action, const Target& target,
                     Expansion& expansion) {
  Pipeline& pipeline = expansion.node.emplace<Pipeline>();
  pipeline.action = action;
  Unfolded unfolded = unfold(spec);
  // A stage that was left a Compose runs as it stands.
  unfolded.placed.graph.is_exposed &= unfolded.placed.graph.stages.size() > 1;
  unfolded.placed.graph.is_fast &= unfolded.placed.graph.stages.size() > 1;
  Stager stager(spec, std::move(unfolded), target);
  stager.run(stager.ranges_for(action), action.level, pipeline, expansion);
}

Graph rewrite_graph(Graph graph, const RewriteAction& action, const Target& target, const PassLog& log) {
  if (action.kind == RewriteAction::Kind::Arrange) return arrange(std::move(graph), log);
  if (action.kind == RewriteAction::Kind::Winograd)
    return run_pass("winograd", log, [&] { return restate_by_winograd(std::move(graph), action.tiles); });
  if (action.kind == RewriteAction::Kind::Narrow || action.kind == RewriteAction::Kind::Expose)
    graph.is_exposed = action.kind == RewriteAction::Kind::Expose;
  if (action.kind == RewriteAction::Kind::Narrow)
    graph = prepare_narrowing(action.uses_ranges ? std::move(graph) : without_ranges(std::move(graph)), log);
  if (action.kind == RewriteAction::Kind::Expose) graph = prepare_exposing(std::move(graph), log);
  graph = action.kind != RewriteAction::Kind::Inline
              ? fuse_elementwise(std::move(graph), log)
              : run_pass("inline", log, [&] { return inline_tensor(std::move(graph), action.tensor); });
  graph = run_pass("limit_fusing", log, [&] { return limit_fusing_of_shared_values(std::move(graph)); });
  if (action.kind == RewriteAction::Kind::Expose) return finish_exposing(std::move(graph), log);
  return action.kind == RewriteAction::Kind::Narrow ? narrow_arithmetic(std::move(graph), target, log)
                                                    : graph;
}

void expand_rewrite(const Spec& spec, const RewriteAction& action, const Target& target,
                    Expansion& expansion) {
  Pipeline& pipeline = expansion.node.emplace<Pipeline>();
  pipeline.action = action;
  if (action.kind == RewriteAction::Kind::Merge) {
    Piece piece = merge_indices(spec, {});
    pipeline.stages.push_back({std::move(piece.bindings), {}});
    expansion.children.emplace_back(piece.spec);
    return;
  }
  const bool reads_positions =
      action.kind == RewriteAction::Kind::Expose || action.kind == RewriteAction::Kind::Arrange;
  Unfolded unfolded = unfold(spec, reads_positions ? Counters::Placed : Counters::AsTheyAre);
  Graph& graph = unfolded.placed.graph;
  graph = rewrite_graph(std::move(graph), action, target, {});
  Stager stager(spec, std::move(unfolded), target);
  std::vector<StageRange> ranges;
  for (int stage = 0; stage < stager.derived_count(); ++stage) ranges.push_back({stage, stage + 1});
  ranges.push_back({stager.derived_count(), stager.stage_count()});
  stager.run(ranges, ranges.size() > 1 ? target.last_level() : -1, pipeline, expansion);
  // Helpers come last, and their buffers are held throughout.
  expansion.helper_count = stager.derived_count();
  std::ranges::rotate(pipeline.stages, pipeline.stages.end() - 1);
  std::ranges::rotate(expansion.children, expansion.children.end() - 1);
  for (Buffer& buffer : pipeline.buffers)
    std::tie(buffer.first_stage, buffer.last_stage) = std::pair(0, stager.derived_count());
}

}  // namespace kirsch::core

#include "steps/lines.h"

#include <fmt/ranges.h>

#include "base/match.h"
#include "impl/build.h"
#include "impl/describe.h"
#include "impl/legality.h"
#include "impl/runnable.h"
#include "steps/node_options.h"
#include "steps/resolve.h"

namespace kirsch::core {
namespace {

// Where a line stands, and what its operands' tiles are called there.
struct LinePlace {
  Names names;
  std::vector<std::string> tiles;
  int indent = 0;
  int parent = -1;
  double executions = 1;
  int loop_depth = 0;
  SmallVector<int, 2> path = {};
};

class LineWriter {
 public:
  explicit LineWriter(const Target& target) : target_(target) {}

  void write(const Impl& impl, const LinePlace& place) {
    const int number = static_cast<int>(lines_.size());
    lines_.push_back({"", place.indent, place.parent, place.path, impl, place.names, place.executions});
    if (!impl->children.empty()) {
      const auto [first, is_new] = first_lines_.try_emplace(impl, number);
      if (!is_new) {
        lines_[number].same_as = first->second;
        lines_[number].text = fmt::format("as in line {}", first->second + 1);
        return;
      }
    }
    LinePlace inner = place;
    inner.parent = number;
    inner.path.clear();
    match(
        impl->node, [&](const Hole&) { lines_[number].text = "unscheduled " + call_text(impl->spec, place); },
        [&](const Leaf&) { lines_[number].text = call_text(impl->spec, place); },
        [&](const Loop& loop) { write_loop(*impl, loop, inner); },
        [&](const Move& move) { write_move(*impl, move, inner); },
        [&](const Pipeline& pipeline) { write_pipeline(*impl, pipeline, inner); });
  }

  std::vector<Line> lines() && { return std::move(lines_); }

 private:
  static std::string call_text(const Spec& spec, const LinePlace& place) {
    std::vector<std::string> operands;
    for (int number = 0; number < spec.operand_count(); ++number) {
      if (is_used(spec.operand(number))) operands.push_back(place.tiles[number]);
    }
    return fmt::format("{}({})", operation_name(spec), list_briefly(operands));
  }

  void write_child(const ImplData& impl, int child, const LinePlace& outer) {
    // A network has thousands of names and of children, so the outer names are not copied.
    LinePlace place{child_names(impl, outer.names, child),
                    {},
                    outer.indent,
                    outer.parent,
                    outer.executions,
                    outer.loop_depth,
                    outer.path};
    place.path.push_back(child);
    const bool has_own_tiles =
        child >= scheduled_child_count(impl) || std::holds_alternative<Pipeline>(impl.node);
    place.tiles = has_own_tiles ? place.names.operands : outer.tiles;
    write(impl.children[child], place);
  }

  void write_loop(const ImplData& impl, const Loop& loop, LinePlace place) {
    const Spec& spec = impl.spec;
    IndexSet cut = 0;
    for (const Cut& each : loop.cuts) cut |= index_bit(each.index);
    std::vector<std::string> tiles;
    std::vector<std::string> sources;
    ++place.indent;
    ++place.loop_depth;
    for (int number = 0; number < spec.operand_count(); ++number) {
      if ((spec.operand(number).indices & cut) == 0 || !is_used(spec.operand(number))) continue;
      sources.push_back(place.tiles[number]);
      place.tiles[number] = fmt::format("{}_{}", place.names.operands[number], place.loop_depth);
      tiles.push_back(place.tiles[number] + ": " +
                      describe_shape(extents_of(impl.children[0]->spec, number)));
    }
    const char* kind = (cut & spec.operation->reduction_indices) != 0  ? "split"
                       : (cut & sliding_indices(*spec.operation)) != 0 ? "convTile"
                                                                       : "tile";
    // Scalar code's loops are plain from their tiles.
    const bool is_plain = !target_.abilities().has_vectors && spec.run_time_sizes.empty() &&
                          loop.action == LoopAction{loop.action.sizes, false, false, loop.action.prefetched};
    lines_[place.parent].text = fmt::format(
        "{}{} ({}) <- ({})", kind, is_plain ? "" : "[" + loop_options(impl, place.names, target_) + "]",
        list_briefly(tiles), list_briefly(sources));
    const double executions = place.executions;
    for (int child = 0; child < std::ssize(impl.children); ++child) {
      place.executions = executions * runs_of_child(loop, child);
      write_child(impl, child, place);
    }
  }

  void write_move(const ImplData& impl, const Move& move, LinePlace place) {
    const MoveAction& action = move.action;
    const bool is_inner = opens_inner_sum(impl.spec, action);
    std::vector<std::string> sources;
    std::vector<std::string> moved;
    bool is_output = false;
    for (int number = 0; number < impl.spec.operand_count(); ++number) {
      if (!moves_operand(impl.spec, action, number)) continue;
      is_output = impl.spec.operand(number).is_output();
      sources.push_back(place.tiles[number]);
      place.tiles[number] =
          is_inner ? place.tiles[number] + "'"
                   : place.names.operands[number] +
                         (action.level == register_level ? "R" : fmt::format("L{}", action.level));
      moved.push_back(place.tiles[number]);
    }
    lines_[place.parent].text =
        fmt::format("move{}[{}] {} <- {}", is_output ? "*" : "", move_options(impl, place.names, target_),
                    list_briefly(moved), list_briefly(sources));
    const auto write_copy = [&] {
      if (impl.children.size() < 2 || !target_.abilities().schedules_copies) return;
      LinePlace below = place;
      ++below.indent;
      if (packs_constant(impl.spec, move)) below.executions = 0;
      write_child(impl, 1, below);
    };
    if (!is_output) write_copy();
    write_child(impl, 0, place);
    if (!is_output) return;
    lines_.push_back({fmt::format("{} {} <- {}", is_inner ? "accumulate" : "store", list_briefly(sources),
                                  list_briefly(moved)),
                      place.indent,
                      place.parent,
                      {},
                      nullptr,
                      {},
                      place.executions});
    write_copy();
  }

  void write_pipeline(const ImplData& impl, const Pipeline& pipeline, LinePlace place) {
    std::string& text = lines_[place.parent].text;
    if (pipeline.legs) return write_parts(impl, pipeline, place);
    if (pipeline.is_rewrite()) {
      text = print_step(step_for(action_of(impl.node), impl.spec, place.names, target_));
      if (!impl.spec.is_compose())
        text = fmt::format("merge ({}) <- ({})", fmt::join(child_names(impl, place.names, 0).indices, ", "),
                           fmt::join(place.names.indices, ", "));
      LinePlace derived = place;
      ++derived.indent;
      derived.executions = 0;
      for (int child = 1; child < std::ssize(impl.children); ++child) write_child(impl, child, derived);
      return write_child(impl, 0, place);
    }
    std::vector<std::string> buffers;
    collect_buffers(impl, buffers);
    text = fmt::format("pipeline ({})", list_briefly(buffers));
    ++place.indent;
    write_stages(impl, place);
  }

  void write_parts(const ImplData& impl, const Pipeline& pipeline, LinePlace place) {
    std::vector<std::string> buffers;
    for (const Buffer& buffer : pipeline.buffers)
      buffers.push_back(fmt::format("{}: {}", buffer.name, describe_shape(buffer.shape)));
    lines_[place.parent].text = print_step(step_for(action_of(impl.node), impl.spec, place.names, target_)) +
                                (buffers.empty() ? "" : fmt::format(" ({})", list_briefly(buffers)));
    ++place.indent;
    const double executions = place.executions;
    for (int child = 0; child < std::ssize(impl.children); ++child) {
      place.executions = executions * pipeline.stages[child].runs;
      write_child(impl, child, place);
    }
  }

  static bool is_staged(const ImplData& impl) {
    const auto* pipeline = std::get_if<Pipeline>(&impl.node);
    return pipeline != nullptr && std::holds_alternative<PipelineAction>(pipeline->action);
  }

  // Nested pipelines print as one.
  void collect_buffers(const ImplData& impl, std::vector<std::string>& buffers) const {
    for (const Buffer& buffer : std::get<Pipeline>(impl.node).buffers) {
      buffers.push_back(fmt::format("{}: lvl={}", buffer.name, level_name(buffer.level, target_)));
    }
    for (const Impl& child : impl.children) {
      if (is_staged(*child)) collect_buffers(*child, buffers);
    }
  }

  void write_stages(const ImplData& impl, LinePlace& place) {
    for (int child = 0; child < std::ssize(impl.children); ++child) {
      const ImplData& stage = *impl.children[child];
      if (!is_staged(stage)) {
        write_child(impl, child, place);
        continue;
      }
      place.path.push_back(child);
      write_stages(stage, place);
      place.path.pop_back();
    }
  }

  const Target& target_;
  std::vector<Line> lines_;
  ImplMap<int> first_lines_;
};

}  // namespace

std::vector<Line> lines_of(const Schedule& schedule) {
  LineWriter writer(*schedule.target);
  writer.write(runnable(schedule), {schedule.call->names, schedule.call->names.operands});
  return std::move(writer).lines();
}

}  // namespace kirsch::core

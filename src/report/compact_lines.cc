#include "report/compact_lines.h"

#include <fmt/ranges.h>

#include <sstream>

#include "base/match.h"
#include "impl/access_plan.h"
#include "impl/build.h"
#include "report/leaf_text.h"
#include "report/name_lists.h"
#include "report/units.h"
#include "schedule/statements.h"
#include "steps/node_options.h"

namespace kirsch::core {
namespace {

std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
  for (std::size_t at = 0; (at = text.find(old_part, at)) != std::string::npos; at += new_part.size())
    text.replace(at, old_part.size(), new_part);
  return text;
}

// ", prefetch=x,x:2,y" becomes ", prefetch=x,y". Any other option stays as it is.
std::string with_tensor_names(const std::string& option) {
  constexpr std::string_view start = ", prefetch=";
  if (!option.starts_with(start)) return option;
  std::vector<std::string> tensors;
  std::istringstream operands(option.substr(start.size()));
  for (std::string operand; std::getline(operands, operand, ',');)
    add_name(tensors, tensor_of_operand(operand));
  return fmt::format("{}{}", start, fmt::join(tensors, ","));
}

// The wide table's options, each after a comma, without the first `skipped` and those that hold one of
// `told`. So an option that this file does not know is still shown.
std::string other_options(const std::string& options, std::size_t skipped,
                          std::initializer_list<std::string_view> told) {
  std::vector<std::string> items(1);
  int depth = 0;
  for (std::size_t at = 0; at < options.size(); ++at) {
    depth += (options[at] == '(' ? 1 : 0) - (options[at] == ')' ? 1 : 0);
    if (depth == 0 && options.compare(at, 2, ", ") == 0) items.emplace_back();
    items.back() += options[at];
  }
  std::string text;
  for (const std::string& item : std::span(items).subspan(std::min(skipped, items.size()))) {
    if (std::ranges::none_of(told,
                             [&](std::string_view part) { return item.find(part) != std::string::npos; }))
      text += with_tensor_names(item);
  }
  return replaced(replaced(text, "=True", ""), "layout=", "");
}

class CompactWriter {
 public:
  CompactWriter(const std::vector<Row>& rows, const Graph& graph, const Target& target)
      : rows_(rows), target_(target) {
    for (const TensorInfo& tensor : graph.tensors) declared_.insert(tensor.name);
  }

  [[nodiscard]] CompactLine line_of(const Line& line) const {
    if (!line.impl) return {end_of_move(rows_[line.parent].line)};
    const Line* parent = line.parent < 0 ? nullptr : &rows_[line.parent].line;
    const bool is_one_of_several = parent != nullptr && parent->indent < line.indent &&
                                   !std::holds_alternative<Move>(parent->impl->node) &&
                                   parent->impl->children.size() > 1;
    const std::string label = is_one_of_several ? label_of(line, *parent) : "";
    return {(label.empty() ? "" : label + ": ") + node_text(line), is_one_of_several};
  }

 private:
  [[nodiscard]] std::vector<std::string> tensors_of(const Line& line) const {
    std::vector<std::string> tensors;
    for (const std::string& operand : line.names.operands) {
      std::string name = operand;
      std::string_view form;
      // These are the names that `child_names` gives to buffers.
      for (const auto& [suffix, word] :
           {std::pair("_buffer", "packed "), std::pair("_partial", "partial ")}) {
        if (!name.ends_with(suffix) || declared_.contains(name)) continue;
        name.erase(name.rfind('_'));
        form = word;
      }
      tensors.push_back(fmt::format("{}{}", form, tensor_of_operand(name)));
    }
    return tensors;
  }

  // What tells a line from its siblings: a body's sizes, or a stage's results.
  [[nodiscard]] std::string label_of(const Line& line, const Line& parent) const {
    const ImplData& outer = *parent.impl;
    const Spec& spec = line.impl->spec;
    std::vector<std::string> parts;
    if (const auto* loop = std::get_if<Loop>(&outer.node)) {
      if (line.path[0] >= body_count(*loop)) return "combine";
      for (const Cut& cut : loop->cuts) {
        const auto differs = [&](const Run& run) { return run.extent() != loop->runs_of(cut)[0].extent(); };
        if (std::ranges::any_of(loop->runs_of(cut), differs))
          parts.push_back(
              fmt::format("{}={}", line.names.indices[cut.index], describe_extent(spec.extent(cut.index))));
      }
    } else {
      // A move of the results names them itself.
      if (const auto* move = std::get_if<Move>(&line.impl->node);
          move != nullptr && line.same_as < 0 && moves_operand(spec, move->action, spec.operand_count() - 1))
        return "";
      const std::vector<std::string> tensors = tensors_of(line);
      parts.assign(tensors.begin() + spec.operation->input_count, tensors.end());
    }
    return list_counted(parts);
  }

  [[nodiscard]] std::string node_text(const Line& line) const {
    if (line.same_as >= 0) return line.text;
    const Spec& spec = line.impl->spec;
    return match(
        line.impl->node, [&](const Hole&) { return hole_text(line); },
        [&](const Leaf&) { return leaf_text(spec, tensors_of(line)); },
        [&](const Loop& loop) { return loop_text(line, loop); },
        [&](const Move& move) {
          return move.action.level == register_level ? register_move_text(line, move)
                                                     : buffer_move_text(line, move);
        },
        [&](const Pipeline&) {
          return replaced(replaced(replaced(line.text, " ()", ""), ": lvl=", " in "), "=True", "");
        });
  }

  static std::string hole_text(const Line& line) {
    std::string text = "unscheduled";
    for (int index = 0; index < line.impl->spec.index_count(); ++index) {
      text += fmt::format("{} {} in {}", index == 0 ? ":" : ",", line.names.indices[index],
                          describe_extent(line.impl->spec.extent(index)));
    }
    return text;
  }

  [[nodiscard]] std::string loop_text(const Line& line, const Loop& loop) const {
    std::vector<std::string> ranges;
    for (const auto [index, size] : loop.action.sizes) {
      ranges.push_back(fmt::format("{} in {}{}", line.names.indices[index],
                                   describe_extent(line.impl->spec.extent(index)),
                                   size == 1 ? "" : fmt::format(" by {}", size)));
    }
    return fmt::format(
        "for {}{}", fmt::join(ranges, ", "),
        other_options(loop_options(*line.impl, line.names, target_), ranges.size(), {" at run time"}));
  }

  [[nodiscard]] std::string moved_names(const Line& line) const {
    const std::vector<std::string> tensors = tensors_of(line);
    std::vector<std::string> names;
    for (const int number : moved_operands(line)) names.push_back(tensors[number]);
    return list_counted(names);
  }

  static std::vector<int> moved_operands(const Line& line) {
    std::vector<int> numbers;
    for (int number = 0; number < line.impl->spec.operand_count(); ++number) {
      if (moves_operand(line.impl->spec, std::get<Move>(line.impl->node).action, number))
        numbers.push_back(number);
    }
    return numbers;
  }

  [[nodiscard]] std::string register_move_text(const Line& line, const Move& move) const {
    const Spec& spec = line.impl->spec;
    const Spec& body = line.impl->children[0]->spec;
    const std::vector<int> moved = moved_operands(line);
    const auto all_are = [&](AccessPlan::Kind kind) {
      return std::ranges::all_of(
          moved, [&](int number) { return plan_access(spec, number, vector_shape_of(body)).kind == kind; });
    };
    const bool is_output = !moved.empty() && spec.operand(moved[0]).is_output();
    const char* verb = is_output                                             ? "hold"
                       : all_are(AccessPlan::Kind::Padding)                  ? "pad"
                       : all_are(AccessPlan::Kind::Counter)                  ? "count"
                       : all_are(AccessPlan::Kind::Picked)                   ? "gather"
                       : all_are(AccessPlan::Kind::Single) && body.lanes > 1 ? "broadcast"
                                                                             : "load";
    std::string text = fmt::format("{} {}", verb, moved_names(line));
    if (moved.size() == 1 && !spec.operand(moved[0]).is_gathered &&
        volume_of(spec, spec.operand(moved[0]).indices) > 1)
      text += " " + describe_shape(extents_of(spec, moved[0]));
    if (move.action.lanes_index >= 0) {
      text += fmt::format(", {} lanes of {}", body.lanes, line.names.indices[body.lanes_index]);
    } else if (body.lanes_index < 0 && !has_operand_in_registers(spec)) {
      text += ", scalar";
    }
    std::vector<std::string> gathered;
    for (const int number : moved) {
      if (spec.operand(number).is_gathered)
        gathered.push_back(tensor_of_operand(line.names.operands[number]));
    }
    if (!gathered.empty() && gathered.size() < moved.size()) text += ", gathering " + list_counted(gathered);
    return text +
           other_options(move_options(*line.impl, line.names, target_), 1, {"lanes=", "width=", "gathered"});
  }

  [[nodiscard]] std::string buffer_move_text(const Line& line, const Move& move) const {
    const Spec& spec = line.impl->spec;
    return fmt::format(
        "{} {} -> {}{}, {}", spec.operand(move.action.operand).is_output() ? "buffer" : "pack",
        moved_names(line), level_name(move.action.level, target_),
        other_options(move_options(*line.impl, line.names, target_), 1, {}),
        packs_constant(spec, move) ? "at compile time" : print_bytes(static_cast<double>(move.amount)));
  }

  [[nodiscard]] std::string end_of_move(const Line& start) const {
    const Spec& spec = start.impl->spec;
    const MoveAction& action = std::get<Move>(start.impl->node).action;
    if (opens_inner_sum(spec, action)) return "accumulate " + moved_names(start);
    const bool finishes =
        action.level == register_level && spec.has_reduction() && spec.operation->has_epilogue();
    return (finishes ? "finish and store " : "store ") + moved_names(start);
  }

  const std::vector<Row>& rows_;
  const Target& target_;
  std::unordered_set<std::string_view> declared_;
};

}  // namespace

std::vector<CompactLine> compact_lines(const std::vector<Row>& rows, const Graph& graph,
                                       const Target& target) {
  const CompactWriter writer(rows, graph, target);
  std::vector<CompactLine> lines;
  for (const Row& row : rows) lines.push_back(writer.line_of(row.line));
  return lines;
}

}  // namespace kirsch::core

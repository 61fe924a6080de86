#include "steps/resolve.h"

#include <fmt/ranges.h>

#include "graph/passes/inline_tensor.h"
#include "runtime/thread_pool.h"
#include "spec/fold.h"

namespace kirsch::core {
namespace {

constexpr i64 max_accumulators = 32;
constexpr i64 max_unroll = 64;
constexpr i64 max_steps_together = 1024;
constexpr i64 max_width = 64;
constexpr i64 max_run_time_tile = i64{1} << 48;

class Resolver {
 public:
  Resolver(const Step& step, const Spec& spec, const Names& names, const Target& target, Sizing sizing)
      : step_(step),
        spec_(spec),
        names_(names),
        target_(target),
        sizing_(sizing),
        is_taken_(step.arguments.size()) {}

  Resolved run() {
    const std::string& name = step_.name;
    if (name == "tile" || name == "split") {
      loop(name == "split");
    } else if (name.starts_with("move")) {
      move();
    } else if (name == "pipeline") {
      pipeline();
    } else if (name == "inline") {
      inline_step();
    } else if (name == "fuse" || name == "merge") {
      result_.action = RewriteAction{name == "fuse" ? RewriteAction::Kind::Fuse : RewriteAction::Kind::Merge};
    } else if (name == "narrow") {
      result_.action =
          RewriteAction{RewriteAction::Kind::Narrow, 0, count_of(take_last("ranges"), 0, INT32_MAX) != 0};
    } else if (name == "arrange") {
      result_.action = RewriteAction{RewriteAction::Kind::Arrange};
    } else if (name == "winograd") {
      winograd();
    } else if (name == "expose") {
      result_.action = RewriteAction{RewriteAction::Kind::Expose};
    } else if (const std::optional<SweepAction::Kind> kind = sweep_named(name)) {
      sweep(*kind);
    } else if (name == "leaf") {
      result_.action = LeafAction{};
    } else {
      fail_unknown();
    }
    for (std::size_t number = 0; number < is_taken_.size(); ++number) {
      if (is_taken_[number]) continue;
      const std::string& keyword = step_.arguments[number].keyword;
      fail(keyword.empty() ? "it has too many arguments"
                           : fmt::format("{}= is no argument of it, or is given twice", keyword));
    }
    return result_;
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const { refuse("{}: {}", step_.name, cause); }
  [[noreturn]] void fail_unknown() const {
    fail(
        "there is no such step; the steps are tile, split, move, move_left, move_right, move_output, "
        "move_inputs, move_outputs, inline, pipeline, arrange, fuse, narrow, winograd, merge, expose, "
        "regions, sweep, recur, scatter, leaf, complete and search");
  }

  // The first argument with this keyword that is not yet taken, if `accept` takes it.
  template <class Accept>
  const Argument* take_if(std::string_view keyword, Accept accept) {
    for (std::size_t number = 0; number < is_taken_.size(); ++number) {
      if (is_taken_[number] || step_.arguments[number].keyword != keyword || !accept(step_.arguments[number]))
        continue;
      is_taken_[number] = true;
      return &step_.arguments[number];
    }
    return nullptr;
  }
  const Argument* take(std::string_view keyword) {
    return take_if(keyword, [](const Argument&) { return true; });
  }

  const Argument* take_last(std::string_view keyword) {
    const auto last =
        std::ranges::find(step_.arguments.rbegin(), step_.arguments.rend(), keyword, &Argument::keyword);
    return take_if(keyword, [&](const Argument& argument) { return &argument == &*last; });
  }

  template <class T>
  const T& as(const Argument& argument, std::string_view what) const {
    const T* value = std::get_if<T>(&argument.value);
    if (value == nullptr)
      fail(fmt::format("{} must be {}", argument.keyword.empty() ? "an argument" : argument.keyword, what));
    return *value;
  }

  // An index may be called as an option is, so a number under such a name is left for it.
  const Argument* take_option(std::string_view keyword) {
    const bool is_index = std::ranges::count(names_.indices, keyword) != 0;
    return take_if(keyword,
                   [&](const Argument& a) { return !is_index || !std::holds_alternative<i64>(a.value); });
  }

  // If an index has the option's name too, the option is the second of them.
  const Argument* take_count(std::string_view keyword) {
    const bool is_index = std::ranges::count(names_.indices, keyword) != 0 &&
                          std::ranges::count(step_.arguments, keyword, &Argument::keyword) < 2;
    return is_index ? nullptr : take_last(keyword);
  }

  std::optional<bool> optional_flag(std::string_view keyword) {
    const Argument* argument = take_option(keyword);
    return argument == nullptr ? std::nullopt : std::optional(as<bool>(*argument, "True or False"));
  }
  bool flag(std::string_view keyword) { return optional_flag(keyword).value_or(false); }

  [[nodiscard]] int count_of(const Argument* argument, int absent, i64 most) const {
    if (argument == nullptr) return absent;
    const i64 count = as<i64>(*argument, "a whole number");
    if (count < 1 || count > most)
      fail(fmt::format("{}={} must be from 1 to {}", argument->keyword, count, most));
    return static_cast<int>(count);
  }

  // -1 if a remainder has lost the index.
  [[nodiscard]] int index_named(const std::string& name) const {
    const auto found = std::ranges::find(names_.indices, name);
    if (found != names_.indices.end()) return static_cast<int>(found - names_.indices.begin());
    if (sizing_ == Sizing::Clamped) return -1;
    fail(fmt::format("there is no index '{}' here; the indices are ({})", name,
                     fmt::join(names_.indices, ", ")));
  }

  [[nodiscard]] int operand_named(std::string_view name) const {
    const auto found = std::ranges::find(names_.operands, name);
    if (found != names_.operands.end()) return static_cast<int>(found - names_.operands.begin());
    fail(fmt::format("there is no operand '{}' here; the operands are {}", name,
                     fmt::join(names_.operands, ", ")));
  }

  [[nodiscard]] int intermediate_named(const std::string& name) const {
    std::vector<std::string> known;
    if (spec_.is_compose()) {
      const Graph& graph = spec_.operation->composition->graph;
      for (const Stage& stage : graph.stages) {
        for (const Use& use : stage.outputs) {
          if (graph.tensors[use.tensor].name == name) return use.tensor;
          if (use.tensor >= spec_.operand_count()) known.push_back(graph.tensors[use.tensor].name);
        }
      }
    }
    fail(fmt::format("there is no intermediate '{}' here; the intermediates are ({})", name,
                     fmt::join(known, ", ")));
  }

  [[nodiscard]] std::optional<int> find_level(const Argument& argument) const {
    for (int level = 0; level <= target_.last_level(); ++level) {
      const auto* number = std::get_if<i64>(&argument.value);
      const auto* name = std::get_if<std::string>(&argument.value);
      if ((number != nullptr && *number == level) || (name != nullptr && *name == target_.levels[level].name))
        return level;
    }
    return std::nullopt;
  }

  [[nodiscard]] int level_of(const Argument* argument) const {
    if (const auto level = argument != nullptr ? find_level(*argument) : std::nullopt) return *level;
    std::vector<std::string> known;
    for (const Level& level : target_.levels) known.push_back(level.name);
    fail(
        fmt::format("the level must be 0 to {}, or one of {}", target_.last_level(), fmt::join(known, ", ")));
  }

  void add_size(LoopAction& action, IndexSet& given, int index, const Argument& argument) const {
    const i64 size = as<i64>(argument, "a whole number");
    const i64 extent = spec_.sizes[index];
    if (contains(given, index)) fail(fmt::format("{} is given twice", names_.indices[index]));
    if (spec_.varies(index) && (size < 1 || size > max_run_time_tile))
      fail(fmt::format("{}={} must be from 1 to {}", names_.indices[index], size, max_run_time_tile));
    if (size < 1 || (size > extent && sizing_ == Sizing::Exact && !spec_.varies(index))) {
      fail(fmt::format("{}={} must be from 1 to the extent, which is {}", names_.indices[index], size,
                       extent));
    }
    given |= index_bit(index);
    if (size < extent || spec_.varies(index)) action.sizes.push_back({index, size});
  }

  void loop(bool is_split) {
    LoopAction action{.is_parallel = flag("parallel"), .is_balanced = flag("balanced")};
    action.unroll = count_of(take_option("unroll"), 0, max_unroll);
    action.threads = count_of(take_count("threads"), 0, max_pool_threads);
    if (action.threads != 0 && !action.is_parallel) fail("threads= goes with parallel=True");
    action.is_peeled = optional_flag("peel");
    result_.is_apart = flag("apart");
    take_ladder(action);
    if (const Argument* prefetch =
            take_if("prefetch", [](const Argument& a) { return !std::holds_alternative<i64>(a.value); })) {
      action.prefetched = operand_set(as<std::string>(*prefetch, "operands' names, as in \"left,right\""));
    }
    IndexSet given = 0;
    for (int index = 0; index < spec_.index_count(); ++index) {
      if (spec_.operation->is_reduction(index) != is_split) continue;
      if (const Argument* argument = take("")) add_size(action, given, index, *argument);
    }
    for (const Argument& argument : step_.arguments) {
      if (argument.keyword.empty() || take(argument.keyword) == nullptr) continue;
      const int index = index_named(argument.keyword);
      if (index < 0) continue;
      if (spec_.operation->is_reduction(index) != is_split) {
        fail(fmt::format("{} is {}a reduction index; use {}", argument.keyword, is_split ? "not " : "",
                         is_split ? "tile" : "split"));
      }
      add_size(action, given, index, argument);
    }
    if (take("") != nullptr && sizing_ == Sizing::Exact) {
      fail(fmt::format("it has more sizes than there are {} indices among ({})",
                       is_split ? "reduction" : "output", fmt::join(names_.indices, ", ")));
    }
    while (take("") != nullptr) continue;
    if (given == 0 && sizing_ == Sizing::Exact) fail("it needs a size");
    std::ranges::sort(action.sizes, {}, &IndexSize::index);
    // A ladder is a plain loop where nothing varies, so one chain serves a program with `dynamic` and with
    // `size`.
    const auto is_laddered = [&](IndexSize cut) { return !is_split && spec_.varies(cut.index); };
    action.is_ladder &= std::ranges::any_of(action.sizes, is_laddered);
    if (std::ranges::none_of(action.sizes, [&](IndexSize cut) {
          return cut.index == action.masked.index && is_laddered(cut);
        }))
      action.masked = LoopAction{}.masked;
    if (!action.sizes.empty()) result_.action = action;
  }

  void take_ladder(LoopAction& action) {
    action.is_ladder = flag("ladder");
    const Argument* lanes = take_option("lanes");
    if (lanes == nullptr) return;
    if (!action.is_ladder) fail("lanes= goes with ladder=True");
    const int native = std::max(vector_bytes_of(target_.isa) / spec_.operation->default_lane_bytes(), 2);
    const int width = count_of(take_count("width"), native, max_width);
    if (width < 2 || !std::has_single_bit<unsigned>(width))
      fail(fmt::format("width={} must be a power of two, and at least 2", width));
    action.masked = {index_named(as<std::string>(*lanes, "an index's name")), width};
  }

  [[nodiscard]] u64 operand_set(std::string_view list) const {
    u64 set = 0;
    while (!list.empty()) {
      const std::string_view name = list.substr(0, list.find(','));
      const int operand = operand_named(name.substr(std::min(name.find_first_not_of(' '), name.size())));
      if (operand >= 64) fail("only the first 64 operands can be prefetched");
      set |= u64{1} << operand;
      list.remove_prefix(std::min(name.size() + 1, list.size()));
    }
    return set;
  }

  int moved_operand() {
    const std::string& name = step_.name;
    const int inputs = spec_.operation->input_count;
    if (name == "move_inputs") return all_inputs;
    if (name == "move_outputs") return all_outputs;
    if (name == "move_output") return inputs;
    if (name == "move_left" || name == "move_right") {
      const int operand = name == "move_left" ? 0 : 1;
      if (operand >= inputs) fail(fmt::format("this Spec has {} input{}", inputs, inputs == 1 ? "" : "s"));
      return operand;
    }
    if (name != "move") fail_unknown();
    const Argument* argument = take("operand");
    if (argument == nullptr) argument = take("");
    if (argument == nullptr) fail("it needs an operand's name and a level");
    return operand_named(as<std::string>(*argument, "an operand's name"));
  }

  [[nodiscard]] LayoutChoice layout_of(const Argument& argument) const {
    if (const auto* name = std::get_if<std::string>(&argument.value)) {
      if (*name == "row_major") return {LayoutChoice::Kind::RowMajor};
      if (*name == "col_major") return {LayoutChoice::Kind::ColumnMajor};
    }
    LayoutChoice choice{LayoutChoice::Kind::Panels};
    for (const auto& [name, width] : as<Panels>(argument, R"("row_major", "col_major" or panels(...))")) {
      const int index = index_named(name);
      if (width < 1) fail(fmt::format("panels({}={}) must be at least 1 wide", name, width));
      if (std::ranges::count(choice.panels, index, &IndexSize::index) != 0)
        fail(fmt::format("{} is given twice", name));
      if (index >= 0) choice.panels.push_back({index, width});
    }
    return choice;
  }

  void move() {
    MoveAction action{.operand = moved_operand()};
    const Argument* level = take("level");
    action.level = level_of(level != nullptr ? level : take(""));
    if (const Argument* layout = take("layout")) action.layout = layout_of(*layout);
    action.is_converting = flag("convert");
    if (const Argument* lanes = take("lanes"))
      action.lanes_index = index_named(as<std::string>(*lanes, "an index's name"));
    if (action.lanes_index == spec_.lanes_index) action.lanes_index = -1;
    action.width = count_of(take("width"), 0, max_width);
    // A remainder may have lost the index.
    if (action.lanes_index < 0 && sizing_ == Sizing::Clamped) action.width = 0;
    action.accumulators = count_of(take("accumulators"), 1, max_accumulators);
    const bool is_output =
        action.operand == all_outputs || (action.operand >= 0 && spec_.operand(action.operand).is_output());
    action.is_streaming = flag("stream");
    if (action.is_streaming && !is_output) fail("stream= is for outputs");
    if (flag("prefetch")) {
      action.is_prefetched = is_output && action.level == register_level;
      if (!action.is_prefetched && action.operand >= 0 && action.operand < 64)
        result_.prefetched_input = action.operand;
    }
    result_.action = action;
  }

  void pipeline() {
    PipelineAction action;
    if (const Argument* level = take("level")) action.level = level_of(level);
    while (const Argument* argument = take("")) {
      // After a tensor's name, a last argument that names a level is one.
      const bool is_last = std::ranges::count(is_taken_, false) == 0;
      const bool is_level =
          is_last && action.level < 0 &&
          (std::holds_alternative<i64>(argument->value) || (!action.ends.empty() && find_level(*argument)));
      if (is_level) {
        action.level = level_of(argument);
      } else {
        action.ends.push_back(intermediate_named(as<std::string>(*argument, "an intermediate's name")));
      }
    }
    result_.action = action;
  }

  void inline_step() {
    const Argument* argument = take("");
    if (argument == nullptr) fail("it needs an intermediate's name");
    const int tensor = intermediate_named(as<std::string>(*argument, "an intermediate's name"));
    if (const auto cause = why_not_inline(unfold(spec_).placed.graph, tensor)) fail(*cause);
    result_.action = RewriteAction{RewriteAction::Kind::Inline, tensor};
  }

  // Its indices are the stage's, of which a Compose may have left some out.
  void winograd() {
    RewriteAction action{RewriteAction::Kind::Winograd};
    const Graph none;
    const Graph& graph = spec_.is_compose() ? spec_.operation->composition->graph : none;
    const std::vector<IndexInfo> indices =
        graph.stages.size() == 1 ? graph.stages[0].indices : std::vector<IndexInfo>();
    for (int index = 0; index < std::ssize(indices); ++index) {
      if (const int results = count_of(take(indices[index].name), 0, INT32_MAX); results != 0)
        action.tiles.push_back({index, results});
    }
    // The obstacle says more than an unknown name would.
    if (indices.empty()) is_taken_.assign(is_taken_.size(), true);
    result_.action = action;
  }

  void sweep(SweepAction::Kind kind) {
    SweepAction action{kind};
    action.is_parallel = flag("parallel");
    action.is_by_rows = kind == SweepAction::Kind::Regions && flag("rows");
    if (kind == SweepAction::Kind::Regions && action.is_parallel && !action.is_by_rows)
      fail("parallel= goes with rows=True");
    if (kind == SweepAction::Kind::Recur) {
      action.steps = count_of(take("steps"), 0, max_steps_together);
      action.size = count_of(take("wave"), 0, INT32_MAX);
      action.strip = count_of(take("strip"), 0, INT32_MAX);
      if ((action.steps == 0) != (action.size == 0) ||
          ((action.is_parallel || action.strip != 0) && action.steps == 0))
        fail("steps= and wave= go together, and strip= and parallel= with them");
    }
    if (kind == SweepAction::Kind::Blocks && spec_.is_compose()) take_axis(action);
    result_.action = action;
  }

  // The index is of the stage that writes the named tensor, or else of the last that has it.
  void take_axis(SweepAction& action) {
    const Graph& graph = spec_.operation->composition->graph;
    const Argument* named = take("");
    const int tensor = named == nullptr ? -1 : intermediate_named(as<std::string>(*named, "a tensor's name"));
    const auto sized = std::ranges::find(is_taken_, false);
    if (sized == is_taken_.end()) fail("it needs an index and a size, as in sweep(i=64)");
    const std::string& name = step_.arguments[sized - is_taken_.begin()].keyword;
    action.size = count_of(take(name), 0, INT32_MAX);
    for (action.stage = static_cast<int>(graph.stages.size()); action.stage-- > 0;) {
      const Stage& stage = graph.stages[action.stage];
      action.index =
          static_cast<int>(std::ranges::find(stage.indices, name, &IndexInfo::name) - stage.indices.begin());
      if (action.index < std::ssize(stage.indices) &&
          (tensor < 0 || std::ranges::count(stage.outputs, tensor, &Use::tensor) != 0))
        return;
    }
    fail(fmt::format("{} has no index '{}'",
                     tensor < 0 ? "this Compose" : "'" + graph.tensors[tensor].name + "'", name));
  }

  const Step& step_;
  const Spec& spec_;
  const Names& names_;
  const Target& target_;
  Sizing sizing_;
  std::vector<bool> is_taken_;
  Resolved result_;
};

}  // namespace

Resolved resolve(const Step& step, const Spec& spec, const Names& names, const Target& target,
                 Sizing sizing) {
  return Resolver(step, spec, names, target, sizing).run();
}

}  // namespace kirsch::core

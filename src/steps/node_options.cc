#include "steps/node_options.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <bit>

#include "impl/access_plan.h"
#include "impl/describe.h"
#include "impl/expand.h"
#include "spec/footprint.h"
#include "steps/resolve.h"

namespace kirsch::core {
namespace {

using Options = std::vector<std::string>;

// A step's arguments from the `first`, as a chain gives them, without their quotes.
Options options_of(const Step& step, std::size_t first) {
  Options options;
  for (const Argument& argument : std::span(step.arguments).subspan(first)) {
    std::string text = print_step({"", {argument}});
    std::erase(text, '"');
    options.push_back(text.substr(1, text.size() - 2));
  }
  return options;
}

void add_once(Options& options, std::string option) {
  if (!option.empty() && std::ranges::count(options, option) == 0) options.push_back(std::move(option));
}

std::string access_word(const AccessPlan& plan) {
  switch (plan.kind) {
    case AccessPlan::Kind::Transposed:
      return "transposed";
    case AccessPlan::Kind::Reversed:
      return "reversed";
    case AccessPlan::Kind::Alternate:
      return "alternate";
    case AccessPlan::Kind::Interleaved:
      return "interleaved";
    case AccessPlan::Kind::Strided:
      return "strided";
    case AccessPlan::Kind::Padding:
    case AccessPlan::Kind::Counter:
    case AccessPlan::Kind::Single:
    case AccessPlan::Kind::Picked:
    case AccessPlan::Kind::Contiguous:
      return "";
  }
  KIRSCH_UNREACHABLE();
}

}  // namespace

std::string loop_options(const ImplData& impl, const Names& names, const Target& target) {
  const Loop& loop = std::get<Loop>(impl.node);
  LoopAction shown{loop.action.sizes, loop.action.is_parallel, loop.action.is_balanced};
  shown.threads = loop.action.threads == 0 ? 0 : loop.threads;
  shown.is_ladder = loop.action.is_ladder;
  shown.masked = loop.action.masked;
  for (u64 rest = loop.prefetched; rest != 0; rest &= rest - 1) {
    const auto is_fetched = [&](const Impl& body) {
      return footprint_of(body->spec, std::countr_zero(rest), target.line).is_prefetchable();
    };
    if (std::ranges::any_of(impl.children, is_fetched)) shown.prefetched |= rest & -rest;
  }
  Options options = options_of(step_for(shown, impl.spec, names, target), 0);
  Options unrolls;
  for (const Run& run : loop.runs) {
    if (run.count > 1 || run.unroll > 1) add_once(unrolls, std::to_string(run.unroll));
  }
  if (!unrolls.empty() && unrolls != Options{"1"})
    options.push_back(fmt::format("unroll={}", fmt::join(unrolls, "/")));
  if (std::ranges::any_of(loop.runs, &Run::is_peeled)) options.emplace_back("peel=True");
  for (const Cut& cut : loop.cuts) {
    if (cut.kind != Cut::Kind::Fixed)
      options.push_back(fmt::format("{} < {} at run time", names.indices[cut.index],
                                    describe_extent(impl.spec.extent(cut.index))));
  }
  return fmt::format("{}", fmt::join(options, ", "));
}

std::string move_options(const ImplData& impl, const Names& names, const Target& target) {
  const Spec& spec = impl.spec;
  const Spec& body = impl.children[0]->spec;
  const Move& move = std::get<Move>(impl.node);
  MoveAction shown = move.action;
  shown.is_streaming = shown.is_prefetched = false;
  if (shown.lanes_index >= 0) shown.width = body.lanes;
  Options notes;
  const bool is_inner = opens_inner_sum(spec, move.action);
  if (is_inner) notes.emplace_back("inner sum");
  for (int number = 0; shown.level == register_level && !is_inner && number < spec.operand_count();
       ++number) {
    if (!moves_operand(spec, move.action, number) || spec.operand(number).role == Role::Counter) continue;
    if (!body.placements[number].is_held) {
      add_once(notes, spec.operand(number).is_gathered ? "gathered at each use" : "too large to hold");
      continue;
    }
    const AccessPlan plan = plan_access(spec, number, vector_shape_of(body), stores_of(move.action));
    add_once(notes, access_word(plan));
    if (!guards_of(spec, number).empty()) add_once(notes, "guarded");
    shown.is_streaming |= plan.is_streaming;
    shown.is_prefetched |= move.action.is_prefetched && target.abilities().has_caches &&
                           footprint_of(spec, number, target.line).is_prefetchable();
  }
  if (move.padded_row != 0) notes.push_back(fmt::format("rows {} apart", move.padded_row));
  Options options = options_of(step_for(shown, spec, names, target), shown.operand >= 0 ? 2 : 1);
  options.insert(options.begin(), "lvl=" + level_name(shown.level, target));
  options.insert(options.end(), notes.begin(), notes.end());
  return fmt::format("{}", fmt::join(options, ", "));
}

}  // namespace kirsch::core

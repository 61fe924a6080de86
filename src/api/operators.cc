// The scheduling language in C++. Each step and node is written as the Step that a chain would hold.

#include <kirsch/impl.hpp>

#include "api/draft.h"

namespace kirsch {
namespace {

using core::Step;

void add_text(Step& step, const char* keyword, const std::string& text) {
  if (!text.empty()) step.arguments.push_back({keyword, text});
}

void add_level(Step& step, const char* keyword, const LevelId& level) {
  if (const int* number = std::get_if<int>(&level)) {
    step.arguments.push_back({keyword, core::i64{*number}});
  } else {
    step.arguments.push_back({keyword, std::get<std::string>(level)});
  }
}

Step loop_step(const char* name, const Extents& sizes, const LoopOptions& options) {
  Step step{name, {}};
  for (const Extent& extent : sizes) step.arguments.push_back({extent.index, extent.size});
  add_flag(step, "parallel", options.parallel);
  add_flag(step, "balanced", options.balanced);
  add_flag(step, "apart", options.apart);
  add_text(step, "prefetch", options.prefetch);
  return step;
}

// `step` has its name, and its operand if it takes one.
Step move_step(Step step, const LevelId& level, const MoveOptions& options) {
  add_level(step, "", level);
  add_text(step, "layout", options.layout);
  if (!options.panels.empty()) {
    core::Panels panels;
    for (const Extent& extent : options.panels) panels.emplace_back(extent.index, extent.size);
    step.arguments.push_back({"layout", std::move(panels)});
  }
  add_text(step, "lanes", options.lanes);
  add_flag(step, "prefetch", options.prefetch);
  if (options.accumulators != 1) step.arguments.push_back({"accumulators", core::i64{options.accumulators}});
  add_flag(step, "stream", options.stream);
  return step;
}

Step step_on(const char* name, std::string_view tensor) { return {name, {{"", std::string(tensor)}}}; }

Step pipeline_step(const std::vector<std::string>& tensors, const std::optional<LevelId>& level) {
  Step step{"pipeline", {}};
  for (const std::string& tensor : tensors) step.arguments.push_back({"", tensor});
  if (level) add_level(step, "level", *level);
  return step;
}

// The number of the child to take at each depth.
std::vector<int> path_to_first_hole(const Impl& impl) {
  std::vector<int> path;
  for (const core::ImplData* at = core::Internals::draft(impl).schedule.root.get();
       at->has_hole && !at->children.empty();) {
    const auto child = std::ranges::find_if(at->children, &core::ImplData::has_hole);
    path.push_back(static_cast<int>(child - at->children.begin()));
    at = child->get();
  }
  return path;
}

Impl start_from(core::Source source, const Options& options) {
  // Another Impl's output, about to be composed with this one.
  if (!source.operands.empty() && source.operands[0].name == "output") source.operands[0].name.clear();
  return spec(core::Internals::program(core::make_source(std::move(source))), options);
}

}  // namespace

Node Leaf() { return core::make_node({"leaf", {}}, {}); }

Node TileLoop(const Extents& sizes, const Node& body, const LoopOptions& options) {
  return core::make_node(loop_step("tile", sizes, options), {body});
}

Node SplitLoop(const Extents& sizes, const Node& body, const LoopOptions& options) {
  return core::make_node(loop_step("split", sizes, options), {body});
}

Node Move(std::string_view operand, const LevelId& level, const Node& body, const MoveOptions& options) {
  return core::make_node(move_step(step_on("move", operand), level, options), {body});
}

Node Pipeline(const std::vector<std::string>& tensors, const LevelId& level,
              const std::vector<Node>& stages) {
  return core::make_node(pipeline_step(tensors, level), stages);
}

Impl Impl::tile(const Extents& sizes, const LoopOptions& options) const {
  return core::extend_impl(*this, {loop_step("tile", sizes, options)});
}

Impl Impl::split(const Extents& sizes, const LoopOptions& options) const {
  return core::extend_impl(*this, {loop_step("split", sizes, options)});
}

Impl Impl::move(std::string_view operand, const LevelId& level, const MoveOptions& options) const {
  return core::extend_impl(*this, {move_step(step_on("move", operand), level, options)});
}

Impl Impl::move_left(const LevelId& level, const MoveOptions& options) const {
  return core::extend_impl(*this, {move_step({"move_left", {}}, level, options)});
}

Impl Impl::move_right(const LevelId& level, const MoveOptions& options) const {
  return core::extend_impl(*this, {move_step({"move_right", {}}, level, options)});
}

Impl Impl::move_output(const LevelId& level, const MoveOptions& options) const {
  return core::extend_impl(*this, {move_step({"move_output", {}}, level, options)});
}

Impl Impl::move_inputs(const LevelId& level, const MoveOptions& options) const {
  return core::extend_impl(*this, {move_step({"move_inputs", {}}, level, options)});
}

Impl Impl::move_outputs(const LevelId& level, const MoveOptions& options) const {
  return core::extend_impl(*this, {move_step({"move_outputs", {}}, level, options)});
}

Impl Impl::inline_tensor(std::string_view tensor) const {
  return core::extend_impl(*this, {step_on("inline", tensor)});
}

Impl Impl::pipeline(const std::vector<std::string>& tensors, const std::optional<LevelId>& level) const {
  return core::extend_impl(*this, {pipeline_step(tensors, level)});
}

Impl Impl::fuse() const { return apply("fuse()"); }
Impl Impl::merge() const { return apply("merge()"); }
Impl Impl::leaf() const { return apply("leaf()"); }
Impl Impl::complete() const { return apply("complete()"); }
Impl Impl::search() const { return apply("search()"); }

Impl Impl::apply(std::string_view chain) const {
  return chain.empty() ? *this : core::extend_impl(*this, core::parse_chain(chain));
}

// A tile that is small enough becomes a leaf by itself. A Leaf node then has nothing left to do, and must not
// take the next hole, which lies outside its parent.
Impl Impl::apply(const Node& node) const {
  const std::string& steps = core::Internals::chain(node);
  if (steps.empty()) return *this;
  Impl impl = *this;
  std::vector<int> parent;
  for (const Step& step : core::parse_chain(steps)) {
    const std::vector<int> hole = path_to_first_hole(impl);
    const bool is_in_parent = !impl.is_complete() && std::ranges::mismatch(parent, hole).in1 == parent.end();
    if (step.name == "leaf" && !is_in_parent) continue;
    impl = core::extend_impl(impl, {step});
    parent = hole;
  }
  return impl;
}

Impl spec(const Program& program, const Options& options) {
  return core::start_impl(core::make_recipe(core::Internals::source(program), options));
}

Impl Matmul(Tensor left, Tensor right, const Options& options) {
  return start_from({.kind = core::Source::Kind::Matmul, .operands = {std::move(left), std::move(right)}},
                    options);
}

Impl DirectConv(Tensor image, Tensor filters, const Options& options) {
  return start_from(
      {.kind = core::Source::Kind::DirectConv, .operands = {std::move(image), std::move(filters)}}, options);
}

Impl ReduceSum(Tensor x, const Options& options) {
  return start_from({.kind = core::Source::Kind::ReduceSum, .operands = {std::move(x)}}, options);
}

Impl Compose(const std::vector<Impl>& parts, const std::optional<Options>& options) {
  if (parts.empty()) core::refuse("Compose needs at least one part");
  core::Source source{.kind = core::Source::Kind::Compose};
  for (const Impl& part : parts) {
    const core::Recipe& recipe = core::Internals::draft(part).recipe;
    if (!recipe.steps.empty()) {
      core::refuse("Compose: part {} is already scheduled; compose first, then schedule",
                   source.parts.size() + 1);
    }
    source.parts.push_back(recipe.source);
  }
  return start_from(std::move(source), options.value_or(core::Internals::draft(parts[0]).recipe.options));
}

}  // namespace kirsch

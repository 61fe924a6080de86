#include "sweep/plan_scatter.h"

#include <bit>

#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "graph/range.h"
#include "sweep/accumulation.h"
#include "sweep/halves.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

// A block's keys stay in the first level, and its terms take about as long as fetching the next block's data.
constexpr i64 keys_in_block = 256;
constexpr i64 sampled_keys = 256;
constexpr int unrolled_terms = 4;
// The positions that an f32 holds exactly.
constexpr i64 most_float_position = i64{1} << 24;

struct Key {
  NodeId test = no_node;  // `data == index + offset`
  NodeId data = no_node;
  int index = 0;
  Size offset = 0;
};

struct Scatter {
  std::vector<Key> keys;
  u64 looped = 0;                // The reduction's indices, and those that a key depends on.
  std::optional<u64> miss = {};  // The term where a test fails, unless that is the identity.
};

// The stage with constants for some of its tests.
Stage with_tests(Stage stage, std::span<const Key> keys, bool value) {
  for (const Key& key : keys)
    stage.formula.nodes[key.test] = {.type = DType::Bool, .immediate = value ? 1U : 0U};
  return stage;
}

// The index that a node is, through conversions that change no value.
std::optional<Key> counted_by(const Stage& stage, NodeId id, const Tensors& tensors) {
  const std::vector<FormulaNode>& nodes = stage.formula.nodes;
  NodeId read = id;
  while (nodes[read].op == Op::Convert) read = nodes[read].arguments[0];
  if (nodes[read].op != Op::Read) return std::nullopt;
  const Use& use = stage.inputs[nodes[read].immediate];
  if (tensors[use.tensor].role != Role::Counter || tensors[use.tensor].values) return std::nullopt;
  const Access& access = use.accesses[0];
  if (access.terms.size() != 1 || access.terms[0].coefficient != 1) return std::nullopt;
  const int index = access.terms[0].index;
  const Ends ends = ends_of(access, extents_of(stage.indices));
  // A key that is computed is stored as an i32.
  if (ends.first.least() <= -most_float_position || ends.last.typical() >= INT32_MAX / 2) return std::nullopt;
  for (; id != read; id = nodes[id].arguments[0]) {
    const DType type = nodes[id].type;
    const Range range{static_cast<Number>(ends.first.least()), static_cast<Number>(ends.last.most())};
    const bool is_exact =
        is_float(type)
            ? type == DType::F64 || (type == DType::F32 && ends.last.typical() < most_float_position)
            : range.fits(type) || (bytes_of(type) >= 4 && (is_signed_integer(type) || range.low >= 0));
    if (!is_exact) return std::nullopt;
  }
  if (stage.indices[index].is_reduction || !can_shift(stage, index, tensors)) return std::nullopt;
  return Key{.index = index, .offset = access.offset};
}

std::optional<Scatter> find_scatter(const Stage& stage, Tensors tensors) {
  if (!stage.formula.reduction) return std::nullopt;
  const std::vector<FormulaNode>& nodes = stage.formula.nodes;
  const std::vector<u64> indices = indices_of_nodes(stage);
  const std::vector<bool> is_in_term = nodes_needed_by(nodes, {stage.formula.reduction->term});
  const Op combine = stage.formula.reduction->combine;
  Scatter scatter{.looped = indices_of_level(stage, 0)};
  u64 picked = 0;
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    for (int side = 0; side < 2 && is_in_term[id] && nodes[id].op == Op::Equal; ++side) {
      std::optional<Key> key = counted_by(stage, nodes[id].arguments.at(side), tensors);
      if (!key) continue;
      *key = {id, nodes[id].arguments.at(1 - side), key->index, key->offset};
      const u64 bit = u64{1} << key->index;
      const u64 looped = scatter.looped | indices[key->data];
      if ((indices[key->data] & indices_of_level(stage, 0)) == 0 || ((picked | bit) & looped) != 0 ||
          (picked & bit) != 0)
        continue;
      const Stage missed =
          whole_region(with_tests(stage, {&*key, 1}, false), tensors, {.absorbs = true}).stage();
      const FormulaNode& term = missed.formula.nodes[missed.formula.reduction->term];
      const std::optional<u64> miss = adds_nothing(missed) ? std::nullopt : std::optional(term.immediate);
      if (term.op != Op::Constant || (miss && combine != Op::Minimum && combine != Op::Maximum) ||
          (picked != 0 && miss != scatter.miss))
        continue;
      scatter = {std::move(scatter.keys), looped, miss};
      scatter.keys.push_back(*key);
      picked |= bit;
    }
  }
  const auto can_loop = [&](int index) { return can_shift(stage, index, tensors); };
  return picked != 0 && std::ranges::all_of(indices_in(scatter.looped), can_loop) ? std::optional(scatter)
                                                                                  : std::nullopt;
}

class ScatterPlanner {
 public:
  ScatterPlanner(const Stage& stage, int tasks, Itinerary& itinerary)
      : stage_(stage),
        scatter_(find_scatter(stage, itinerary.tensors).value()),
        tasks_(tasks),
        itinerary_(itinerary),
        loops_(indices_in(scatter_.looped)) {
    // The first key's data is read in the order of its memory.
    const Stage key = without_unused_parts(value_of(stage, scatter_.keys[0].data));
    const auto stride = [&](int index) {
      i64 longest = 0;
      for (const Use& use : key.inputs)
        longest = std::max(longest, std::abs(stride_along(use, index, itinerary.tensors)));
      return stage.indices[index].size == 1 ? -1 : longest;
    };
    std::ranges::stable_sort(loops_, std::greater{}, stride);
    while (loops_.size() > 1 && stage.indices[loops_.back()].size == 1) loops_.pop_back();
  }

  void run() {
    Accumulation sums(scatter_.miss ? with_misses() : stage_, tasks_, itinerary_);
    {
      const Itinerary::Scope scope(itinerary_);
      Leg task = new_tasks(tasks_, itinerary_);
      sums.start(task.turn, task);
      add_pass(sums, task);
      itinerary_.root.legs.push_back(std::move(task));
    }
    sums.finish(itinerary_.root);
  }

 private:
  // The constant is among a result's terms unless the least and the greatest key both pick that result.
  Stage with_misses() {
    const DType type = accumulator_type(stage_);
    const Op combine = stage_.formula.reduction->combine;
    std::vector<std::pair<Key, Use>> extremes;
    for (const Key& key : scatter_.keys) {
      for (const Use& use : add_extremes(key)) extremes.emplace_back(key, use);
    }
    return with_reduced(stage_, [&](StageBuilder& builder) {
      NodeBuilder& nodes = builder.nodes();
      NodeId is_only = nodes.constant_bits(1, DType::Bool);
      for (const auto& [key, use] : extremes) {
        const DType key_type = stage_.formula.nodes[key.data].type;
        const NodeId own =
            builder.read({plain_counter(itinerary_.tensors), {{{{key.index, 1}}, key.offset}}}, DType::I32);
        is_only = nodes.apply(
            Op::And, DType::Bool, is_only,
            nodes.apply(Op::Equal, DType::Bool, builder.read(use, key_type), nodes.convert(own, key_type)));
      }
      const NodeId rest =
          nodes.apply(Op::Select, type, is_only, nodes.constant_bits(identity_of(combine, type), type),
                      nodes.constant_bits(*scatter_.miss, type));
      return nodes.apply(combine, type, reduced_after(builder, stage_, {}), rest);
    });
  }

  // If a few keys differ, the rest need not be read.
  std::array<Use, 2> add_extremes(const Key& key) {
    const DType type = stage_.formula.nodes[key.data].type;
    const std::vector<int> kept = indices_in(scatter_.looped & parallel_indices(stage_));
    std::array<Use, 2> uses;
    std::vector<Stage> stages;
    std::vector<Stage> samples;
    for (const Op combine : {Op::Minimum, Op::Maximum}) {
      const Use& use = uses.at(stages.size()) = add_key_buffer(kept, extents_of(stage_.indices), type, 1);
      Stage extreme = stage_;
      extreme.formula.reduction = {combine, key.data};
      stages.push_back(tidy(reduction_into(extreme, use)));
      Size& extent = extreme.indices[loops_[0]].size;
      extent = extent.least() > sampled_keys ? sampled_keys : extent;
      samples.push_back(tidy(reduction_into(extreme, use)));
    }
    const Itinerary::Scope scope(itinerary_);
    Leg rest;
    if (kept.empty() && is_integer(type) && stage_.indices[loops_[0]].size.least() > sampled_keys) {
      append_part(itinerary_, itinerary_.root, std::move(samples));
      for (const Use& use : uses)
        rest.fetches.push_back(
            {itinerary_.new_symbol({.least = -no_bound, .most = no_bound}), use.tensor, 0, type});
      rest.needs = {rest.fetches[0].symbol - rest.fetches[1].symbol + 1};
    }
    itinerary_.add_part(rest, std::move(stages), Itinerary::Conditions::Exposed);
    itinerary_.root.legs.push_back(std::move(rest));
    return uses;
  }

  // Its first dimension is the task's.
  Use add_key_buffer(const std::vector<int>& indices, const Shape& extents, DType type, int tasks) {
    Use use{0, {Access{}}};
    Shape shape = {tasks};
    for (const int index : indices) {
      use.accesses.push_back(Access::of_index(index));
      shape.push_back(extents[index]);
    }
    const std::string& name = itinerary_.tensors[stage_.outputs[0].tensor].name;
    use.tensor = itinerary_.add_task_buffer(fmt::format("{}.keys{}", name, key_buffers_++), type, shape);
    return use;
  }

  // The read that a key is, if it is one of integers.
  [[nodiscard]] const Use* stored_key(const Key& key) const {
    const FormulaNode* node = &stage_.formula.nodes[key.data];
    while (node->op == Op::Convert && is_integer(node->type) &&
           range_of_type(stage_.formula.nodes[node->arguments[0]].type).fits(node->type))
      node = &stage_.formula.nodes[node->arguments[0]];
    if (node->op != Op::Read || node->arguments[0] != no_node || !is_integer(node->type) ||
        key.offset.least() < 0)
      return nullptr;
    const Use& use = stage_.inputs[node->immediate];
    return use.fill || itinerary_.tensors[use.tensor].role == Role::Counter ? nullptr : &use;
  }

  // A value that equals no position becomes the one before the first.
  Stage key_stage(const Key& key, const Use& output) {
    StageBuilder builder(stage_.indices);
    NodeBuilder& nodes = builder.nodes();
    const NodeId value = builder.import(value_of(stage_, key.data))[0];
    const NodeId position = nodes.convert(value, DType::I32);
    NodeId is_exact = nodes.apply(Op::Equal, DType::Bool, nodes.convert(position, nodes[value].type), value);
    if (!is_float(nodes[value].type) && !is_signed_integer(nodes[value].type))
      is_exact =
          nodes.apply(Op::And, DType::Bool, is_exact,
                      nodes.apply(Op::LessEqual, DType::Bool, nodes.constant(0, DType::I32), position));
    const NodeId none =
        builder.read({plain_counter(itinerary_.tensors), {{.offset = key.offset - 1}}}, DType::I32);
    builder.write(output,
                  position == value ? value : nodes.apply(Op::Select, DType::I32, is_exact, position, none));
    Stage stage = builder.untidied();
    for (IndexInfo& index : stage.indices) index.is_reduction = false;
    return stage;
  }

  void add_pass(Accumulation& sums, Leg& task) {
    const int outer = loops_[0];
    const Size extent = stage_.indices[outer].size;
    if (extent == 0) return;
    Size begin = share_start(extent, task.turn, tasks_);
    Size count = share_start(extent, task.turn + 1, tasks_) - begin;
    std::vector<Use> keys;
    const auto is_stored = [&](const Key& key) { return stored_key(key) != nullptr; };
    if (std::ranges::all_of(scatter_.keys, is_stored)) {
      for (const Key& key : scatter_.keys) keys.push_back(*stored_key(key));
      return add_terms(sums, task.turn, keys, {begin, begin + count - 1}, task);
    }
    Shape extents = extents_of(stage_.indices);
    i64 size = keys_in_block;
    for (const int inner : std::span(loops_).subspan(1))
      size = std::max<i64>(size / std::max<i64>(typical_extent(extents[inner]), 1), 1);
    extents[outer] = size;
    Leg block = itinerary_.new_loop(ceil_div(count, size), "block");
    begin += block.turn * size;
    count = itinerary_.settle(minimum(count - (block.turn * size), size), {1, size, size}, block);
    std::vector<Stage> key_stages;
    for (const Key& key : scatter_.keys) {
      if (is_stored(key)) {
        keys.push_back(*stored_key(key));
        continue;
      }
      Use& use = keys.emplace_back(add_key_buffer(loops_, extents, DType::I32, tasks_));
      use.accesses[0].offset = task.turn;
      use.accesses[1].offset = -begin;
      key_stages.push_back(tidy(shifted(key_stage(key, use), outer, begin, count)));
    }
    append_part(itinerary_, block, std::move(key_stages));
    add_terms(sums, task.turn, keys, {begin, begin + count - 1}, block);
    task.legs.push_back(std::move(block));
  }

  // A term's part is the stage at one position of each looped index, and at those that its keys pick.
  void add_terms(Accumulation& sums, Size task, const std::vector<Use>& keys, Ends outer, Leg& around) {
    const Stage hit = whole_region(with_tests(stage_, scatter_.keys, true), itinerary_.tensors).stage();
    StageBuilder builder(hit.indices);
    builder.import(hit);
    const auto [combine, term] = *builder.formula().reduction;
    const DType type = accumulator_type(hit);
    builder.write(sums.results(task),
                  builder.nodes().apply(combine, type, builder.read(sums.earlier_results(task), type), term));
    Stage update = builder.untidied();
    for (IndexInfo& index : update.indices) index.is_reduction = false;

    std::vector<Leg> legs;
    Shape positions(stage_.indices.size(), 0);
    for (const int index : loops_) {
      const Ends range = index == loops_[0] ? outer : Ends{0, stage_.indices[index].size - 1};
      positions[index] =
          range.first +
          legs.emplace_back(itinerary_.new_loop(range.extent(), stage_.indices[index].name)).turn;
      update = shifted(std::move(update), index, positions[index], 1);
    }
    Leg& inner = legs.back();
    for (std::size_t n = 0; n < keys.size(); ++n)
      update = shifted(std::move(update), scatter_.keys[n].index,
                       pick(scatter_.keys[n], keys[n], positions, inner), 1);
    update = tidy(std::move(update));
    inner.unroll = typical_count(extents_of(update.indices)) == 1 ? unrolled_terms : 1;
    itinerary_.add_part(inner, {std::move(update)}, Itinerary::Conditions::Settled);
    around.legs.push_back(nested(std::move(legs)));
  }

  // Fetches a key, and skips the turn if it picks no result.
  Size pick(const Key& key, const Use& use, const Shape& positions, Leg& leg) {
    const TensorInfo& tensor = itinerary_.tensors[use.tensor];
    Size offset = 0;
    for (std::size_t d = 0; d < use.accesses.size(); ++d) {
      Size position = use.accesses[d].offset;
      for (const Term& term : use.accesses[d].terms) position += positions[term.index] * term.coefficient;
      offset += tensor.layout[d].offset_of(position);
    }
    const Range held = bytes_of(tensor.type) < 8 ? range_of_type(tensor.type) : Range{-no_bound, no_bound};
    const Size value = itinerary_.new_symbol({.typical = key.offset.typical(),
                                              .least = static_cast<i64>(held.low),
                                              .most = static_cast<i64>(held.high)});
    leg.fetches.push_back({value, use.tensor, offset, tensor.type});
    const Size position = value - key.offset;
    for (const Size need : {position + 1, stage_.indices[key.index].size - position}) {
      if (!is_at_most(1, need)) leg.needs.push_back(need);
    }
    return position;
  }

  const Stage& stage_;
  Scatter scatter_;
  int tasks_;
  Itinerary& itinerary_;
  std::vector<int> loops_;  // The outermost first.
  int key_buffers_ = 0;
};

}  // namespace

bool is_scatter(const Stage& stage, const Tensors& tensors) {
  return std::ranges::count(stage.formula.nodes, Op::Equal, &FormulaNode::op) != 0 &&
         find_scatter(stage, tensors);
}

void plan_scatter(const Stage& stage, int tasks, Itinerary& itinerary) {
  ScatterPlanner(stage, tasks, itinerary).run();
}

}  // namespace kirsch::core

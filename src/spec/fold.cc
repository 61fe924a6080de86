#include "spec/fold.h"

#include <cstdlib>
#include "graph/passes/work.h"

#include "graph/passes/new_tensors.h"
#include "graph/passes/stage_facts.h"
#include "sweep/regions.h"
#include "winograd/convolution.h"

namespace kirsch::core {
namespace {

// Rewrites a dimension as one for each of its indices, where no two points touch the same position.
void append_plain_dimensions(Dimension dimension, const Shape& sizes, std::vector<Dimension>& dimensions) {
  SmallVector<Term, 2> terms = dimension.access.terms;
  if (terms.size() > 1) {
    terms.resize(std::remove_if(terms.begin(), terms.end(), [&](Term t) { return sizes[t.index] == 1; }) -
                 terms.begin());
    dimension.access.terms = terms;
  }
  std::ranges::sort(terms, std::greater{}, [](Term term) { return std::abs(term.coefficient); });
  bool is_separable = !terms.empty() && dimension.overhang == Overhang{} && dimension.axis.block == 0;
  Size inner_extent = 1;
  for (std::size_t t = terms.size(); t-- > 0;) {
    is_separable &= is_at_most(inner_extent, std::abs(terms[t].coefficient));
    inner_extent += std::abs(terms[t].coefficient) * (sizes[terms[t].index] - 1);
  }
  if (!is_separable) return dimensions.push_back(dimension);
  for (const Term& term : terms) {
    dimensions.push_back(
        {Access::of_index(term.index), {.stride = dimension.axis.stride * term.coefficient}, {}});
  }
}

// The tensor that has the same memory, and words for its elements.
TensorInfo in_words(TensorInfo tensor, Words words) {
  const int group = bytes_of(words.type) / bytes_of(tensor.type);
  tensor.type = words.type;
  for (Axis& axis : tensor.layout)
    axis = {floor_div(axis.stride, group), axis.block, floor_div(axis.block_stride, group)};
  tensor.layout[words.dimension].stride = 1;
  tensor.layout[words.dimension].block /= group;
  tensor.shape[words.dimension] = floor_div(tensor.shape[words.dimension], group);
  return tensor;
}

// An empty reduction is its identity.
void remove_reduction(Operation& operation) {
  Formula& formula = operation.formula;
  for (FormulaNode& node : formula.nodes) {
    if (node.op == Op::Reduced)
      node = {.type = node.type, .immediate = identity_of(formula.reduction->combine, node.type)};
  }
  formula.reduction.reset();
  formula = remove_dead_nodes(std::move(formula));
  operation.reduction_indices = 0;
}

// Whether they read the same elements, at neighbouring points: x[4 * i] and x[4 * i + 4] do.
bool are_one_slice(const Use& a, const Use& b) {
  return a.tensor == b.tensor && are_near(a, b) &&
         std::ranges::equal(a.accesses, b.accesses, [](const Access& x, const Access& y) {
           return x.terms.empty() ||
                  (x.offset.constant() - y.offset.constant()) % x.terms[0].coefficient == 0;
         });
}

Piece fold_stage(const PlacedGraph& placed, const Stage& stage, int threads) {
  Operation operation{.formula = stage.formula};
  operation.formula.ignores_nan = placed.graph.is_fast;
  operation.inner_indices.resize(stage.formula.inner.size());
  Shape sizes = extents_of(stage.indices);
  std::vector<std::string> index_names;
  IndexSet empty = 0;
  for (const IndexInfo& index : stage.indices) {
    const IndexSet bit = index_bit(static_cast<int>(index_names.size()));
    if (index.is_reduction) operation.reduction_indices |= bit;
    if (index.level > 0) operation.inner_indices[index.level - 1] |= bit;
    if (index.size == 0) empty |= bit;
    std::string name = index.name;
    while (std::ranges::find(index_names, name) != index_names.end()) name += '_';
    index_names.push_back(name);
  }
  if ((empty & operation.reduction_indices) != 0) {
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      if (stage.indices[index].is_reduction) sizes[index] = 1;
    }
    remove_reduction(operation);
  }

  std::vector<bool> is_gathered(stage.inputs.size());
  for (const FormulaNode& node : operation.formula.nodes) {
    if (node.op == Op::Subscript) is_gathered[subscripted_operand(node)] = true;
  }
  OperandList operands(
      placed, sizes,
      placed.tests_deep_padding ? OperandList::Padding::TestedIfDeep : OperandList::Padding::Counted);
  const auto make_plain = [&](OperandView& view) {
    std::vector<Dimension> dimensions;
    for (const Dimension& dimension : view.dimensions) append_plain_dimensions(dimension, sizes, dimensions);
    view.dimensions = std::move(dimensions);
  };
  std::unordered_map<int, const Use*> first_uses;
  for (std::size_t number = 0; number < stage.inputs.size(); ++number) {
    const Use& use = stage.inputs[number];
    OperandView& view = operands.add(use, Role::Input);
    if (is_gathered[number]) continue;  // Subscript nodes name its dimensions by number.
    make_plain(view);
    const auto [first, is_new] = first_uses.try_emplace(use.tensor, &use);
    const auto is_its_slice = [&](const Use& earlier) { return are_one_slice(use, earlier); };
    view.operand.is_twin |= stage.formula.is_sliced
                                ? std::ranges::any_of(std::span(stage.inputs).first(number), is_its_slice)
                                : !is_new && are_near(use, *first->second);
  }
  operands.add_guards();
  for (const Use& use : stage.outputs) make_plain(operands.add(use, Role::Output));
  return operands.finish(std::move(operation), std::move(index_names), threads);
}

bool needs_compose(const Stage& stage, const Graph& graph) {
  return !stage.orders.empty() || awaits_winograd(stage, graph) ||
         (graph.is_exposed &&
          (has_conditions(stage, graph.tensors) || touches_narrow_numbers(stage, graph.tensors)));
}

// `firsts` has the position of each tensor's first element, counted from index 0.
void place_counters(const Spec& spec, const std::vector<Shape>& firsts, PlacedGraph& placed) {
  const Composition& composition = *spec.operation->composition;
  std::vector<TensorInfo>& tensors = placed.graph.tensors;
  std::unordered_map<int, Size> starts;
  for (const auto& [tensor, start] : composition.counter_starts) {
    const auto is_uncut = [&](Term term) {
      return spec.extent(term.index) == composition.whole_extents[term.index];
    };
    if (std::ranges::all_of(composition.tensor_regions[tensor][0].terms, is_uncut))
      starts[tensor] = start + firsts[tensor][0];
  }
  if (starts.empty()) return;
  // No cursor tells the new counter's start, so the old ones must not be taken for it.
  for (const auto& [tensor, start] : starts) tensors[tensor].values.emplace();
  const int counter = plain_counter(tensors);
  placed.placements.resize(tensors.size(), placed.placements[starts.begin()->first]);
  for (Stage& stage : placed.graph.stages) {
    for (Use& use : stage.inputs) {
      const auto start = starts.find(use.tensor);
      if (start == starts.end()) continue;
      use.tensor = counter;
      use.accesses[0].offset += start->second;
    }
  }
}

}  // namespace

bool are_near(const Use& a, const Use& b) {
  constexpr i64 near_positions = 8;
  return std::ranges::equal(a.accesses, b.accesses, [](const Access& x, const Access& y) {
    return x.terms == y.terms && x.reach == y.reach &&
           x.offset.without_constant() == y.offset.without_constant() &&
           std::abs(x.offset.constant() - y.offset.constant()) <= (x.terms.empty() ? 0 : near_positions);
  });
}

Overhang OperandList::overhang_of(const Access& access, const TensorInfo& tensor, std::size_t dimension) {
  const Ends ends = ends_of(access, sizes_);
  const Size extent = tensor.shape[dimension];
  if (ends.are_within(extent)) return {};
  if (is_fixed(access, sizes_) && extent.is_fixed()) {
    const Overhang fixed{std::max<i64>(-ends.first.fixed(), 0),
                         std::max<i64>(ends.last.fixed() + 1 - extent.fixed(), 0)};
    if (padding_ == Padding::Counted || !is_deep_padding(access, extent, sizes_)) return fixed;
  }
  // Until `add_guards`, a guard is numbered among the guards.
  const auto guard = [&](Access margin, const char* end) {
    guards_.emplace_back(std::move(margin), fmt::format("{}.{}{}", tensor.name, end, dimension));
    return static_cast<int>(guards_.size()) - 1;
  };
  Overhang overhang;
  if (!is_at_most(0, ends.first)) overhang.guard_before = guard(access, "start");
  if (!is_at_most(ends.last, extent - 1))
    overhang.guard_after = guard(add_scaled({.offset = extent - 1}, access, -1), "end");
  return overhang;
}

void OperandList::add_guards() {
  const int first = static_cast<int>(views_.size());
  for (OperandView& view : views_) {
    for (Dimension& dimension : view.dimensions) {
      for (int* guard : {&dimension.overhang.guard_before, &dimension.overhang.guard_after})
        *guard += *guard < 0 ? 0 : first;
    }
  }
  for (const auto& [margin, name] : std::exchange(guards_, {})) {
    views_.push_back(guard_view(margin));
    piece_.bindings.push_back({Binding::no_source, margin.offset});
    name_next(name);
  }
}

void OperandList::name_next(const std::string& name) {
  const int count = ++name_counts_[name];
  piece_.names.operands.push_back(count == 1 ? name : fmt::format("{}:{}", name, count));
}

OperandView& OperandList::add(const Use& use, Role role) {
  const TensorInfo& stored = placed_.graph.tensors[use.tensor];
  const std::optional<TensorInfo> words =
      use.words ? std::optional(in_words(stored, *use.words)) : std::nullopt;
  const TensorInfo& tensor = words ? *words : stored;
  // Only what is known of a constant at compile time can be packed then.
  const bool is_known =
      std::ranges::all_of(use.accesses, [&](const Access& access) { return is_fixed(access, sizes_); });
  if ((tensor.role == Role::Constant && is_known) || tensor.role == Role::Counter) role = tensor.role;
  OperandView view{{.type = tensor.type,
                    .role = role,
                    .fill = use.fill,
                    .is_finite = tensor.is_finite,
                    .is_packed = tensor.is_packed},
                   {},
                   placed_.placements[use.tensor]};
  view.operand.is_twin = std::ranges::binary_search(placed_.twins, use.tensor);
  Size offset = 0;
  for (std::size_t d = 0; d < use.accesses.size(); ++d) {
    Dimension dimension{use.accesses[d], tensor.layout[d], {}};
    if (use.fill) dimension.overhang = overhang_of(dimension.access, tensor, d);
    const bool is_guarded = dimension.overhang.guard_before >= 0 || dimension.overhang.guard_after >= 0;
    if (is_guarded && view.operand.role == Role::Constant) view.operand.role = Role::Input;
    offset += dimension.axis.offset_of(dimension.access.offset);
    dimension.access.offset = 0;
    view.dimensions.push_back(dimension);
  }
  view.placement.alignment_bytes =
      alignment_after(view.placement.alignment_bytes, offset.divisor() * bytes_of(tensor.type));
  piece_.bindings.push_back({use.tensor, offset});
  name_next(tensor.name);
  return views_.emplace_back(std::move(view));
}

Piece OperandList::finish(Operation operation, std::vector<std::string> index_names, int threads) {
  KIRSCH_CHECK(guards_.empty());
  piece_.spec = build_spec(std::move(operation), sizes_, std::move(views_), threads);
  piece_.names.indices = std::move(index_names);
  return std::move(piece_);
}

std::vector<Lifetime> lifetimes_of(const Graph& graph) {
  std::vector<Lifetime> lifetimes(graph.tensors.size());
  for (int number = 0; number < std::ssize(graph.stages); ++number) {
    for (const auto* uses : {&graph.stages[number].inputs, &graph.stages[number].outputs}) {
      for (const Use& use : *uses) {
        Lifetime& lifetime = lifetimes[use.tensor];
        if (lifetime.first_stage < 0) lifetime.first_stage = number;
        lifetime.last_stage = number;
      }
    }
  }
  return lifetimes;
}

Piece fold(const PlacedGraph& placed, const std::vector<Lifetime>& lifetimes, StageRange range, int threads) {
  const Graph& graph = placed.graph;
  const bool is_plain = range.end - range.first == 1 && !needs_compose(graph.stages[range.first], graph);
  return is_plain ? fold_stage(placed, graph.stages[range.first], threads)
                  : compose(placed, lifetimes, range, threads);
}

Unfolded unfold(const Spec& spec, Counters counters) {
  const Composition& composition = *spec.operation->composition;
  Unfolded result{{composition.graph, {}}, {}};
  Graph& graph = result.placed.graph;
  result.placed.placements.resize(graph.tensors.size());
  result.placed.tests_deep_padding = graph.is_exposed;
  // For each dimension of each tensor, the position of its first element, counted from index 0.
  std::vector<Shape> starts(graph.tensors.size());
  const Shape extents = spec.extents();
  for (int number = 0; number < std::ssize(graph.tensors); ++number) {
    TensorInfo& tensor = graph.tensors[number];
    const bool is_operand = number < spec.operand_count();
    Size offset = 0;
    for (std::size_t d = 0; d < tensor.shape.size(); ++d) {
      const Ends span = ends_of(composition.tensor_regions[number][d], extents);
      const Overhang overhang = is_operand ? spec.overhang_of(number, d) : Overhang{};
      starts[number].push_back(span.first + overhang.before);
      tensor.shape[d] = span.extent() - overhang.before - overhang.after;
      if (!is_operand) continue;
      if (spec.placements[number].is_outside) tensor.shape[d] = 0;
      tensor.layout[d] = spec.axes_of(number)[d];
      offset += tensor.layout[d].offset_of(starts[number][d]);
    }
    if (!is_operand) continue;
    Placement& place = result.placed.placements[number] = spec.placements[number];
    place.alignment_bytes = alignment_after(place.alignment_bytes, offset.divisor() * bytes_of(tensor.type));
    place.is_outside = false;
    if (spec.operand(number).is_twin) result.placed.twins.push_back(number);
    result.offsets.push_back(offset);
  }
  for (std::size_t number = 0; number < graph.stages.size(); ++number) {
    Stage& stage = graph.stages[number];
    for (std::size_t index = 0; index < stage.indices.size(); ++index) {
      stage.indices[index].size = ends_of(composition.stage_indices[number][index], extents).extent();
    }
    for (auto* uses : {&stage.inputs, &stage.outputs}) {
      for (Use& use : *uses) {
        for (std::size_t d = 0; d < use.accesses.size(); ++d) use.accesses[d].offset -= starts[use.tensor][d];
      }
    }
  }
  if (counters == Counters::AsTheyAre && !graph.is_exposed) return result;
  place_counters(spec, starts, result.placed);
  // A sweep must see that two stages read one tensor.
  for (const auto& [part, whole] : composition.wholes) {
    for (Stage& stage : graph.tensors[part].shape == graph.tensors[whole].shape &&
                                graph.tensors[part].layout == graph.tensors[whole].layout
                            ? graph.stages
                            : std::span<Stage>()) {
      for (Use& use : stage.inputs) use.tensor = use.tensor == part ? whole : use.tensor;
    }
  }
  return result;
}

}  // namespace kirsch::core

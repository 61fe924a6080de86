#include "sweep/regions.h"

#include <numeric>

#include "base/interrupts.h"
#include "graph/passes/stage_facts.h"
#include "graph/passes/work.h"

namespace kirsch::core {
namespace {

// Enough for both borders of three indices. A concatenation may have one more for each input.
constexpr std::size_t usual_regions = 28;
// A shorter reduction is a window, and its tests cost less than a second pass over the results.
constexpr i64 least_cut_terms = 16;

struct Cleft {
  int index = -1;
  Size point = 0;
};

Constraints constraints_of(const Stage& stage, const std::vector<Interval>& box) {
  Constraints constraints(extents_of(stage.indices));
  for (int index = 0; index < std::ssize(box); ++index) {
    for (const Size begin : box[index].begins) {
      if (begin != 0) constraints.add({{{index, 1}}, -begin});
    }
    for (const Size end : box[index].ends) {
      if (end != stage.indices[index].size) constraints.add({{{index, -1}}, end - 1});
    }
  }
  return constraints;
}

// A box that is empty at the typical sizes still counts.
double typical_points(const Interval& interval) {
  return static_cast<double>(std::max<i64>(interval.extent().typical(), 1));
}

double work_of(const Region& region) {
  auto work = static_cast<double>(region.stage().formula.nodes.size());
  for (const Interval& interval : region.box) work *= typical_points(interval);
  return work;
}

// Where a margin starts to hold for some values of its other indices, and where for all.
void add_clefts(const Region& region, const Access& margin, u64 indices, std::vector<Cleft>& clefts) {
  const auto movement = [&](Term term) {
    return std::abs(static_cast<double>(term.coefficient)) *
           (typical_points(region.box[term.index]) - (region.box[term.index].extent().is_fixed() ? 1 : 0.5));
  };
  const Term lead = *std::ranges::max_element(margin.terms, {}, movement);
  const Interval& along = region.box[lead.index];
  if (((indices >> lead.index) & 1) == 0) return;
  const Access rising = lead.coefficient > 0 ? margin : opposite(margin);
  Ends rest{rising.offset, rising.offset};
  double band = 0;
  for (const Term& term : rising.terms) {
    if (term.index == lead.index) continue;
    const Interval& other = region.box[term.index];
    const bool is_fixed = other.begin().is_fixed() && other.end().is_fixed();
    const Size first = is_fixed ? other.begin() : 0;
    const Size last = (is_fixed ? other.end() : region.stage().indices[term.index].size) - 1;
    rest.first += (term.coefficient > 0 ? first : last) * term.coefficient;
    rest.last += (term.coefficient > 0 ? last : first) * term.coefficient;
    band += movement(term);
  }
  if (2 * band > movement(lead) + 1) return;
  for (const Size known : {rest.first, rest.last}) {
    const Size point = ceil_div(-known, std::abs(lead.coefficient));
    const bool is_inside =
        std::ranges::none_of(along.begins, [&](Size begin) { return is_at_most(point, begin); }) &&
        std::ranges::none_of(along.ends, [&](Size end) { return is_at_most(end, point); });
    if (is_inside) clefts.push_back({lead.index, point});
  }
}

// The middle one along the outermost index. Halving keeps a long concatenation from taking quadratic time.
std::optional<Cleft> choose_cleft(const Region& region, u64 indices) {
  std::vector<Cleft> clefts;
  for (const Access& margin : region.simplified.open) add_clefts(region, margin, indices, clefts);
  if (clefts.empty()) return std::nullopt;
  const int index = std::ranges::min(clefts, {}, &Cleft::index).index;
  std::erase_if(clefts, [&](const Cleft& cleft) { return cleft.index != index; });
  const i64 middle = (region.box[index].begin().typical() + region.box[index].end().typical()) / 2;
  return std::ranges::min(clefts, {},
                          [&](const Cleft& cleft) { return std::abs(cleft.point.typical() - middle); });
}

u64 cuttable_indices(const Stage& stage, const std::vector<TensorInfo>& tensors) {
  u64 indices = 0;
  for (int index = 0; index < std::ssize(stage.indices); ++index) {
    const IndexInfo& info = stage.indices[index];
    const bool is_window = info.is_reduction && info.size.most() < least_cut_terms;
    if (!is_window && can_shift(stage, index, tensors)) indices |= u64{1} << index;
  }
  return indices;
}

void add_bound(Shape& bounds, Size bound, bool is_begin) {
  const auto is_weaker = [&](Size a, Size b) { return is_begin ? is_at_most(a, b) : is_at_most(b, a); };
  if (std::ranges::any_of(bounds, [&](Size other) { return is_weaker(bound, other); })) return;
  bounds.resize(
      std::remove_if(bounds.begin(), bounds.end(), [&](Size other) { return is_weaker(other, bound); }) -
      bounds.begin());
  bounds.push_back(bound);
}

}  // namespace

Size Interval::begin() const { return std::accumulate(begins.begin() + 1, begins.end(), begins[0], maximum); }
Size Interval::end() const { return std::accumulate(ends.begin() + 1, ends.end(), ends[0], minimum); }

i64 Interval::most_positions() const {
  i64 most = no_bound;
  for (const Size first : begins) {
    for (const Size past : ends) most = std::min(most, (past - first).most());
  }
  return most;
}

Constraints Region::constraints() const { return constraints_of(stage(), box); }

Region whole_region(const Stage& stage, std::vector<TensorInfo>& tensors, Simplifying how) {
  Region region{simplify_within(stage, Constraints(extents_of(stage.indices)), tensors, how), {}};
  for (const IndexInfo& index : stage.indices) region.box.push_back({{0}, {index.size}});
  return region;
}

std::optional<Region> part_of(const Region& region, int index, const Interval& interval,
                              std::vector<TensorInfo>& tensors, Simplifying how) {
  std::vector<Interval> box = region.box;
  for (const Size begin : interval.begins) add_bound(box[index].begins, begin, true);
  for (const Size end : interval.ends) add_bound(box[index].ends, end, false);
  if (box[index].most_positions() <= 0 || is_at_most(box[index].extent(), 0)) return std::nullopt;
  return Region{simplify_within(region.stage(), constraints_of(region.stage(), box), tensors, how), box};
}

std::vector<Region> cut_regions(Region whole, u64 indices, std::vector<TensorInfo>& tensors,
                                Simplifying how) {
  const Stage& stage = whole.stage();
  indices &= cuttable_indices(stage, tensors);
  const std::size_t most = usual_regions + stage.inputs.size();
  struct Entry {
    Region region;
    std::optional<Cleft> cleft;
    double work = 0;
  };
  const auto entry_for = [&](Region region) {
    const std::optional<Cleft> cleft = choose_cleft(region, indices);
    const double work = cleft ? work_of(region) : 0;
    return Entry{std::move(region), cleft, work};
  };
  std::vector<Entry> entries;
  entries.push_back(entry_for(std::move(whole)));
  for (std::size_t cuts = 1; cuts < most; ++cuts) {
    note_progress();
    auto next = std::ranges::max_element(entries, {}, &Entry::work);
    if (next == entries.end() || !next->cleft) break;
    const auto [region, cleft, work] = std::move(*next);
    next = entries.erase(next);
    for (const Interval& side : {Interval{{cleft->point}, {}}, Interval{{}, {cleft->point}}}) {
      if (std::optional<Region> part = part_of(region, cleft->index, side, tensors, how))
        next = entries.insert(next, entry_for(std::move(*part)));
    }
  }
  std::vector<Region> regions;
  for (Entry& entry : entries) regions.push_back(std::move(entry.region));
  return regions;
}

bool cuts_padding(const Stage& stage, const std::vector<TensorInfo>& tensors) {
  return !stage.formula.reduction || has_deep_padding(stage, tensors);
}

bool has_conditions(const Stage& stage, const std::vector<TensorInfo>& tensors) {
  // Loops cut padding of a fixed depth themselves.
  const auto is_tested = [&](const Use& use) {
    const auto varies = [&](const Access& access) { return !is_fixed(access, extents_of(stage.indices)); };
    return use.fill &&
           (std::ranges::any_of(use.accesses, varies) || symbols_of(tensors[use.tensor].shape) != 0);
  };
  if (stage.formula.reduction ? has_deep_padding(stage, tensors)
                              : std::ranges::any_of(stage.inputs, is_tested))
    return true;
  std::vector<bool> is_counted;
  for (const FormulaNode& node : stage.formula.nodes) {
    const bool takes_index =
        std::ranges::any_of(node.arguments, [&](NodeId id) { return id != no_node && is_counted[id]; });
    const bool is_test = (node.op >= Op::Equal && node.op <= Op::LessEqual) || node.op == Op::Minimum ||
                         node.op == Op::Maximum || node.op == Op::Abs || node.op == Op::Modulo ||
                         node.op == Op::FloorDivide;
    if (takes_index && is_test) return true;
    is_counted.push_back(node.op == Op::Read
                             ? tensors[stage.inputs[node.immediate].tensor].role == Role::Counter
                             : takes_index && (is_integer(node.type) || node.op == Op::Convert) &&
                                   node.op != Op::Select);
  }
  return false;
}

bool is_changed_by_regions(const Stage& stage, std::vector<TensorInfo>& tensors) {
  const Region whole = whole_region(stage, tensors, {.opens_padding = cuts_padding(stage, tensors)});
  return whole.stage().formula.nodes.size() < stage.formula.nodes.size() ||
         choose_cleft(whole, cuttable_indices(stage, tensors)).has_value();
}

u64 parallel_indices(const Stage& stage) {
  u64 indices = 0;
  for (std::size_t index = 0; index < stage.indices.size(); ++index)
    indices |= stage.indices[index].is_reduction ? 0 : u64{1} << index;
  return indices;
}

Stage shifted(Stage stage, int index, Size begin, Size extent) {
  stage.indices[index].size = extent;
  for (auto* uses : {&stage.inputs, &stage.outputs}) {
    for (Use& use : *uses) {
      for (Access& access : use.accesses) access.offset += begin * access.coefficient_of(index);
    }
  }
  return stage;
}

bool adds_nothing(const Stage& stage) {
  const auto [combine, term] = *stage.formula.reduction;
  const FormulaNode& node = stage.formula.nodes[term];
  return node.op == Op::Constant &&
         to_double(node.immediate, node.type) == to_double(identity_of(combine, node.type), node.type);
}

}  // namespace kirsch::core

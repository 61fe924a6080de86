#include "spec/merge.h"

#include <cstdlib>

namespace kirsch::core {
namespace {

// An index of the merged Spec.
struct MergedIndex {
  int source = 0;  // The innermost of the indices that it came from.
  Size size = 1;
  i64 rank = 0;  // Outer indices have more.
  // For each operand, its step in the dimensions that do not keep their form.
  SmallVector<Size, 6> strides;
  std::string name;
  IndexSet sources = 0;  // All that it came from.
};

// A dimension whose positions are not just the multiples of one stride keeps its form, and pins its indices.
bool is_irregular(const Spec& spec, int operand, std::size_t d) {
  const Operand& info = spec.operand(operand);
  if (info.role == Role::Counter) return false;
  const bool is_picked = spec.operation->formula.merges_gathers ? d < info.gathered_rank : info.is_gathered;
  return is_picked || info.accesses[d].terms.size() > 1 || spec.overhang_of(operand, d) != Overhang{};
}

class Merger {
 public:
  Merger(const Spec& spec, const Names& names) : spec_(spec), blocks_(spec.sizes.size(), 0) {
    find_pinned();
    for (int index = 0; index < spec.index_count(); ++index) {
      if (spec.sizes[index] == 1) continue;
      const std::string name = names.indices.empty() ? "" : names.indices[index];
      const i64 block = contains(pinned_, index) ? 0 : blocks_[index];
      if (block != 0) add(index, spec.sizes[index] / block, block, name + "_block");
      add(index, block != 0 ? block : spec.extent(index), 1, name);
      is_changed_ |= block != 0;
    }
    const auto is_outer = [&](const MergedIndex& a, const MergedIndex& b) {
      return std::pair(level_of(b), a.rank) > std::pair(level_of(a), b.rank);
    };
    is_changed_ |= !std::ranges::is_sorted(indices_, is_outer);
    std::ranges::stable_sort(indices_, is_outer);
    join_neighbours();
  }

  [[nodiscard]] bool is_changed() const { return is_changed_; }

  [[nodiscard]] Piece build(const Names& names) const {
    Piece piece{.names = {.operands = names.operands}};
    Operation operation{.formula = spec_.operation->formula};
    operation.inner_indices.resize(operation.formula.inner.size());
    Shape sizes;
    for (const MergedIndex& index : indices_) {
      const IndexSet bit = index_bit(static_cast<int>(sizes.size()));
      if (level_of(index) >= 0) operation.reduction_indices |= bit;
      if (level_of(index) > 0) operation.inner_indices[level_of(index) - 1] |= bit;
      sizes.push_back(index.size);
      std::string name = index.name;
      while (!name.empty() && std::ranges::count(piece.names.indices, name) != 0) name += '_';
      piece.names.indices.push_back(name);
    }
    std::vector<OperandView> views;
    for (int number = 0; number < spec_.operand_count(); ++number) {
      views.push_back(merged_view(number));
      piece.bindings.push_back({number, 0});
    }
    piece.spec = build_spec(std::move(operation), sizes, std::move(views), spec_.threads);
    piece.spec.is_partial = spec_.is_partial;
    return piece;
  }

 private:
  [[nodiscard]] int level_of(const MergedIndex& index) const {
    return spec_.operation->level_of(index.source);
  }

  [[nodiscard]] bool keeps_form(int operand, std::size_t d) const {
    if (is_irregular(spec_, operand, d)) return true;
    const Access& access = spec_.operand(operand).accesses[d];
    return spec_.axes_of(operand)[d].block != 0 && !access.terms.empty() &&
           contains(pinned_, access.terms[0].index);
  }

  void find_pinned() {
    const bool has_room_to_split = 2 * spec_.index_count() <= max_indices;
    for (int number = 0; number < spec_.operand_count(); ++number) {
      const Operand& operand = spec_.operand(number);
      for (std::size_t d = 0; d < operand.accesses.size(); ++d) {
        const Axis& axis = spec_.axes_of(number)[d];
        for (const Term& term : operand.accesses[d].terms) {
          if (is_irregular(spec_, number, d)) pinned_ |= index_bit(term.index);
          is_changed_ |= axis.stride == 0 && spec_.sizes[term.index] > 1;
          if (axis.block == 0) continue;
          i64& block = blocks_[term.index];
          if (!has_room_to_split || spec_.varies(term.index) || spec_.sizes[term.index] % axis.block != 0 ||
              (block != 0 && block != axis.block)) {
            pinned_ |= index_bit(term.index);
          }
          block = axis.block;
        }
      }
    }
  }

  // The operand whose order in memory an index follows: the output, or the largest input that has it.
  [[nodiscard]] int leader_of(int index) const {
    int leader = spec_.operation->input_count;
    if (!spec_.operation->is_reduction(index)) return leader;
    double largest = 0;
    for (int number = 0; number < spec_.operation->input_count; ++number) {
      const Operand& operand = spec_.operand(number);
      const bool can_lead = operand.role == Role::Input && contains(operand.indices, index);
      const double volume = can_lead ? volume_of(spec_, operand.indices) : 0;
      if (volume > largest) std::tie(largest, leader) = std::pair(volume, number);
    }
    return leader;
  }

  void add(int index, Size size, i64 step, std::string name) {
    MergedIndex merged{index,
                       size,
                       std::abs(offset_along(spec_, leader_of(index), index, step)),
                       {},
                       std::move(name),
                       index_bit(index)};
    for (int number = 0; number < spec_.operand_count(); ++number) {
      Size stride = 0;
      const Operand& operand = spec_.operand(number);
      for (std::size_t d = 0; d < operand.accesses.size(); ++d) {
        if (keeps_form(number, d)) continue;
        stride += spec_.axes_of(number)[d].offset_of(operand.accesses[d].coefficient_of(index) * step);
      }
      merged.strides.push_back(stride);
    }
    indices_.push_back(std::move(merged));
  }

  [[nodiscard]] bool are_contiguous(const MergedIndex& outer, const MergedIndex& inner) const {
    i64 size = 0;
    if (level_of(outer) != level_of(inner) || contains(pinned_, outer.source) ||
        contains(pinned_, inner.source) ||
        __builtin_mul_overflow(outer.size.typical(), inner.size.typical(), &size)) {
      return false;
    }
    return std::ranges::equal(outer.strides, inner.strides, [&](Size a, Size b) {
      i64 product = 0;
      return !__builtin_mul_overflow(b.typical(), inner.size.typical(), &product) && a.typical() == product &&
             a == b * inner.size;
    });
  }

  void join_neighbours() {
    std::vector<MergedIndex> joined;
    for (MergedIndex& index : indices_) {
      if (!joined.empty() && are_contiguous(joined.back(), index)) {
        index.size *= joined.back().size;
        if (!index.name.empty()) index.name = joined.back().name + "_" + index.name;
        index.sources |= joined.back().sources;
        joined.pop_back();
        is_changed_ = true;
      }
      joined.push_back(std::move(index));
    }
    indices_ = std::move(joined);
  }

  [[nodiscard]] OperandView merged_view(int number) const {
    OperandView view = view_of(spec_, number);
    std::vector<Dimension> dimensions;
    IndexSet kept = 0;
    for (std::size_t d = 0; d < view.dimensions.size(); ++d) {
      if (!keeps_form(number, d)) continue;
      Dimension dimension = view.dimensions[d];
      dimension.access.terms.clear();
      for (int index = 0; index < std::ssize(indices_); ++index) {
        const i64 coefficient = view.dimensions[d].access.coefficient_of(indices_[index].source);
        if (coefficient == 0) continue;
        dimension.access.terms.push_back({index, coefficient});
        kept |= indices_[index].sources;
      }
      dimensions.push_back(dimension);
    }
    for (int index = 0; index < std::ssize(indices_); ++index) {
      const Size stride = indices_[index].strides[number];
      // An operand that is empty at some runs must stay so, even if it does not move.
      const bool may_be_empty = !indices_[index].size.is_fixed() && indices_[index].size.least() <= 0 &&
                                (indices_[index].sources & view.operand.indices & ~kept) != 0;
      if (stride != 0 || (may_be_empty && view.operand.role != Role::Counter))
        dimensions.push_back({Access::of_index(index), {.stride = stride}, {}});
    }
    if (!view.operand.is_gathered) {
      std::ranges::stable_sort(dimensions, std::greater{},
                               [](const Dimension& d) { return std::abs(d.axis.stride.typical()); });
    }
    view.dimensions = std::move(dimensions);
    return view;
  }

  const Spec& spec_;
  Sizes blocks_;
  IndexSet pinned_ = 0;
  std::vector<MergedIndex> indices_;
  bool is_changed_ = false;
};

}  // namespace

Piece merge_indices(const Spec& spec, const Names& names) { return Merger(spec, names).build(names); }

bool is_worth_merging(const Spec& spec) { return Merger(spec, {}).is_changed(); }

}  // namespace kirsch::core

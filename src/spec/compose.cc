// A Compose is tiled along the parallel indices of its last stage. Working backwards from that stage, each
// producer covers the union of what its readers need, halos included. An index is left out of the Compose
// if some tile would not lie at a fixed place in its producer's tile: when two readers move differently
// along it, when it runs over a padded intermediate or over padding that is known only at run time, or when
// an earlier stage's tiles would not cover a result of its own exactly once.
#include <map>

#include "spec/fold.h"

namespace kirsch::core {
namespace {

using Cover = std::vector<Access>;

Access whole(Size extent) { return {.reach = extent - 1}; }

IndexSet indices_in(const Access& access) {
  IndexSet set = 0;
  for (const Term& term : access.terms) set |= index_bit(term.index);
  return set;
}

// What `access` touches when each of its indices covers its entry in `indices`.
Access substitute(const Access& access, const Cover& indices) {
  Access result{.offset = access.offset, .reach = access.reach};
  for (const Term& term : access.terms) {
    Access inner = indices[term.index];
    const Size reach = (inner.reach == -1 ? 0 : inner.reach) * std::abs(term.coefficient);
    inner.reach = 0;
    result = add_scaled(result, inner, term.coefficient);
    if (term.coefficient < 0) result.offset -= reach;
    result.reach += reach;
  }
  return result;
}

// For two that have the same terms.
void widen(Access& access, const Access& more) {
  const Size end = maximum(access.offset + access.reach, more.offset + more.reach);
  access.offset = minimum(access.offset, more.offset);
  access.reach = end - access.offset;
}

// Whether `part` adds next to nothing to `first`, whose whole dimensions cover any position.
bool is_covered(Use part, const Use& first) {
  for (std::size_t d = 0; d < part.accesses.size(); ++d) {
    if (first.accesses[d].terms.empty()) part.accesses[d] = first.accesses[d];
  }
  return are_near(part, first);
}

class Composer {
 public:
  Composer(const PlacedGraph& placed, const std::vector<Lifetime>& lifetimes, StageRange range)
      : placed_(placed), graph_(placed.graph), lifetimes_(lifetimes), range_(range) {}

  Piece build(int threads) {
    IndexSet tiled = candidate_indices();
    while (!derive_regions(tiled)) tiled &= ~refused_;
    return assemble(tiled, threads);
  }

 private:
  [[nodiscard]] bool is_internal(int tensor) const {
    return graph_.tensors[tensor].role == Role::Intermediate &&
           lifetimes_[tensor].first_stage >= range_.first && lifetimes_[tensor].last_stage < range_.end;
  }
  [[nodiscard]] bool is_produced(int tensor) const {
    const Role role = graph_.tensors[tensor].role;
    return (role == Role::Intermediate || role == Role::Output) &&
           lifetimes_[tensor].first_stage >= range_.first;
  }
  [[nodiscard]] const Stage& last() const { return graph_.stages[range_.end - 1]; }
  Cover& indices_of(int stage) { return stage_indices_[stage - range_.first]; }

  [[nodiscard]] IndexSet candidate_indices() const {
    if (range_.first == range_.end) return 0;
    for (int stage = range_.first; stage < range_.end; ++stage) {
      const Stage& each = graph_.stages[stage];
      if (!each.orders.empty() || std::ranges::count(each.indices, 0, &IndexInfo::size) != 0) return 0;
    }
    IndexSet set = 0;
    for (int index = 0; index < std::ssize(last().indices); ++index) {
      if (!last().indices[index].is_reduction) set |= index_bit(index);
    }
    return set;
  }

  void unite(std::optional<Access>& need, const Access& more) {
    if (!need) {
      need = more;
    } else if (need->terms == more.terms) {
      widen(*need, more);
    } else {
      for (const Access& side : {*need, more}) {
        for (const Term& term : side.terms) {
          if (need->coefficient_of(term.index) != more.coefficient_of(term.index))
            refused_ |= index_bit(term.index);
        }
      }
    }
  }

  void derive_producer(const Stage& stage, Cover& indices) {
    std::vector<std::optional<Access>> needed(stage.indices.size());
    for (const Use& use : stage.outputs) {
      const auto need = needs_.find(use.tensor);
      for (std::size_t d = 0; need != needs_.end() && d < use.accesses.size(); ++d) {
        if (use.accesses[d].is_plain()) {
          unite(needed[use.accesses[d].terms[0].index], *need->second[d]);
        } else {
          refused_ |= indices_in(*need->second[d]);
          for (const Term& term : use.accesses[d].terms) unite(needed[term.index], indices[term.index]);
        }
      }
    }
    for (std::size_t index = 0; index < needed.size(); ++index) {
      if (needed[index] && !needed[index]->terms.empty()) indices[index] = *needed[index];
    }
  }

  [[nodiscard]] bool needs_guards(const Access& touched, Size extent) const {
    const Shape extents = extents_of(last().indices);
    return !(is_fixed(touched, extents) && extent.is_fixed()) &&
           !ends_of(touched, extents).are_within(extent);
  }

  void note_use(const Use& use, const Stage& stage, const Cover& indices) {
    const TensorInfo& tensor = graph_.tensors[use.tensor];
    for (std::size_t d = 0; d < use.accesses.size(); ++d) {
      const Access touched = substitute(use.accesses[d], indices);
      if (tensor.layout[d].block != 0 && !touched.is_plain()) refused_ |= indices_in(touched);
      if (touched.terms.empty()) continue;
      if (!touched.reach.is_fixed() || (use.fill && needs_guards(touched, tensor.shape[d])))
        refused_ |= indices_in(touched);
      if (!is_produced(use.tensor)) continue;
      const Ends ends = ends_of(use.accesses[d], extents_of(stage.indices));
      const bool runs_backwards =
          std::ranges::any_of(touched.terms, [](Term t) { return t.coefficient < 0; });
      if (!ends.are_within(tensor.shape[d]) || runs_backwards) refused_ |= indices_in(touched);
    }
  }

  // A stage that writes a result must take each tiled index as one of its own, with no halo.
  void refuse_inexact(const Shape& sizes, const Cover& indices, IndexSet tiled) {
    IndexSet covered = 0;
    for (const Access& access : indices) {
      if (!access.is_plain() || (covered & indices_in(access)) != 0) refused_ |= indices_in(access);
      covered |= indices_in(access);
    }
    refused_ |= tiled & ~covered;
    // Its tiles must also reach its end.
    for (std::size_t index = 0; index < indices.size(); ++index) {
      if (indices[index].is_plain() && sizes[index] != last().indices[indices[index].terms[0].index].size)
        refused_ |= indices_in(indices[index]);
    }
  }

  // False if some of `tiled` must be left out.
  bool derive_regions(IndexSet tiled) {
    refused_ = 0;
    needs_.clear();
    stage_indices_.assign(range_.end - range_.first, {});
    for (int number = range_.end - 1; number >= range_.first; --number) {
      const Stage& stage = graph_.stages[number];
      Cover& indices = indices_of(number);
      for (int index = 0; index < std::ssize(stage.indices); ++index) {
        const bool is_tiled = number == range_.end - 1 && contains(tiled, index);
        indices.push_back(is_tiled ? Access::of_index(index) : whole(stage.indices[index].size));
      }
      if (tiled == 0) continue;
      derive_producer(stage, indices);
      for (const Use& use : stage.outputs) {
        note_use(use, stage, indices);
        if (!is_internal(use.tensor)) refuse_inexact(extents_of(stage.indices), indices, tiled);
      }
      for (const Use& use : stage.inputs) {
        note_use(use, stage, indices);
        if (!is_produced(use.tensor)) continue;
        auto& need = needs_[use.tensor];
        need.resize(use.accesses.size());
        for (std::size_t d = 0; d < need.size(); ++d) unite(need[d], region_of(use, indices)[d]);
      }
    }
    return refused_ == 0;
  }

  // A dimension that does not move with the tile is taken whole.
  [[nodiscard]] Cover region_of(const Use& use, const Cover& indices) const {
    Cover region;
    for (std::size_t d = 0; d < use.accesses.size(); ++d) {
      const Access touched = substitute(use.accesses[d], indices);
      region.push_back(touched.terms.empty() ? whole(graph_.tensors[use.tensor].shape[d]) : touched);
    }
    return region;
  }

  // Numbers the Compose's indices from 0.
  void renumber(IndexSet tiled) {
    for (Cover& indices : stage_indices_) {
      for (Access& access : indices) {
        for (Term& term : access.terms)
          term.index = __builtin_popcountll(tiled & (index_bit(term.index) - 1));
      }
    }
  }

  // A part of a tensor that the Compose touches.
  struct Part {
    Use use;
    Role role = Role::Input;
    int number = 0;
  };

  // `slices` are the uses that it shares a part with, if they are of its tensor and move as it does.
  int part_for(const Use& use, const Cover& indices, Role role, std::span<const Use> slices = {}) {
    std::vector<int>& known = parts_of_tensor_[use.tensor];
    Use touched{use.tensor, region_of(use, indices), use.fill};
    for (const Use& slice : slices) {
      if (slice.tensor != use.tensor || slice.fill != use.fill ||
          !std::ranges::equal(slice.accesses, use.accesses, {}, &Access::terms, &Access::terms))
        continue;
      const Cover region = region_of(slice, indices);
      for (std::size_t d = 0; d < region.size(); ++d) widen(touched.accesses[d], region[d]);
    }
    if (std::ranges::all_of(touched.accesses, [](const Access& a) { return a.terms.empty(); }))
      touched.fill.reset();
    for (const int part : known) {
      if (parts_[part].role != Role::Input || parts_[part].use == touched) return part;
    }
    known.push_back(static_cast<int>(parts_.size()));
    parts_.push_back({std::move(touched), is_internal(use.tensor) ? Role::Intermediate : role});
    return known.back();
  }

  // Copies a stage. Its uses name parts, and their offsets count from a part's position at index 0.
  Stage localize(int number) {
    Stage stage = graph_.stages[number];
    for (auto* uses : {&stage.inputs, &stage.outputs}) {
      const std::vector<Use> slices = stage.formula.is_sliced ? *uses : std::vector<Use>();
      for (Use& use : *uses) {
        use.tensor =
            part_for(use, indices_of(number), uses == &stage.inputs ? Role::Input : Role::Output, slices);
        for (std::size_t d = 0; d < use.accesses.size(); ++d) {
          Access& access = use.accesses[d];
          for (const Term& term : access.terms)
            access.offset += term.coefficient * indices_of(number)[term.index].offset;
          access.offset -= parts_[use.tensor].use.accesses[d].offset;
        }
      }
    }
    return stage;
  }

  [[nodiscard]] std::vector<std::pair<int, int>> find_wholes() const {
    std::vector<std::pair<int, int>> wholes;
    for (const auto& [tensor, parts] : parts_of_tensor_) {
      const auto whole = std::ranges::find_if(parts, [&](int part) {
        return std::ranges::all_of(parts_[part].use.accesses,
                                   [](const Access& a) { return a.terms.empty(); });
      });
      for (const int part : parts) {
        if (whole != parts.end() && part != *whole && !parts_[part].use.fill &&
            graph_.tensors[tensor].role != Role::Counter)
          wholes.emplace_back(parts_[part].number, parts_[*whole].number);
      }
    }
    return wholes;
  }

  Piece assemble(IndexSet tiled, int threads) {
    renumber(tiled);
    Shape sizes;
    std::vector<std::string> index_names;
    for (int index = 0; index < max_indices; ++index) {
      if (!contains(tiled, index)) continue;
      sizes.push_back(last().indices[index].size);
      index_names.push_back(last().indices[index].name);
    }
    Composition composition{.whole_extents = sizes};
    composition.graph.is_exposed = graph_.is_exposed;
    composition.graph.is_fast = graph_.is_fast;
    // A recurrence reads its results before it writes them.
    for (int number = range_.first; number < range_.end; ++number) {
      const Stage& stage = graph_.stages[number];
      for (const Use& use : stage.orders.empty() ? std::span<const Use>() : stage.outputs)
        part_for(use, indices_of(number), Role::Output);
    }
    composition.graph.stages.reserve(range_.end - range_.first);
    composition.graph.tensors.reserve(parts_.size());
    for (int number = range_.first; number < range_.end; ++number)
      composition.graph.stages.push_back(localize(number));
    OperandList operands(placed_, sizes, OperandList::Padding::Counted);
    for (const Role role : {Role::Input, Role::Output, Role::Intermediate}) {
      for (Part& part : parts_) {
        if (part.role != role) continue;
        part.number = static_cast<int>(composition.graph.tensors.size());
        TensorInfo& tensor = composition.graph.tensors.emplace_back(graph_.tensors[part.use.tensor]);
        if (tensor.role != Role::Constant && tensor.role != Role::Counter) tensor.role = role;
        if (tensor.role == Role::Counter && !tensor.values)
          composition.counter_starts.emplace_back(part.number, part.use.accesses[0].offset);
        if (tensor.role == Role::Counter && !tensor.values && !part.use.accesses[0].terms.empty()) {
          const Ends ends = ends_of(part.use.accesses[0], sizes);
          tensor.values = {ends.first.least(), ends.last.most()};
        }
        if (role != Role::Intermediate) {
          const Use& first = parts_[parts_of_tensor_[part.use.tensor][0]].use;
          Operand& operand = operands.add(part.use, role).operand;
          operand.is_twin |= &first != &part.use && is_covered(part.use, first);
          tensor.role = operand.role;
        }
        composition.tensor_regions.push_back(part.use.accesses);
      }
    }
    composition.wholes = find_wholes();
    for (Stage& stage : composition.graph.stages) {
      for (Use& use : stage.inputs) use.tensor = parts_[use.tensor].number;
      for (Use& use : stage.outputs) use.tensor = parts_[use.tensor].number;
    }
    composition.stage_indices = std::move(stage_indices_);
    for (auto* regions : {&composition.stage_indices, &composition.tensor_regions}) {
      for (Cover& region : *regions) {
        for (Access& access : region) access.offset = 0;
      }
    }
    return operands.finish({.composition = Shared(std::move(composition))}, std::move(index_names), threads);
  }

  const PlacedGraph& placed_;
  const Graph& graph_;
  const std::vector<Lifetime>& lifetimes_;
  StageRange range_;
  IndexSet refused_ = 0;
  std::vector<Cover> stage_indices_;
  std::map<int, std::vector<std::optional<Access>>> needs_;  // By intermediate, for each dimension.
  std::vector<Part> parts_;
  std::map<int, std::vector<int>> parts_of_tensor_;
};

}  // namespace

Piece compose(const PlacedGraph& placed, const std::vector<Lifetime>& lifetimes, StageRange range,
              int threads) {
  return Composer(placed, lifetimes, range).build(threads);
}

}  // namespace kirsch::core

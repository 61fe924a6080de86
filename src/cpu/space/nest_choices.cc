#include "cpu/space/nest_choices.h"

#include <bit>

#include "cpu/cost/traffic.h"
#include "cpu/space/cuts.h"
#include "cpu/space/register_tiles.h"
#include "impl/buffer_layout.h"
#include "impl/legality.h"

namespace kirsch::core {
namespace {

constexpr double most_pack_bytes = 4 << 20;
// The operands of a term that has more are packed in order, or the search would try every subset of them.
constexpr int most_packed_in_any_order = 4;

IndexSet indices_cut_by(const LoopAction& loop) {
  IndexSet indices = 0;
  for (const IndexSize& cut : loop.sizes) indices |= index_bit(cut.index);
  return indices;
}

class NestChoices {
 public:
  NestChoices(const State& state, const Profile& profile, const Target& target, std::vector<Choice>& choices)
      : state_(state),
        spec_(state.spec),
        operation_(*spec_.operation),
        form_(state.form),
        tile_(form_.tile),
        profile_(profile),
        target_(target),
        choices_(choices),
        first_choice_(choices.size()),
        l2_bytes_(static_cast<double>(target.levels[l2_level].capacity)) {
    find_families();
    for (int number = 0; number < spec_.operand_count(); ++number) {
      footprints_.push_back(footprint_of(spec_, number, target.line));
      bytes_ += bytes_of_operand(number);
    }
  }

  void add() {
    if (add_constant_pack() || add_parallel() || add_staging() || add_batch_loop()) return;
    if (families_.empty() && !is_sum_too_long())
      return add_register_choices({spec_, state_.limits, form_}, target_, choices_);
    // The likeliest come first, so that they bound the rest.
    add_splits();
    add_blocks();
    add_packs();
    add_output_buffer();
    for (const IndexSet family : families_) {
      if (families_.size() > 1 || !is_sum_too_long()) add_register_loop(family);
    }
  }

 private:
  [[nodiscard]] double bytes_of_operand(int number) const { return footprints_[number].lines * target_.line; }
  [[nodiscard]] double reduced_volume() const { return volume_of(spec_, operation_.reduction_indices); }

  // The parallel indices that are longer than the register tile, by family. Without a reduction nothing is
  // worth reusing, so there is one family.
  void find_families() {
    SmallVector<u64, 4> readers;
    for (int index = 0; index < spec_.index_count(); ++index) {
      if (operation_.is_reduction(index) || spec_.sizes[index] <= tile_.size_of(index)) continue;
      const u64 signature = spec_.has_reduction() ? readers_of(spec_, index) : 0;
      const std::size_t family = std::ranges::find(readers, signature) - readers.begin();
      if (family == readers.size()) {
        readers.push_back(signature);
        families_.push_back(0);
      }
      families_[family] |= index_bit(index);
    }
  }

  // Whether a loop that is still to come would read the operand again.
  [[nodiscard]] bool is_reused(int number, IndexSet except = 0) const {
    return std::ranges::any_of(
        families_, [&](IndexSet family) { return (family & (spec_.operand(number).indices | except)) == 0; });
  }

  // The terms that one register tile may sum.
  [[nodiscard]] double most_terms() const {
    if (!spec_.has_reduction() || operation_.formula.reduction->combine != Op::Add ||
        !is_float(operation_.accumulator_type()))
      return infinite_cost;
    if (!operation_.is_reduction(tile_.lanes_index)) return most_additions;
    const i64 length = spec_.sizes[tile_.lanes_index];
    return most_additions * static_cast<double>(length) /
           static_cast<double>(ceil_div(length, i64{tile_.lanes} * tile_.accumulators));
  }
  [[nodiscard]] double additions_in_tile(const LoopAction& loop) const {
    Spec tile = spec_;
    for (const auto [index, size] : loop.sizes) tile.sizes[index] = size;
    if (operation_.is_reduction(tile_.lanes_index))
      tile.sizes[tile_.lanes_index] =
          ceil_div(tile.sizes[tile_.lanes_index], i64{tile_.lanes} * tile_.accumulators);
    return volume_of(tile, operation_.reduction_indices);
  }
  [[nodiscard]] bool is_sum_too_long() const {
    return !form_.has(Form::Split) && reduced_volume() > most_terms();
  }

  [[nodiscard]] int level_with_room(int operand, double bytes) const {
    int level = level_holding(target_, bytes);
    while (level < memory_level && static_cast<double>(state_.limits.at(level)) < 1.25 * bytes) ++level;
    return std::min<int>(level, spec_.placements[operand].level);
  }

  // A packed constant keeps all of its padding, which may be any size.
  [[nodiscard]] bool is_mostly_padding(int number) const {
    if (!overhangs(spec_, number)) return false;
    const Sizes shape = shape_of(spec_, number);
    double inside_share = 1;
    for (std::size_t d = 0; d < shape.size(); ++d) {
      const Overhang overhang = spec_.overhang_of(number, d);
      inside_share *=
          1 - (static_cast<double>(overhang.before + overhang.after) / static_cast<double>(shape[d]));
    }
    return spec_.placements[number].is_outside || inside_share < 1.0 / 16;
  }

  [[nodiscard]] bool is_packable(int number) const {
    const Operand& operand = spec_.operand(number);
    if (operand.role == Role::Constant && is_mostly_padding(number)) return false;
    return spec_.has_reduction() && number < 64 && operand.is_in_term && operand.has_traffic() &&
           !operand.is_gathered && !contains(form_.packed, number) && !form_.has(Form::Helper) &&
           (operand.indices & operation_.reduction_indices) != 0;
  }

  // Panels as wide as the register tile, along its vectors or else along rows that are contiguous already.
  [[nodiscard]] LayoutChoice packed_layout(int number) const {
    LayoutChoice layout{LayoutChoice::Kind::Panels};
    for (const auto [index, size] : tile_.sizes) {
      const bool is_wanted =
          index == tile_.lanes_index || (!contains(spec_.operand(number).indices, tile_.lanes_index) &&
                                         is_unit_stride(spec_, number, index));
      if (!is_wanted || plain_dimension_of(spec_.operand(number), index) < 0) continue;
      const i64 extent =
          index == tile_.lanes_index ? round_up(spec_.sizes[index], tile_.lanes) : spec_.sizes[index];
      layout.panels = {{index, std::min(size, extent)}};
    }
    return layout;
  }

  // Whether the register tile already reads an operand as well as it would a packed one.
  [[nodiscard]] bool is_well_laid(int number) const {
    if (overhangs(spec_, number)) return false;
    Spec slice = spec_;
    for (int index = 0; index < spec_.index_count(); ++index) {
      if (!operation_.is_reduction(index) && spec_.sizes[index] > tile_.size_of(index))
        narrow_to_run(slice, index, 0, {2, tile_.size_of(index)});
    }
    const Footprint tile = footprint_of(slice, number, target_.line);
    if (!contains(spec_.operand(number).indices, tile_.lanes_index)) {
      const bool is_crowded =
          tile.run_stride_bytes % 1024 == 0 && tile.runs > 0.6 * target_.levels[l1_level].ways;
      return tile.runs == 1 || (tile.run_bytes >= target_.line && !is_crowded);
    }
    const i64 row_bytes = spec_.sizes[tile_.lanes_index] * bytes_of(spec_.operand(number).type);
    const bool is_aligned =
        spec_.placements[number].alignment_bytes >= target_.line && row_bytes % target_.line == 0;
    return is_unit_stride(spec_, number, tile_.lanes_index) && is_aligned &&
           (tile.runs == 1 || operation_.is_reduction(tile_.lanes_index));
  }

  bool add_constant_pack() {
    for (int number = 0; number < operation_.input_count; ++number) {
      if (spec_.operand(number).role != Role::Constant || !is_packable(number) || is_well_laid(number))
        continue;
      const MoveAction move{number, spec_.placements[number].level, packed_layout(number)};
      if (obstacle_to(spec_, move, target_)) continue;
      Form form = form_;
      form.packed |= u64{1} << number;
      choices_.push_back({move, form});
      return true;
    }
    return false;
  }

  // False if the Spec goes on as it is, with one thread.
  bool add_parallel() {
    if (spec_.threads == 1 || form_.has(Form::Serial)) return false;
    const double least_cycles =
        least_with_traffic(spec_, arithmetic_cycles(spec_, profile_, target_), target_) +
        (bytes_ / target_.line);
    if (least_cycles > target_.core.fork_cycles / 2) {
      SmallVector<u64, 4> families_tried;
      for (LoopAction& loop : parallel_loops(spec_, tile_, ~operation_.reduction_indices, target_)) {
        const u64 family = spec_.has_reduction() ? mix_hash(readers_of(spec_, loop.sizes[0].index),
                                                            loop.sizes.size() > 1 ? loop.sizes[0].size : 0)
                                                 : 0;
        if (families_tried.size() == 4 || std::ranges::count(families_tried, family) != 0) continue;
        families_tried.push_back(family);
        choices_.push_back({std::move(loop), form_});
      }
      const bool is_output_small =
          8 * bytes_of_operand(operation_.input_count) * spec_.threads < bytes_ && !form_.has(Form::Helper);
      std::vector<LoopAction> splits =
          parallel_loops(spec_, tile_, is_output_small ? operation_.reduction_indices : 0, target_);
      if (!splits.empty() && bytes_of_operand(operation_.input_count) < l2_bytes_ / 2)
        choices_.push_back({std::move(splits[0]), form_});
    }
    const bool must_share = choices_.size() > first_choice_ && least_cycles > 20 * target_.core.fork_cycles;
    if (!must_share)
      add_nest_choices({spec_, state_.limits, form_.with(Form::Serial)}, profile_, target_, choices_);
    return true;
  }

  // A long sum is added up in levels, each starting from zero, and one whose partial results do not fit its
  // output is added up in a buffer.
  bool add_staging() {
    constexpr double most_parts = 1024;
    const bool needs_levels = !form_.has(Form::Split) && reduced_volume() > most_terms() * most_parts;
    const bool needs_buffer = is_sum_too_long() && !operation_.can_hold_partial_results();
    if (!needs_levels && !needs_buffer && !form_.has(Form::Staged)) return false;
    const double bytes =
        volume_of(spec_, ~operation_.reduction_indices) * bytes_of(operation_.accumulator_type());
    if (!families_.empty() && bytes > l2_bytes_ / 4) {
      const LoopAction block =
          block_loop(spec_, tile_, ~operation_.reduction_indices, l2_bytes_ / 64, target_);
      choices_.push_back({block.sizes.empty() ? register_loop(spec_, tile_, families_[0]) : block, form_});
    } else if (needs_buffer || form_.has(Form::Staged)) {
      Form form = form_;
      form.flags &= ~Form::Staged;
      const int output = operation_.input_count;
      choices_.push_back({MoveAction{output, level_with_room(output, 2 * bytes)}, form});
    } else {
      const double volume = std::max(reduced_volume() / most_parts, most_terms() * most_parts / 4);
      choices_.push_back({block_loop(spec_, tile_, operation_.reduction_indices, volume, target_),
                          form_.with(Form::Staged)});
    }
    return true;
  }

  // Indices that every input has bring no reuse, and go outermost. So do all families but three.
  bool add_batch_loop() {
    if (families_.size() < 2) return false;
    for (const IndexSet family : families_) {
      bool is_batch = true;
      for (int number = 0; number < spec_.operand_count(); ++number) {
        const Operand& operand = spec_.operand(number);
        if (operand.is_in_term && operand.has_traffic()) is_batch &= (operand.indices & family) != 0;
        for (IndexSet rest = family; rest != 0; rest &= rest - 1)
          is_batch &= !is_unit_stride(spec_, number, std::countr_zero(rest));
      }
      if (!is_batch && families_.size() <= 3) continue;
      add_loop(register_loop(spec_, tile_, family), form_);
      return true;
    }
    return false;
  }

  // The inputs whose next tile can be fetched from afar while `loop`'s body runs.
  void add_loop(LoopAction loop, Form form) {
    form.unused_packs = 0;
    Spec tile = spec_;
    for (const auto [index, size] : loop.sizes) narrow_to_run(tile, index, 0, {2, size});
    const bool is_innermost = families_.size() == 1 && (families_[0] & ~indices_cut_by(loop)) == 0 &&
                              !operation_.is_reduction(loop.sizes[0].index);
    const double compute = arithmetic_cycles(tile, profile_, target_);
    double fetch = 0;
    for (int number = 0; number < std::min(spec_.operand_count(), 64); ++number) {
      const Operand& operand = spec_.operand(number);
      const int residence = spec_.placements[number].residence;
      if (residence < l3_level || !contains(operand.indices, loop.sizes.back().index)) continue;
      const Footprint footprint = footprint_of(tile, number, target_.line);
      const double cycles = footprint.lines * target_.levels[residence].line_cost;
      if (!footprint.is_prefetchable() || footprint.lines * target_.line > l2_bytes_ / 4) continue;
      // Each stream takes registers and a test in the inner loop, which a bias is not worth.
      if (!operand.is_in_term && !operand.is_output() && footprint.lines <= 8) continue;
      // A long register tile fetches its own output, and the hardware follows a few plain streams.
      if (operand.is_output() && !(is_innermost && compute < 4 * cycles)) continue;
      if (spec_.has_reduction() ? compute < cycles / 4 : footprint.runs == 1) continue;
      loop.prefetched |= u64{1} << number;
      fetch += cycles;
    }
    choices_.push_back({loop, form});
    if (loop.prefetched == 0 || compute > 2 * fetch || !spec_.has_reduction()) return;
    loop.prefetched = 0;
    choices_.push_back({std::move(loop), form});
  }

  void add_distinct(const LoopAction& loop, const Form& form) {
    const bool is_known = std::any_of(choices_.begin() + static_cast<std::ptrdiff_t>(first_choice_),
                                      choices_.end(), [&](const Choice& choice) {
                                        const auto* other = std::get_if<LoopAction>(&choice.action);
                                        return other != nullptr && other->sizes == loop.sizes;
                                      });
    if (!loop.sizes.empty() && !is_known) add_loop(loop, form);
  }

  void add_splits() {
    if (!spec_.has_reduction() || form_.has(Form::Split) || form_.unused_packs != 0 ||
        !operation_.can_hold_partial_results())
      return;
    const double volume = reduced_volume();
    const double least = volume / most_additions * 2;
    Form form = form_.with(Form::Split);
    form.waiting = 0;
    const auto add_split = [&](double terms) {
      if (terms < least || terms > most_terms()) return;
      // A block is rounded to whole lines and rows, and may fill its vectors less well than the whole does.
      LoopAction loop = block_loop(spec_, tile_, operation_.reduction_indices, terms, target_);
      while (most_terms() < infinite_cost && additions_in_tile(loop) > most_additions &&
             (terms *= 0.8) >= 0.6 * least)
        loop = block_loop(spec_, tile_, operation_.reduction_indices, terms, target_);
      add_distinct(loop, form);
    };
    if (!families_.empty() && bytes_ > static_cast<double>(target_.levels[l1_level].capacity)) {
      const double scale = operation_.is_reduction(tile_.lanes_index) ? 4 : 1;
      for (const double terms : {512, 256, 128, 1024}) add_split(terms * scale);
      // With little reuse, a few rows at a time can be read as streams.
      const bool is_streaming = arithmetic_cycles(spec_, profile_, target_) <
                                12 * bytes_ / target_.line * target_.levels[l3_level].line_cost;
      if (is_streaming && bytes_ > l2_bytes_ / 2 && scale == 1 &&
          contains(families_[0] | families_.back(), tile_.lanes_index)) {
        // That is less than a line of the other operand, which stays in the first level.
        const int index = std::countr_zero(operation_.reduction_indices);
        if (operation_.reduction_indices == index_bit(index) && volume > 8 && least <= 8 &&
            !has_blocks(spec_, index))
          add_distinct({.sizes = {{index, 8}}}, form);
        add_split(16);
        add_split(48);
      }
    }
    if (is_sum_too_long()) add_split(0.85 * most_terms());
  }

  void add_blocks() {
    if (form_.has(Form::Blocked) || form_.unused_packs != 0) return;
    if (!spec_.has_reduction()) return add_transposing_blocks();
    for (const IndexSet family : families_) {
      Form form = form_.with(Form::Blocked);
      form.waiting = family;
      const auto add_block = [&](double bytes, double wanted) {
        const double volume = volume_of(spec_, family) * wanted / bytes;
        const LoopAction loop = block_loop(spec_, tile_, family, volume, target_);
        if (bytes > wanted && loop.sizes != register_loop(spec_, tile_, family).sizes)
          add_distinct(loop, form);
      };
      double reused_bytes = 0;
      bool is_transposed = false;
      for (int number = 0; number < operation_.input_count; ++number) {
        if ((spec_.operand(number).indices & family) == 0) continue;
        const bool must_pack = is_packable(number) && transposed_index(spec_, number, tile_.lanes_index) >= 0;
        if (is_reused(number, family) || must_pack) reused_bytes += bytes_of_operand(number);
        is_transposed |= must_pack;
      }
      if (reused_bytes > 0 && reduced_volume() <= 2048) {
        for (const double share : {0.43, 0.25}) add_block(reused_bytes, share * l2_bytes_);
        if (is_transposed || reduced_volume() <= 96)
          add_block(reused_bytes, 0.5 * static_cast<double>(target_.levels[l1_level].capacity));
      }
      // A block of the output stays in the cache while the reduction is split.
      if (!form_.has(Form::Split) && reduced_volume() > 64)
        add_block(bytes_of_operand(operation_.input_count), 0.3 * l2_bytes_);
    }
  }

  // Keeps a few rows of a transposed operand going, so that they are read as streams.
  void add_transposing_blocks() {
    if (families_.empty() || tile_.sizes.size() < 2 || bytes_ < l2_bytes_ / 2) return;
    for (int number = 0; number < spec_.operand_count(); ++number) {
      if (transposed_index(spec_, number, tile_.lanes_index) < 0) continue;
      const i64 stride = std::abs(offset_along(spec_, number, tile_.lanes_index, 1));
      for (const i64 vectors : {1, 4}) {
        LoopAction loop;
        for (int index = 0; index < spec_.index_count(); ++index) {
          const i64 size = index == tile_.lanes_index ? vectors * tile_.size_of(index) : tile_.size_of(index);
          if (size < spec_.sizes[index] && std::abs(offset_along(spec_, number, index, 1)) >= stride)
            loop.sizes.push_back({index, size});
        }
        add_distinct(loop, form_.with(Form::Blocked));
      }
      return;
    }
  }

  void add_packs() {
    for (int number = std::bit_width(form_.unused_packs);
         number < operation_.input_count && !is_sum_too_long(); ++number) {
      if (!is_packable(number)) continue;
      const bool is_strided = contains(spec_.operand(number).indices, tile_.lanes_index) &&
                              !is_unit_stride(spec_, number, tile_.lanes_index);
      const bool pays_without_reuse = is_strided || overhangs(spec_, number);
      if (!pays_without_reuse && !is_reused(number, form_.waiting)) continue;
      double bytes = bytes_of(spec_.operand(number).type);
      for (const i64 extent : shape_of(spec_, number)) bytes *= static_cast<double>(extent);
      if (bytes > (is_strided ? most_pack_bytes : 0.8 * l2_bytes_) || is_well_laid(number)) continue;
      Form form = form_;
      form.packed |= u64{1} << number;
      if (pays_without_reuse) {
        form.waiting = 0;
      } else {
        form.unused_packs |= u64{1} << number;
      }
      choices_.push_back({MoveAction{number, level_with_room(number, bytes), packed_layout(number)}, form});
      if (std::ranges::count_if(operation_.operands, &Operand::is_in_term) > most_packed_in_any_order) return;
    }
  }

  // Rows that start off a line cannot be stored past the caches, but a buffer that holds them all can.
  void add_output_buffer() {
    const int output = operation_.input_count;
    const Placement& place = spec_.placements[output];
    const Footprint& tile = footprints_[output];
    if (spec_.has_reduction() || form_.has(Form::Helper) || output + 1 != spec_.operand_count() ||
        tile_.lanes_index < 0 || place.residence < memory_level || place.alignment_bytes < target_.line ||
        tile.runs != 1 || bytes_of_operand(output) > l2_bytes_ / 4 ||
        spec_.sizes[tile_.lanes_index] * bytes_of(spec_.operand(output).type) % target_.line == 0 ||
        spec_.index_count() == 1) {
      return;
    }
    choices_.push_back({MoveAction{output, level_with_room(output, bytes_of_operand(output))}, form_});
  }

  void add_register_loop(IndexSet family) {
    if ((family & form_.waiting) != 0) return;
    for (u64 rest = form_.unused_packs; rest != 0; rest &= rest - 1) {
      if ((spec_.operand(std::countr_zero(rest)).indices & family) != 0) return;
    }
    Form form = form_;
    form.waiting = 0;
    add_loop(register_loop(spec_, tile_, family), form);
    // Loops nest in the output's order. A larger input may want another index outermost.
    const IndexSet farthest = index_bit(farthest_index(spec_, family));
    if ((family & (farthest - 1)) != 0 && bytes_ > l2_bytes_)
      add_loop(register_loop(spec_, tile_, farthest), form);
  }

  const State& state_;
  const Spec& spec_;
  const Operation& operation_;
  const Form& form_;
  const RegisterTile& tile_;
  const Profile& profile_;
  const Target& target_;
  std::vector<Choice>& choices_;
  std::size_t first_choice_;
  double l2_bytes_;
  SmallVector<IndexSet, 4> families_;
  SmallVector<Footprint, 6> footprints_;
  double bytes_ = 0;
};

}  // namespace

void add_nest_choices(const State& state, const Profile& profile, const Target& target,
                      std::vector<Choice>& choices) {
  NestChoices(state, profile, target, choices).add();
}

}  // namespace kirsch::core

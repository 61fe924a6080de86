#pragma once

#include <array>
#include <string_view>

#include "base/arithmetic.h"

// The rules of thumb that narrow a CPU's space, to keep a search within milliseconds. Lifting one only adds
// choices. Tuning lifts a few. The wide space lifts them all, and `make fit` reports what each rule loses.
namespace kirsch::core {

enum class Rule : std::uint8_t {
  ShortlistTiles,
  TallestTiles,
  NativeWidth,
  InterleaveByLength,
  ForkByWork,
  FewSplits,
  ShortSplitsToStream,
  FewBlocks,
  PackIfBadlyLaid,
  PrefetchIfHidden,
  PrefetchLongOutputs,
  FewFusedTiles,
  OneTileInNetworks,
  AlwaysNarrow,
  FewWinogradTiles,
};

struct RuleInfo {
  std::string_view name;
  std::string_view reason;
};

// In the order of Rule, which is that of the bits of SearchOptions::lifted_rules.
constexpr auto rule_table = std::to_array<RuleInfo>({
    {"shortlist_tiles",
     "Only the few register tiles that a rough estimate ranks first are searched, since each is a whole "
     "search."},
    {"tallest_tiles",
     "A reducing tile has as many rows as fit the registers, since each row shares the loads of the others."},
    {"native_width", "Vectors are as wide as the machine has, since a narrower one takes as long."},
    {"interleave_by_length",
     "An elementwise tile has four vectors, or fewer for a long formula, which hides their latency."},
    {"fork_by_work",
     "Little work is never shared among threads, and much work always is, since a fork has a fixed cost. "
     "Only long tiles are cut finer, and only four threads or more share packs."},
    {"few_splits", "A reduction is cut to one of four lengths, since time changes slowly with the length."},
    {"short_splits_to_stream",
     "A reduction is cut to a few rows only where memory is the limit, since each part passes over the "
     "output."},
    {"few_blocks",
     "A block fills under half of the second level, or of the first if it is transposed or shallow, since "
     "other operands pass through too."},
    {"pack_if_badly_laid",
     "An input that the register tile already reads in whole, aligned lines is not packed."},
    {"prefetch_if_hidden",
     "A loop prefetches all that comes from afar if it has arithmetic to hide that behind, and nothing if it "
     "has not."},
    {"prefetch_long_outputs",
     "A register tile prefetches a far output just when its reduction lasts until that arrives."},
    {"few_fused_tiles",
     "Stages that are tiled together try three tile sizes and one cut among threads, since each is a search "
     "of every stage. Elementwise stages of bytes try only the size for the first level."},
    {"one_tile_in_networks",
     "In a program with many contractions, a large one that is padded tries only its likeliest register "
     "tile, since its borders make a long search."},
    {"always_narrow", "A program with 8- or 16-bit values is always narrowed, since that is seldom slower."},
    {"few_winograd_tiles",
     "A convolution tries only the two sizes of Winograd's tile that a rough estimate ranks first, since "
     "each is a search of three stages."},
});
static_assert(rule_table.size() == static_cast<std::size_t>(Rule::FewWinogradTiles) + 1);

constexpr u64 rule_bit(Rule rule) { return u64{1} << static_cast<int>(rule); }

class Rules {
 public:
  explicit Rules(u64 lifted) : lifted_(lifted) {}
  [[nodiscard]] bool has(Rule rule) const { return (lifted_ & rule_bit(rule)) == 0; }

 private:
  u64 lifted_;
};

}  // namespace kirsch::core

#include "emit/x86/interleave.h"

#include "emit/x86/arithmetic.h"
#include "emit/x86/convert.h"
#include "emit/x86/logic.h"
#include "emit/x86/packing.h"
#include "emit/x86/partial_moves.h"
#include "emit/x86/shuffle.h"
#include "ir/fields.h"

// Most shuffles stay within a part of 16 bytes. So the channels are first interleaved part by part, and then
// the parts are put in order.
namespace kirsch::core::x86 {
namespace {

using Channels = std::vector<Vector>;

bool can_join_neighbours(const Channels& channels) {
  return channels.size() % 2 == 0 && channels[0].is_extended() &&
         channels[0].type == unsigned_type_of(bytes_of(channels[0].type));
}

// Half as many channels, of a type twice as wide.
Channels join_neighbours(const Channels& channels) {
  const int bytes = bytes_of(channels[0].type);
  const DType pair = unsigned_type_of(2 * bytes);
  Channels joined;
  for (std::size_t c = 0; c < channels.size(); c += 2)
    joined.push_back(channels[c].as(pair) | (channels[c + 1].as(pair) << (8 * bytes)));
  return joined;
}

std::array<Vector, 2> interleave_two(const Vector& a, const Vector& b) {
  constexpr BySize lows = {Opcode::vpunpcklbw, Opcode::vpunpcklwd, Opcode::vunpcklps, Opcode::vunpcklpd};
  constexpr BySize highs = {Opcode::vpunpckhbw, Opcode::vpunpckhwd, Opcode::vunpckhps, Opcode::vunpckhpd};
  return {a.apply(a.pick(lows), {a.operand, b.operand}), a.apply(a.pick(highs), {a.operand, b.operand})};
}

// A part's lanes are no multiple of 3, so each of a channel's elements has a different place in the result
// that it goes to. One shuffle of each channel puts all of them in those places, and blends do the rest.
Channels interleave_three(Channels channels) {
  const int bytes = channels[0].lane_bytes;
  const int per_part = 16 / bytes;
  for (int c = 0; c < 3; ++c) {
    std::vector<int> lane_at(per_part);
    for (int lane = 0; lane < per_part; ++lane) lane_at[((3 * lane) + c) % per_part] = lane;
    channels[c] = shuffle_bytes(
        channels[c], [&](int byte) { return (lane_at[byte % 16 / bytes] * bytes) + (byte % bytes); });
  }
  Channels results(3, channels[0]);
  for (int number = 0; number < 3; ++number) {
    for (const int c : {1, 2}) {
      const auto is_from_channel = [&](int lane) {
        return ((number * per_part) + (lane % per_part)) % 3 == c;
      };
      results[number] = blend(is_from_channel, channels[c], results[number]);
    }
  }
  return results;
}

// Part p of the results, one after another, holds what part p of the channels did.
Channels interleave_within_parts(const Channels& channels) {
  if (channels.size() == 3) return interleave_three(channels);
  if (channels.size() == 2) {
    const auto [low, high] = interleave_two(channels[0], channels[1]);
    return {low, high};
  }
  const std::array<Vector, 2> even = interleave_two(channels[0], channels[2]);
  const std::array<Vector, 2> odd = interleave_two(channels[1], channels[3]);
  const auto [first, second] = interleave_two(even[0], odd[0]);
  const auto [third, fourth] = interleave_two(even[1], odd[1]);
  return {first, second, third, fourth};
}

// Register `number` of the sources when pieces of this size are taken from each in turn.
Vector take_in_turn(const Channels& sources, int piece_bytes, int number) {
  const int ways = static_cast<int>(sources.size());
  const int register_bytes = sources[0].register_bytes();
  if (piece_bytes == register_bytes) return sources[number];
  const int first = number * register_bytes / piece_bytes;
  if (!sources[0].is_avx512()) {
    return sources[0].apply(Opcode::vperm2f128,
                            {sources[first % ways].operand, sources[(first + 1) % ways].operand},
                            0x20 + (first / ways) + (0x10 * ((first + 1) / ways)));
  }
  Channels words;
  for (const Vector& source : sources) words.push_back(source.in_pieces_of(4));
  const int per_piece = piece_bytes / 4;
  return gather_lanes(words, [&](int word) {
    const int piece = first + (word / per_piece);
    return LaneSource{piece % ways, (piece / ways * per_piece) + (word % per_piece)};
  });
}

}  // namespace

void store_interleaved(Channels channels, const Place& place) {
  Builder& builder = *channels[0].builder;
  for (Vector& channel : channels) {
    if (channel.type == DType::Bool) channel = convert(channel, DType::U8);
  }
  while (can_join_neighbours(channels)) channels = join_neighbours(channels);
  const int ways = static_cast<int>(channels.size());
  const int element_bytes = bytes_of(channels[0].type);
  const int total_bytes = ways * channels[0].lanes * element_bytes;
  for (Vector& channel : channels) channel = make_dense(channel).in_pieces_of(element_bytes);

  const int register_bytes = channels[0].register_bytes();
  int piece_bytes = ways == 1 ? register_bytes : element_bytes;
  if (ways > 1 && (!builder.is_avx512() || element_bytes < 4)) {
    channels = interleave_within_parts(channels);
    piece_bytes = 16;
  }
  for (int at = 0; at < total_bytes; at += register_bytes) {
    const Vector bytes = take_in_turn(channels, piece_bytes, at / register_bytes).in_pieces_of(1);
    if (at + register_bytes <= total_bytes) {
      builder.store(bytes.operand, byte_address(builder, place, at));
    } else {
      store_in_pieces(bytes, bytes.operand,
                      {place.base, ir::wrapping_add(place.displacement, at), 1, {0, {{}, total_bytes - at}}});
    }
  }
}

}  // namespace kirsch::core::x86

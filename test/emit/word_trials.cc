#include "emit/word_trials.h"

namespace kirsch::core {
namespace {

using enum DType;

// Most bytes are at the ends of their range, so that many sums saturate or wrap.
u64 extreme_word(Random& random) {
  if (random.chance(0.3))
    return random.pick<u64>({0x80008000, 0x7fff7fff, 0xffffffff, 0x80808080, 0x7f7f7f7f});
  u64 word = 0;
  for (int byte = 0; byte < 4; ++byte)
    word = word << 8 | random.pick<u64>({0, 1, 0x7f, 0x80, 0xff, random.bits() & 0xff});
  return word;
}

// From a constant, a load, a broadcast or a register.
ir::Vec some_words(Trial& trial, int lanes) {
  const auto next = [&] { return extreme_word(trial.random); };
  if (trial.random.chance(0.2)) return trial.vec(I32, lanes, next());
  const ir::Vec loaded = trial.given(I32, lanes, next);
  if (trial.random.chance(0.3)) {
    const ir::Address first = std::get<ir::Load>(trial.function.body.back().node).address;
    trial.add({ir::BroadcastLoad{loaded, first}});
  }
  return trial.random.chance(0.3) ? trial.compute(Op::Not, I32, {loaded}) : loaded;
}

void add_dot(Trial& trial, Dot dot, int lanes) {
  const ir::Vec a = some_words(trial, lanes);
  const ir::Vec b = trial.random.chance(0.1) ? a : some_words(trial, lanes);
  ir::Vec addend;
  if (info_of(dot).has_addend) addend = trial.random.chance(0.1) ? a : some_words(trial, lanes);
  trial.expect(trial.compute(Op::Dot, I32, {a, b, addend}, static_cast<u64>(dot)),
               std::string(info_of(dot).name));
  if (addend.id >= 0 && trial.random.chance(0.5)) trial.expect(addend, "the addend, afterwards");
}

void add_halves(Trial& trial, int lanes) {
  const ir::Vec sum = trial.compute(Op::AddHalves, I32, {some_words(trial, lanes), some_words(trial, lanes)});
  trial.expect(sum, "add_halves");
  trial.add({ir::Fold{sum, Op::AddHalves, sum}});
  trial.expect(sum, "fold add_halves", 1);
}

void add_widenings(Trial& trial, DType type, int lanes, double share) {
  const auto widen = [&](const std::string& source, const std::function<ir::Statement(ir::Vec)>& assignment) {
    if (!trial.random.chance(share)) return;
    const ir::Vec pairs = trial.vec(type, lanes);
    trial.add(assignment(pairs));
    trial.expect(trial.compute(Op::WidenBytes, I32, {pairs}),
                 fmt::format("widen {} {}", source, name_of(type)));
    if (trial.random.chance(0.3)) trial.expect(pairs, "the bytes, afterwards");
  };
  const auto last = [](int count) { return ir::Address{Trial::page, Trial::page_bytes - (i64{2} * count)}; };
  widen("whole", [&](ir::Vec x) { return ir::Statement{ir::Load{x, last(lanes), 2, trial.all_lanes(x)}}; });
  widen("partial",
        [&](ir::Vec x) { return ir::Statement{ir::Load{x, last(lanes - 1), 2, {0, {{}, lanes - 1}}}}; });
  widen("strided",
        [&](ir::Vec x) { return ir::Statement{ir::Load{x, {Trial::page}, 6, trial.all_lanes(x)}}; });
  widen("broadcast", [&](ir::Vec x) { return ir::Statement{ir::BroadcastLoad{x, last(1)}}; });
  widen("computed",
        [&](ir::Vec x) { return ir::Statement{ir::Compute{x, Op::Convert, {some_words(trial, lanes)}}}; });
  if (trial.random.chance(share))
    trial.expect(trial.compute(Op::WidenBytes, I32, {trial.vec(type, lanes, 0x80fe)}), "widen a constant");
}

std::vector<ir::Vec> zeros(Trial& trial, DType type, int lanes, int count) {
  std::vector<ir::Vec> vectors(count);
  for (ir::Vec& vector : vectors) vector = trial.compute(Op::Convert, type, {trial.vec(type, lanes, 0)});
  return vectors;
}

void add_dot_step(Trial& trial, const DotTile& tile, std::span<const ir::Vec> sums, ir::Reg pointer) {
  const int lanes = trial.info(sums[0]).lanes;
  std::vector<ir::Vec> weights(tile.columns);
  for (ir::Vec& weight : weights) {
    weight = trial.vec(tile.widens_weights ? I16 : I32, lanes);
    const i64 bytes = bytes_of(trial.info(weight).type);
    trial.add({ir::Load{weight, {pointer, 0, bytes * lanes}, bytes, trial.all_lanes(weight)}});
    if (tile.widens_weights) weight = trial.compute(Op::WidenBytes, I32, {weight});
  }
  const DotInfo& dot = info_of(tile.dot);
  const auto immediate = static_cast<u64>(tile.dot);
  for (int row = 0; row < tile.rows; ++row) {
    const ir::Vec x = trial.vec(I32, lanes);
    trial.add({ir::BroadcastLoad{x, {pointer, 0, 4}}});
    for (int column = 0; column < tile.columns; ++column) {
      const ir::Vec sum = sums[(row * tile.columns) + column];
      trial.add({dot.has_addend
                     ? ir::Compute{sum, Op::Dot, {x, weights[column], sum}, immediate}
                     : ir::Compute{sum,
                                   dot.sum == I32 ? Op::Add : Op::AddHalves,
                                   {sum, trial.compute(Op::Dot, I32, {x, weights[column]}, immediate)}}});
    }
  }
}

}  // namespace

void add_word_operations(Trial& trial, int vector_bytes, std::span<const Dot> dots, double share) {
  for (int lanes = 2; 4 * lanes <= vector_bytes; lanes *= 2) {
    for (int round = 0; round < 4; ++round) {
      for (const Dot dot : dots) {
        if (trial.random.chance(share)) add_dot(trial, dot, lanes);
      }
    }
    if (trial.random.chance(share)) add_halves(trial, lanes);
    for (const DType type : {I16, U16}) add_widenings(trial, type, lanes, share);
  }
}

void add_dot_tile(Trial& trial, int vector_bytes, const DotTile& tile) {
  const int lanes = vector_bytes / 4;
  const int count = tile.rows * tile.columns;
  const ir::Reg pointer = trial.reg();
  trial.add({ir::Arithmetic{pointer, ir::Arithmetic::Kind::Copy, {Trial::page, 0}}});
  const auto integer_sums = [&] {
    const std::vector<ir::Vec> sums = zeros(trial, I32, lanes, count);
    trial.add({ir::Loop{{{}, 4}, trial.block([&] { add_dot_step(trial, tile, sums, pointer); })}});
    return sums;
  };
  const std::vector<ir::Vec> results = tile.has_blocks ? zeros(trial, F32, lanes, count) : integer_sums();
  const auto add_block = [&] {
    const std::vector<ir::Vec> sums = integer_sums();
    const ir::Vec scale = trial.given(F32, lanes);
    for (int i = 0; i < count; ++i) {
      ir::Vec sum = sums[i];
      if (info_of(tile.dot).sum == I16)
        sum = trial.compute(Op::Dot, I32, {sum, trial.vec(I32, lanes, 0x10001)},
                            static_cast<u64>(Dot::Vpmaddwd));
      trial.add({ir::Compute{
          results[i], Op::MultiplyAdd, {trial.compute(Op::Convert, F32, {sum}), scale, results[i]}}});
    }
  };
  if (tile.has_blocks) trial.add({ir::Loop{{{}, 3}, trial.block(add_block)}});
  for (const ir::Vec result : results) trial.expect(result, "sum");
}

}  // namespace kirsch::core

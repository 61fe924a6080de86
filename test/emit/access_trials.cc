#include "emit/trial_shapes.h"
#include "emit/trials.h"

namespace kirsch::core {
namespace {

using enum DType;
using Kind = ir::Arithmetic::Kind;

// The same place, at times by a displacement that takes 64 bits.
ir::Address disguise(Trial& trial, const ir::Address& address) {
  if (!trial.random.chance(0.15)) return address;
  const i64 far = trial.random.pick<i64>({i64{1} << 40, -(i64{1} << 33)});
  const ir::Reg base = trial.reg();
  trial.add({ir::Arithmetic{base, Kind::Subtract, {address.base, 0}, {trial.given(far), 0}}});
  return {base, address.displacement + far};
}

// What is only stored may stay as memory has it, so half the time it has another reader.
void maybe_compute_from(Trial& trial, ir::Vec x) {
  const DType type = trial.info(x).type;
  if (!is_integer(type) || trial.random.chance(0.5)) return;
  trial.expect(trial.compute(Op::ShiftRight, type, {x, trial.vec(type, trial.info(x).lanes, 7)}),
               "upper bits");
}

void add_strided_access(Trial& trial, DType type, int count, i64 stride, const ActiveLanes& active) {
  const i64 bytes = bytes_of(type);
  const auto& [lanes, first, end] = active;
  const i64 low = std::min(first * stride, std::max(end - 1, 0) * stride);
  const i64 high = std::max(first * stride, std::max(end - 1, 0) * stride) + bytes;
  const std::string label = fmt::format("{}x{} stride {} lanes {}..{}{}", name_of(type), count, stride, first,
                                        end, lanes.end.reg.id < 0 ? "" : " at run time");
  const ir::Address edge = {Trial::page, trial.random.chance(0.5) ? -low : Trial::page_bytes - high};
  const ir::Vec loaded = trial.vec(type, count);
  trial.add({ir::Load{loaded, disguise(trial, edge), stride, lanes}});
  trial.expect(loaded, "load " + label);
  maybe_compute_from(trial, loaded);
  const ir::Vec value = trial.given(type, count);
  maybe_compute_from(trial, value);
  ir::Address region = trial.expect_region(U8, high - low + 64, "store " + label);
  region.displacement += 32 - low;
  trial.add({ir::Store{value, disguise(trial, region), stride, lanes}});
  trial.add({ir::Store{value, edge, stride, lanes}});
}

void add_single_accesses(Trial& trial, DType type, int count) {
  const ir::Address last = {Trial::page, Trial::page_bytes - bytes_of(type)};
  const ir::Vec one = trial.vec(type, count);
  const ir::Vec all = trial.vec(type, count);
  trial.add({ir::ScalarStore{trial.given(type, count), last}});
  trial.add({ir::Prefetch{{Trial::page, Trial::page_bytes}, trial.random.pick({1, 2})}});
  trial.add({ir::ScalarLoad{one, last}});
  trial.add({ir::BroadcastLoad{all, disguise(trial, last)}});
  trial.expect(one, "scalar load");
  trial.expect(all, "broadcast load");
  trial.add({ir::Store{all, trial.expect_region(type, count, "streaming store"), bytes_of(type),
                       trial.all_lanes(all), true}});
  // Only lane 1 is anywhere near memory.
  constexpr i64 huge = i64{1} << 40;
  trial.add({ir::Store{trial.given(type, count), {Trial::page, -huge}, huge, {1, {{}, 2}}}});
  trial.add({ir::Load{one, {Trial::page, -huge}, huge, {1, {{}, 2}}}});
  trial.expect(one, "huge stride");
}

void add_gather(Trial& trial, DType type, int count) {
  const ActiveLanes range = random_lanes(trial, count);
  const i64 reach = Trial::page_bytes / 2 / bytes_of(type);
  int lane = -1;
  const ir::Vec offsets = trial.given(I64, count, [&] {
    ++lane;
    return lane >= range.first && lane < range.end ? trial.random.between(-reach, reach - 1) : reach;
  });
  const ir::Vec result = trial.vec(type, count);
  trial.add(
      {ir::Gather{result, disguise(trial, {Trial::page, Trial::page_bytes / 2}), offsets, range.lanes}});
  trial.expect(result, "gather");
}

}  // namespace

void add_accesses(Trial& trial, int vector_bytes, double share, Widths widths) {
  for_each_shape(vector_bytes, widths, [&](DType type, int lanes) {
    const auto add_at_stride = [&](i64 bytes) {
      if (trial.random.chance(share))
        add_strided_access(trial, type, lanes, bytes, random_lanes(trial, lanes));
    };
    for (const i64 elements : {1, 1, 1, 1, 0, -1, -1, 2, -2, 3, 4}) add_at_stride(elements * bytes_of(type));
    add_at_stride(bytes_of(type) + 5);
    if (trial.random.chance(share)) add_single_accesses(trial, type, lanes);
    if (lanes * 8 <= vector_bytes && trial.random.chance(share)) add_gather(trial, type, lanes);
  });
}

void add_integer_loads(Trial& trial) {
  for (const DType type : {I8, U8, I16, U16, I32, U32, I64, U64}) {
    const std::string label = fmt::format("load_{}", name_of(type));
    const ir::Address last = {Trial::page, Trial::page_bytes - bytes_of(type)};
    const u64 sign = u64{1} << (8 * bytes_of(type) - 1);
    for (const u64 bits : {sign, sign - 1, bits_of_integer(-1, type)}) {
      trial.add({ir::ScalarStore{trial.given(type, 2, [&] { return bits; }), last}});
      const ir::Reg loaded = trial.reg();
      trial.add({ir::LoadInteger{loaded, disguise(trial, last), type}});
      trial.expect(loaded, label);
    }
    const ir::Reg pointer = trial.reg();
    const ir::Reg first = trial.reg();
    trial.add({ir::Arithmetic{pointer, Kind::Copy, {Trial::page, 0}}});
    trial.add({ir::LoadInteger{first, {pointer, 0, 3}, type}});
    trial.add({ir::LoadInteger{pointer, {pointer, 0}, type}});
    trial.expect(first, label + " with an increment");
    trial.expect(pointer, label + " into its own base");
  }
}

void add_interleaved_accesses(Trial& trial, int vector_bytes, double share, Widths widths) {
  for_each_shape(vector_bytes, widths, [&](DType type, int lanes) {
    for (const int ways : {2, 3, 4}) {
      if (!trial.random.chance(share)) continue;
      const i64 stride = i64{ways} * bytes_of(type);
      const std::string label = fmt::format("{} channels of {}x{}", ways, name_of(type), lanes);
      for (const i64 at : {i64{0}, Trial::page_bytes - (stride * (lanes - 1)) - bytes_of(type)}) {
        const ir::Vec loaded = trial.vec(type, lanes);
        trial.add({ir::Load{loaded, disguise(trial, {Trial::page, at}), stride, trial.all_lanes(loaded)}});
        trial.expect(loaded, "load one of " + label);
        if (at == 0) expect_extended(trial, loaded, vector_bytes, "load one of " + label);
      }
      std::vector<ir::Vec> values(ways);
      for (ir::Vec& value : values) value = trial.given(type, lanes);
      if (trial.random.chance(0.2))
        values.back() = trial.random.chance(0.5) ? values[0] : trial.vec(type, lanes, 0);
      const ir::Address region = trial.expect_region(type, (i64{ways} * lanes) + 16, "store " + label);
      trial.add({ir::StoreInterleaved{values, disguise(trial, region)}});
      trial.add({ir::StoreInterleaved{values, {Trial::page, Trial::page_bytes - (stride * lanes)}}});
    }
  });
}

void add_every_range(Trial& trial, DType type, int lanes, double share) {
  const auto add = [&](const std::function<ir::Lanes()>& range, int first, int end) {
    if (trial.random.chance(share))
      add_strided_access(trial, type, lanes, bytes_of(type), {range(), first, end});
  };
  for (int end = 0; end <= lanes; ++end) {
    add([&] { return ir::Lanes{0, {trial.given(end), 0}}; }, 0, end);
    for (int first = 0; first <= std::min(end + 1, lanes); ++first) {
      add([&] { return ir::Lanes{0, {trial.given(end), 0}, {trial.given(first), 0}}; }, first, end);
      if (first < end) add([&] { return ir::Lanes{first, {{}, end}}; }, first, end);
    }
  }
}

}  // namespace kirsch::core

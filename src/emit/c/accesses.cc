#include "emit/c/accesses.h"

#include "emit/c/conversions.h"
#include "emit/c/interleaving.h"
#include "emit/c/operations.h"
#include "emit/c/packing.h"
#include "emit/c/shuffles.h"
#include "emit/c/text.h"
#include "ir/fields.h"
#include "ir/stride.h"

namespace kirsch::core::c {
namespace {

bool is_narrow(Shape shape) { return bytes_of(shape.type) < 4; }
bool is_contiguous(const Access& access) { return access.stride_bytes == bytes_of(access.shape.type); }
bool is_fixed(const Access& access) { return access.lanes.end.reg.id < 0; }

bool is_first_lane_alone(const Access& access) { return is_fixed(access) && access.lanes.end.constant == 1; }

bool has_whole_move(const Prelude& prelude, const Access& access) {
  return is_contiguous(access) && ir::is_whole(access.lanes, access.shape.lanes) &&
         !(prelude.is_plain() && is_narrow(access.shape));
}

bool has_masked_move(const Prelude& prelude, const Access& access) {
  return is_contiguous(access) &&
         (prelude.isa() == Isa::Avx512 || (prelude.isa() == Isa::Avx2 && !is_narrow(access.shape)));
}

// Whether a few pieces of memory are quicker than an element for each lane.
bool has_move_in_pieces(const Prelude& prelude, const Access& access) {
  return is_contiguous(access) && !prelude.is_plain() && !is_first_lane_alone(access) &&
         is_narrow(access.shape) &&
         (access.shape.has_narrow_lanes() || (access.shape.lanes >= 8 && !is_fixed(access)));
}

// (to, from, first, end): copies the active elements as the largest piece that fits, at each end of them.
std::string copy_in_pieces(Prelude& prelude, Shape shape) {
  return prelude.function("copy_lanes", shape, [&]() -> Prelude::Definition {
    std::string body = "int64_t low = first * $Z, high = (end < 0 ? 0 : end < $N ? end : $N) * $Z;";
    for (int bytes = shape.lanes * bytes_of(shape.type) / 2; bytes >= bytes_of(shape.type); bytes /= 2) {
      body += fmt::format(
          "\nif (high - low >= {0}) {{\n  memcpy(KIRSCH_AT(to + low), KIRSCH_AT(from + low), {0});\n"
          "  memcpy(KIRSCH_AT(to + high - {0}), KIRSCH_AT(from + high - {0}), {0});\n  return;\n}}",
          bytes);
    }
    return {"void", "uint64_t to, uint64_t from, int first, int64_t end", body};
  });
}

std::string load_in_pieces(Prelude& prelude, Shape shape) {
  return prelude.function("load_pieces", shape, [&]() -> Prelude::Definition {
    return {"$T", "uint64_t at, int first, int64_t end",
            fmt::format("{} packed = {{0}};\n{}((uintptr_t)&packed, at, first, end);\nreturn {};",
                        packed_form(prelude, shape).type, copy_in_pieces(prelude, shape),
                        unpacked(prelude, shape))};
  });
}

std::string store_in_pieces(Prelude& prelude, Shape shape) {
  return prelude.function("store_pieces", shape, [&]() -> Prelude::Definition {
    return {"void", "uint64_t at, int first, int64_t end, $T value",
            fmt::format("{}{}(at, (uintptr_t)&packed, first, end);", packing(prelude, shape),
                        copy_in_pieces(prelude, shape))};
  });
}

std::string masked_load(Prelude& prelude, Shape shape) {
  return prelude.function("load_masked", shape, [&]() -> Prelude::Definition {
    std::string body = "return ($T)$X_maskz_loadu_$P(mask, KIRSCH_AT(at));";
    if (prelude.isa() == Isa::Avx2) body = "return ($T)$X_maskload_$P(KIRSCH_AT(at), ($I)mask);";
    if (is_narrow(shape)) {
      const auto [type, prefix] = packed_form(prelude, shape);
      body = fmt::format("{} packed = {}_maskz_loadu_epi{}(mask, KIRSCH_AT(at));\nreturn {};", type, prefix,
                         8 * bytes_of(shape.type), unpacked(prelude, shape));
    }
    return {"$T", "uint64_t at, $B mask", body};
  });
}

// Every other element, from two masked loads.
std::string alternate_load(Prelude& prelude, Shape shape) {
  return prelude.function("load_alternate", shape, [&]() -> Prelude::Definition {
    std::string even = "0x55";
    for (int lane = 0; lane < shape.lanes; lane += 2) {
      if (prelude.isa() == Isa::Avx2) even = lane == 0 ? "-1, 0" : even + ", -1, 0";
    }
    if (shape.lanes == 16) even = "0x5555";
    return {
        "$T", "uint64_t at, int first, int end",
        fmt::format(
            "$B even = {{{0}}};\n"
            "$T low = {1}(at, even & {2}(2 * first, 2 * end));\n"
            "$T high = {1}(at + $N * $Z, even & {2}(2 * first > $N ? 2 * first - $N : 0, 2 * end - $N));\n"
            "return {3}(low, high);",
            even, masked_load(prelude, shape), lane_range(prelude, shape),
            shuffle(prelude, "even_lanes", shape, [](int lane) { return 2 * lane; }))};
  });
}

std::string reversal(Prelude& prelude, Shape shape) {
  return prelude.function("reverse", shape, [&]() -> Prelude::Definition {
    return {"$T", "$T a",
            fmt::format("return {}(a, a);", shuffle(prelude, "last_to_first", shape,
                                                    [&](int lane) { return shape.lanes - 1 - lane; }))};
  });
}

// The same elements from the last to the first, if that makes them a whole move.
std::optional<Access> forwards(const Prelude& prelude, Access access) {
  if (access.stride_bytes != -bytes_of(access.shape.type)) return std::nullopt;
  access.address += added(access.stride_bytes * (access.shape.lanes - 1));
  access.stride_bytes = -access.stride_bytes;
  return has_whole_move(prelude, access) ? std::optional(access) : std::nullopt;
}

std::string load_at_offsets(Prelude& prelude, std::string_view stem, Shape shape,
                            std::pair<std::string, std::string> parameter_and_offset) {
  return prelude.function(stem, shape, [&]() -> Prelude::Definition {
    const std::string lane = fmt::format("i >= first && i < end ? {}(at + {}) : 0",
                                         element_load(prelude, shape.type), parameter_and_offset.second);
    return {"$T", fmt::format("uint64_t at, {}, int first, int64_t end", parameter_and_offset.first),
            prelude.each_lane(shape, lane)};
  });
}

std::string masked_store(Prelude& prelude, Shape shape) {
  return prelude.function("store_masked", shape, [&]() -> Prelude::Definition {
    std::string body = "$X_mask_storeu_$P(KIRSCH_AT(at), mask, ($F)value);";
    if (prelude.isa() == Isa::Avx2) body = "$X_maskstore_$P(KIRSCH_AT(at), ($I)mask, ($F)value);";
    if (is_narrow(shape)) {
      body = fmt::format("{}{}_mask_storeu_epi{}(KIRSCH_AT(at), mask, packed);", packing(prelude, shape),
                         packed_form(prelude, shape).prefix, 8 * bytes_of(shape.type));
    }
    return {"void", "uint64_t at, $B mask, $T value", body};
  });
}

}  // namespace

std::string load(Prelude& prelude, const Access& access) {
  const Shape shape = access.shape;
  if (has_whole_move(prelude, access))
    return fmt::format("{}({})", whole_load(prelude, shape), access.address);
  if (access.stride_bytes == 0 && ir::is_whole(access.lanes, shape.lanes)) return broadcast(prelude, access);
  if (has_masked_move(prelude, access) && !is_first_lane_alone(access)) {
    return fmt::format("{}({}, {}({}))", masked_load(prelude, shape), access.address,
                       lane_range(prelude, shape), access.range);
  }
  if (has_move_in_pieces(prelude, access))
    return fmt::format("{}({}, {})", load_in_pieces(prelude, shape), access.address, access.range);
  if (!prelude.is_plain() && ir::is_whole(access.lanes, shape.lanes) &&
      stride_kind(access.stride_bytes, shape.type, shape.lanes) == StrideKind::Interleaved) {
    const int ways = static_cast<int>(access.stride_bytes) / bytes_of(shape.type);
    return fmt::format("{}({})", interleaved_load(prelude, shape, ways), access.address);
  }
  if (const std::optional<Access> forward = forwards(prelude, access))
    return fmt::format("{}({})", reversal(prelude, shape), load(prelude, *forward));
  if (prelude.is_x86() && !is_narrow(shape) && shape.lanes >= 4 && is_fixed(access) &&
      access.stride_bytes == i64{2} * bytes_of(shape.type)) {
    return fmt::format("{}({}, {})", alternate_load(prelude, shape), access.address, access.range);
  }
  return fmt::format(
      "{}({}, {}, {})",
      load_at_offsets(prelude, "load_strided", shape, {"uint64_t stride", "(uint64_t)i * stride"}),
      access.address, integer_literal(access.stride_bytes), access.range);
}

std::string broadcast(Prelude& prelude, const Access& access) {
  return fmt::format("{}({}({}))", splat(prelude, access.shape), element_load(prelude, access.shape.type),
                     access.address);
}

std::string gather(Prelude& prelude, const Access& access, const std::string& offsets) {
  const Shape indices = access.shape.as(DType::I64);
  const std::string function =
      load_at_offsets(prelude, "gather", access.shape,
                      {prelude.type(indices) + " offsets",
                       fmt::format("(uint64_t){} * $Z", prelude.lane("offsets", indices))});
  return fmt::format("{}({}, {}, {})", function, access.address, offsets, access.range);
}

std::string store(Prelude& prelude, const Access& access, const std::string& value) {
  const Shape shape = access.shape;
  if (is_first_lane_alone(access)) {
    return fmt::format("{}({}, {})", element_store(prelude, shape.type), access.address,
                       prelude.lane(value, shape, "0"));
  }
  if (has_whole_move(prelude, access))
    return fmt::format("{}({}, {})", whole_store(prelude, shape), access.address, value);
  if (has_masked_move(prelude, access)) {
    return fmt::format("{}({}, {}({}), {})", masked_store(prelude, shape), access.address,
                       lane_range(prelude, shape), access.range, value);
  }
  if (has_move_in_pieces(prelude, access))
    return fmt::format("{}({}, {}, {})", store_in_pieces(prelude, shape), access.address, access.range,
                       value);
  if (const std::optional<Access> forward = forwards(prelude, access))
    return store(prelude, *forward, fmt::format("{}({})", reversal(prelude, shape), value));
  const std::string function = prelude.function("store_strided", shape, [&]() -> Prelude::Definition {
    return {"void", "uint64_t at, uint64_t stride, int first, int64_t end, $T value",
            fmt::format("KIRSCH_UNROLL for (int i = 0; i < $N; ++i) {{\n  if (i >= first && i < end) {}(at + "
                        "(uint64_t)i * stride, {});\n}}",
                        element_store(prelude, shape.type), prelude.lane("value", shape))};
  });
  return fmt::format("{}({}, {}, {}, {})", function, access.address, integer_literal(access.stride_bytes),
                     access.range, value);
}

std::string store_streaming(Prelude& prelude, const Access& access, const std::string& value) {
  if (!prelude.is_x86() || is_narrow(access.shape) || access.shape.is_padded())
    return store(prelude, access, value);
  const std::string function = prelude.function("stream", access.shape, []() -> Prelude::Definition {
    return {"void", "uint64_t at, $T value", "$X_stream_$P(KIRSCH_AT(at), ($F)value);"};
  });
  return fmt::format("{}({}, {})", function, access.address, value);
}

}  // namespace kirsch::core::c

#include "emit/c/shuffles.h"

#include "emit/c/operations.h"

namespace kirsch::core::c {
namespace {

std::string list_of(int count, const std::function<int(int)>& number_at) {
  std::string list;
  for (int i = 0; i < count; ++i) list += fmt::format("{}{}", i == 0 ? "" : ", ", number_at(i));
  return list;
}

std::string lane_numbers(Shape shape) {
  return list_of(shape.bytes() / shape.lane_bytes, [](int lane) { return lane; });
}

}  // namespace

std::string lane_range(Prelude& prelude, Shape shape) {
  return prelude.function("lanes", shape.as(DType::Bool), [&]() -> Prelude::Definition {
    std::string body = "int count = end < 0 ? 0 : end < $N ? (int)end : $N;\n";
    if (prelude.isa() == Isa::Avx512) {
      body += shape.lanes <= 16
                  ? "return ($T)(((1u << count) - 1) >> first << first);"
                  : "return ($T)(first < count ? UINT64_MAX >> (64 - count + first) << first : 0);";
    } else if (prelude.is_plain()) {
      body += prelude.each_lane(shape.as(DType::Bool), "i >= first && i < count");
    } else {
      body += fmt::format("$T i = {{{}}};\nreturn ($T)((i >= ($E)first) & (i < ($E)count));",
                          lane_numbers(shape));
    }
    return {"$T", "int first, int64_t end", body};
  });
}

std::string shuffle(Prelude& prelude, std::string_view stem, Shape shape,
                    const std::function<int(int)>& source_of) {
  return prelude.function(stem, shape, [&]() -> Prelude::Definition {
    if (prelude.is_plain() || prelude.is_bit_mask(shape)) {
      const std::string lane = fmt::format("from[i] < $N ? {} : {}", prelude.lane("a", shape, "from[i] % $N"),
                                           prelude.lane("b", shape, "from[i] % $N"));
      return {"$T", "$T a, $T b",
              fmt::format("const int from[] = {{{}}};\n{}", list_of(shape.lanes, source_of),
                          prelude.each_lane(shape, lane))};
    }
    const int stored = shape.bytes() / shape.lane_bytes;
    const std::string indices = list_of(stored, [&](int lane) {
      const int source = lane < shape.lanes ? source_of(lane) : 0;
      return source < shape.lanes ? source : source - shape.lanes + stored;
    });
    return {"$T", "$T a, $T b", fmt::format("return KIRSCH_SHUFFLE($S, a, b, {});", indices)};
  });
}

std::string zip(Prelude& prelude, Shape shape, int group, ir::Zip::Half half) {
  const bool is_even = half == ir::Zip::Half::Even;
  return shuffle(prelude, fmt::format("zip_{}_{}", is_even ? "even" : "odd", group), shape, [&](int lane) {
    return (is_even ? lane & ~group : lane | group) + ((lane & group) == 0 ? 0 : shape.lanes);
  });
}

std::string fold(Prelude& prelude, Shape shape, Op combine) {
  return prelude.function(fmt::format("fold_{}", name_of(combine)), shape, [&]() -> Prelude::Definition {
    std::string body;
    for (int half = shape.lanes / 2; half > 0; half /= 2) {
      const std::string swap =
          shuffle(prelude, fmt::format("swap_{}", half), shape, [&](int lane) { return lane ^ half; });
      body += fmt::format("a = {}(a, {}(a, a));\n", operation(prelude, combine, shape), swap);
    }
    return {"$T", "$T a", body + "return a;"};
  });
}

std::string ramp(Prelude& prelude, Shape shape) {
  return prelude.function("ramp", shape, [&]() -> Prelude::Definition {
    return {"$T", "uint64_t first, uint64_t step",
            prelude.is_plain()
                ? prelude.each_lane(shape, "($M)(first + (uint64_t)i * step)")
                : fmt::format("return {};", wrapped(shape, fmt::format("($U){{{}}} * ($u)step + ($u)first",
                                                                       lane_numbers(shape))))};
  });
}

}  // namespace kirsch::core::c

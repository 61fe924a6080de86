#include "emit/c/interleaving.h"

#include <utility>

#include "emit/c/conversions.h"
#include "emit/c/packing.h"
#include "emit/c/shuffles.h"

namespace kirsch::core::c {
namespace {

// An expression whose lane i is lane `second` of source number `first`, for the pair `source_of(i)`. Each
// step keeps the lanes that are in place, and takes those of one more source.
std::string gathered(Prelude& prelude, const std::string& stem, Shape shape,
                     const std::vector<std::string>& sources,
                     const std::function<std::pair<int, int>(int)>& source_of) {
  std::string text = sources[0];
  for (int number = 1; std::cmp_less(number, sources.size()); ++number) {
    const std::string step = shuffle(prelude, fmt::format("{}_take_{}", stem, number), shape, [&](int lane) {
      const auto [source, place] = source_of(lane);
      return source == number ? shape.lanes + place : (source == 0 && number == 1 ? place : lane);
    });
    text = fmt::format("{}({}, {})", step, text, sources[number]);
  }
  return text;
}

std::string interleaved_store_body(Prelude& prelude, Shape shape, const std::vector<std::string>& channels) {
  const int ways = static_cast<int>(channels.size());
  if (prelude.isa() == Isa::Neon && !shape.is_extended() && !shape.is_padded()) {
    std::string list;
    for (const std::string& channel : channels)
      list += fmt::format("{}($V){}", list.empty() ? "" : ", ", channel);
    std::string vector = prelude.expand("$V", shape);
    vector.insert(vector.size() - 2, fmt::format("x{}", ways));
    return fmt::format("{} all = {{{{{}}}}};\nvst{}q_$Q(KIRSCH_AT(at), all);", vector, list, ways);
  }
  std::string body;
  for (int number = 0; number < ways; ++number) {
    const std::string value =
        gathered(prelude, fmt::format("interleave_{}_of_{}", number, ways), shape, channels, [&](int lane) {
          const int element = (number * shape.lanes) + lane;
          return std::pair(element % ways, element / ways);
        });
    body += fmt::format("{}{}(at + {} * $N * $Z, {});", number == 0 ? "" : "\n", whole_store(prelude, shape),
                        number, value);
  }
  return body;
}

}  // namespace

// Each window starts at the last lane of the one before, so that the last ends where the lanes do.
std::string interleaved_load(Prelude& prelude, Shape shape, int ways) {
  const std::string stem = fmt::format("load_every_{}", ways);
  return prelude.function(stem, shape, [&]() -> Prelude::Definition {
    if (shape.type == DType::Bool) {
      const Shape bytes = shape.as(DType::U8);
      return {"$T", "uint64_t at",
              fmt::format("return {}({}(at));", conversion(prelude, bytes, shape),
                          interleaved_load(prelude, bytes, ways))};
    }
    const int step = shape.lanes - 1;
    std::vector<std::string> windows(ways);
    for (int number = 0; number < ways; ++number)
      windows[number] = fmt::format("{}(at + {} * $Z)", whole_load(prelude, shape), number * step);
    return {"$T", "uint64_t at",
            fmt::format("return {};", gathered(prelude, stem, shape, windows, [&](int lane) {
                          const int number = std::min(ways * lane / step, ways - 1);
                          return std::pair(number, (ways * lane) - (number * step));
                        }))};
  });
}

std::string store_interleaved(Prelude& prelude, Shape shape, const std::string& address,
                              const std::vector<std::string>& values) {
  const std::string stem = fmt::format("store_interleaved_{}", values.size());
  const std::string function = prelude.function(stem, shape, [&]() -> Prelude::Definition {
    std::string parameters = "uint64_t at";
    std::vector<std::string> channels;
    for (std::size_t c = 0; c < values.size(); ++c) {
      parameters += fmt::format(", $T c{}", c);
      channels.push_back(fmt::format("c{}", c));
    }
    if (shape.type == DType::Bool) {
      const Shape bytes = shape.as(DType::U8);
      for (std::string& channel : channels)
        channel = fmt::format("{}({})", conversion(prelude, shape, bytes), channel);
      return {"void", parameters, store_interleaved(prelude, bytes, "at", channels) + ";"};
    }
    if (!prelude.is_plain()) return {"void", parameters, interleaved_store_body(prelude, shape, channels)};
    std::string body = "for (int i = 0; i < $N; ++i) {";
    for (std::size_t c = 0; c < channels.size(); ++c) {
      body +=
          fmt::format("\n  {}(at + (uint64_t)(i * {} + {}) * $Z, {});", element_store(prelude, shape.type),
                      channels.size(), c, prelude.lane(channels[c], shape));
    }
    return {"void", parameters, body + "\n}"};
  });
  std::string call = fmt::format("{}({}", function, address);
  for (const std::string& value : values) call += ", " + value;
  return call + ")";
}

}  // namespace kirsch::core::c

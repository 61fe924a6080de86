#include <fmt/format.h>

#include "graph/size.h"

namespace kirsch::core {
namespace {

std::string text_of(const Factor& factor) {
  switch (factor.kind) {
    case Factor::Kind::Symbol:
      return factor.symbol.name;
    case Factor::Kind::Quotient:
      return factor.a.symbol() != nullptr ? fmt::format("({} // {})", factor.a, factor.b)
                                          : fmt::format("(({}) // {})", factor.a, factor.b);
    case Factor::Kind::Minimum:
      return fmt::format("minimum({}, {})", factor.a, factor.b);
    case Factor::Kind::Maximum:
      return fmt::format("maximum({}, {})", factor.a, factor.b);
  }
  KIRSCH_UNREACHABLE();
}

}  // namespace

std::string size_text(Size size) {
  if (size.symbols() >> max_program_symbols != 0)
    return size.most() == no_bound ? fmt::format("~{}", size.typical()) : fmt::format("≤{}", size.most());
  std::string text;
  const auto add = [&](const Product& product) {
    const i64 scale = product.coefficient;
    text += scale < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    const u64 magnitude = scale < 0 ? -static_cast<u64>(scale) : scale;
    std::vector<std::string> parts;
    if (magnitude != 1 || product.factors.empty()) parts.push_back(std::to_string(magnitude));
    for (const Factor* factor : product.factors) parts.push_back(text_of(*factor));
    text += fmt::format("{}", fmt::join(parts, " * "));
  };
  for (const Product& product : size.products()) add(product);
  if (size.constant() != 0 || text.empty()) add({size.constant(), {}});
  return text;
}

}  // namespace kirsch::core

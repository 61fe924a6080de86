#pragma once

#include <utility>
#include <variant>

namespace kirsch::core {

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

// Calls the case that takes the variant's alternative.
template <class Variant, class... Cases>
decltype(auto) match(Variant&& variant, Cases... cases) {
  return std::visit(Overloaded<Cases...>{std::move(cases)...}, std::forward<Variant>(variant));
}

}  // namespace kirsch::core

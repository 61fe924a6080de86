#pragma once

#include <map>
#include <string>

#include "support/random.h"

namespace kirsch::core {

// Expands patterns at random. `{a;b;c}` is one of its alternatives, which may nest or be empty, and `$name`
// is a rule's pattern, drawn afresh each time. A name is letters and underscores.
class Grammar {
 public:
  using Rules = std::map<std::string, std::string, std::less<>>;
  Grammar(Random& random, Rules rules) : random_(random), rules_(std::move(rules)) {}

  std::string expand(std::string_view pattern);
  // Draws once, and makes the result a rule.
  void bind(const std::string& name, std::string_view pattern) { rules_[name] = expand(pattern); }

 private:
  Random& random_;
  Rules rules_;
};

}  // namespace kirsch::core

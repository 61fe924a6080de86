#include "ir/dots_in.h"

#include <set>

#include "base/interrupts.h"

namespace kirsch::core::ir {
namespace {

void note_dots(const Block& block, std::set<Dot>& dots) {
  for (const Statement& statement : block) {
    note_progress();
    if (const auto* node = std::get_if<Compute>(&statement.node)) {
      if (node->op == Op::Dot) dots.insert(static_cast<Dot>(node->immediate));
    } else if (const auto* loop = std::get_if<Loop>(&statement.node)) {
      note_dots(loop->body, dots);
    } else if (const auto* branch = std::get_if<If>(&statement.node)) {
      note_dots(branch->then, dots);
      note_dots(branch->otherwise, dots);
    }
  }
}

}  // namespace

std::vector<Dot> dots_in(const Module& module) {
  std::set<Dot> dots;
  for (const Function& function : module.functions) note_dots(function.body, dots);
  return {dots.begin(), dots.end()};
}

}  // namespace kirsch::core::ir

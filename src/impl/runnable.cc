#include "impl/runnable.h"

#include <algorithm>

#include "impl/build.h"
#include "impl/legality.h"

namespace kirsch::core {
namespace {

Impl without_oversized_nodes(const Impl& impl, const Target& target, ImplMap<Impl>& known) {
  if (!impl->has_oversized_node) return impl;
  if (const auto found = known.find(impl); found != known.end() && !impl->spec.is_compose())
    return found->second;
  if (is_oversized(*impl) && !impl->has_hole) {
    const bool is_window = std::holds_alternative<Leaf>(impl->node) && is_valid_leaf(impl->spec, target);
    return known[impl] = is_window ? impl : complete(impl->spec, target);
  }
  std::vector<Impl> children;
  for (const Impl& child : impl->children) children.push_back(without_oversized_nodes(child, target, known));
  return known[impl] = make_impl(impl->spec, impl->node, std::move(children));
}

}  // namespace

Impl runnable(const Schedule& schedule) {
  ImplMap<Impl> known;
  return without_oversized_nodes(schedule.root, *schedule.target, known);
}

}  // namespace kirsch::core

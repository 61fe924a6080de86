#include "steps/steps_of.h"

#include "impl/build.h"
#include "impl/legality.h"
#include "steps/resolve.h"

namespace kirsch::core {
namespace {

struct NamedImpl {
  Impl impl;
  Names names;
};
// Impls that one chain must make, in the order in which its steps meet them.
using Siblings = std::vector<NamedImpl>;

class ChainWriter {
 public:
  explicit ChainWriter(const Target& target) : target_(target) {}

  // False if no one chain makes them all. That never happens to a single Impl.
  bool write(Siblings siblings) {
    ImplSet seen;
    std::erase_if(siblings, [&](const NamedImpl& s) {
      const bool needs_no_step =
          std::holds_alternative<Leaf>(s.impl->node) && is_automatic_leaf(s.impl->spec, target_);
      return needs_no_step || !seen.insert(s.impl).second;
    });
    if (siblings.empty()) return true;
    const NamedImpl& lead = siblings[0];
    if (is_hole(lead)) return std::ranges::all_of(siblings, is_hole);

    const std::size_t position = steps_.size();
    steps_.push_back(step_for(action_of(lead.impl->node), lead.impl->spec, lead.names, target_));
    const auto* loop = std::get_if<Loop>(&lead.impl->node);
    const bool must_be_apart = loop != nullptr && loop->is_apart && lead.impl->has_hole;
    if (!must_be_apart && write_alike(siblings, Step(steps_.back()))) return true;
    if (loop == nullptr || siblings.size() > 1) return false;

    steps_.resize(position + 1);
    steps_.back().arguments.push_back({"apart", true});
    SpecSet bodies;
    for (int child = 0; child < body_count(*loop); ++child) {
      if (bodies.insert(lead.impl->children[child]->spec).second)
        KIRSCH_CHECK(write({child_of(lead, child)}));
    }
    return true;
  }

  std::vector<Step> steps() && { return std::move(steps_); }

 private:
  static bool is_hole(const NamedImpl& named) { return std::holds_alternative<Hole>(named.impl->node); }
  static NamedImpl child_of(const NamedImpl& parent, int child) {
    return {parent.impl->children[child], child_names(*parent.impl, parent.names, child)};
  }

  bool write_alike(const Siblings& siblings, const Step& step) {
    const ImplData& lead = *siblings[0].impl;
    const bool has_stages = std::holds_alternative<Pipeline>(lead.node);
    std::vector<Siblings> next(has_stages ? scheduled_child_count(lead) : 1);
    for (const NamedImpl& sibling : siblings) {
      const ImplData& impl = *sibling.impl;
      if (&impl != &lead) {
        // Rewrites may have left the remainders with other stages and operands.
        if (sibling.names.operands != siblings[0].names.operands ||
            impl.spec.is_compose() != lead.spec.is_compose() ||
            (lead.spec.is_compose() && impl.spec.operation->hash != lead.spec.operation->hash)) {
          return false;
        }
        const auto action = resolve(step, impl.spec, sibling.names, target_, Sizing::Clamped).action;
        if (!action) {
          next[0].push_back(sibling);
          continue;
        }
        if (is_hole(sibling) || *action != action_of(impl.node) ||
            (has_stages && scheduled_child_count(impl) != std::ssize(next)))
          return false;
      }
      for (int child = 0; child < scheduled_child_count(impl); ++child)
        next[has_stages ? child : 0].push_back(child_of(sibling, child));
    }
    return std::ranges::all_of(next, [&](Siblings& stage) { return write(std::move(stage)); });
  }

  const Target& target_;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<Step> steps_of(const Schedule& schedule) {
  ChainWriter writer(*schedule.target);
  KIRSCH_CHECK(writer.write({{schedule.root, schedule.call->names}}));
  return std::move(writer).steps();
}

}  // namespace kirsch::core

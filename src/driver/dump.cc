#include "driver/dump.h"

#include "code/code_cache.h"
#include "driver/emit_text.h"
#include "emit/back_end.h"
#include "graph/print.h"
#include "impl/expand.h"
#include "ir/passes.h"
#include "report/units.h"
#include "schedule/table.h"
#include "spec/fold.h"

namespace kirsch::core {
namespace {

class Dump {
 public:
  void add(std::string_view title, const std::string& body) {
    text_ +=
        fmt::format("{}== {}\n{}", text_.empty() ? "" : "\n", title, body == last_ ? "No change.\n" : body);
    last_ = body;
  }

  [[nodiscard]] PassLog log_for(std::string_view kind) {
    return [this, kind](const PassReport& pass) {
      add(fmt::format("{} after {} ({})", kind, pass.name, print_seconds(pass.seconds)), pass.text);
    };
  }

  // A rewrite's passes ran while its node was made, so they are run again.
  void add_rewrites(const Impl& impl, const Target& target) {
    if (!impl->spec.is_compose() || !seen_.insert(impl).second) return;
    const Action action = action_of(impl->node);
    if (const auto* rewrite = std::get_if<RewriteAction>(&action))
      rewrite_graph(unfold(impl->spec).placed.graph, *rewrite, target, log_for("Graph"));
    for (const Impl& child : impl->children) add_rewrites(child, target);
  }

  std::string text() && { return std::move(text_); }

 private:
  std::string text_;
  std::string last_;
  ImplSet seen_;
};

}  // namespace

std::string dump_passes(const Schedule& schedule) {
  Dump dump;
  dump.add("Graph", print(*schedule.graph));
  dump.add_rewrites(schedule.root, *schedule.target);
  dump.add("Impl", print_table(schedule, LineNumbers::Always));
  Lowered lowered = lower(schedule, Origins::Record, dump.log_for("IR"));
  static_cast<void>(ir::prepare(std::move(lowered.main), dump.log_for("IR")));
  const bool has_assembly = has_listing(running_isa(*schedule.target));
  dump.add(has_assembly ? "Assembly" : "C",
           emit_text(schedule, has_assembly ? Format::Asm : Format::C, "kernel"));
  return std::move(dump).text();
}

}  // namespace kirsch::core

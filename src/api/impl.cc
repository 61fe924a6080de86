// What can be asked of an Impl.

#include <kirsch/kernel.hpp>

#include "api/internals.h"
#include "base/interrupts.h"
#include "call/kernel_state.h"
#include "driver/emit_text.h"
#include "report/page.h"
#include "schedule/table.h"
#include "steps/steps_of.h"

namespace kirsch {

Program Impl::program() const { return core::Internals::program(draft_->recipe.source); }
bool Impl::is_complete() const { return !draft_->schedule.root->has_hole; }
std::int64_t Impl::cost() const { return core::summarize(draft_->schedule).cost; }
std::vector<std::int64_t> Impl::peak() const { return core::summarize(draft_->schedule).peak; }
std::string Impl::table() const { return core::print_table(draft_->schedule); }
std::string Impl::chain() const { return core::print_chain(core::steps_of(draft_->schedule)); }

std::string Impl::emit(Format format, std::string_view name) const {
  const core::PollScope polling(draft_->recipe.options.poll);
  const bool is_c = format == Format::C || format == Format::CHeader;
  return core::emit_text(is_c ? core::for_any_constants(*draft_) : draft_->schedule, format, name);
}

std::string Impl::explain() const {
  const core::PollScope polling(draft_->recipe.options.poll);
  const core::Source& source = *draft_->recipe.source;
  const std::string title = source.kir && source.file_name != "<source>"
                                ? source.file_name
                                : core::describe(draft_->schedule.root->spec, *draft_->schedule.target);
  return core::explain_page(
      draft_->schedule,
      {title, source.text, source.kir ? source.kir->statement_lines() : core::StatementLines{}});
}

Kernel Impl::compile(const Constants& constants) const {
  return core::Internals::kernel(std::make_shared<const core::KernelState>(*draft_, constants));
}

}  // namespace kirsch

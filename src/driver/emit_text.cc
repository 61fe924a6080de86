#include "driver/emit_text.h"

#include "code/code_cache.h"
#include "emit/back_end.h"
#include "ir/print.h"
#include "steps/lines.h"

namespace kirsch::core {
namespace {

// Each line of the Impl stands as a comment above the instructions that come from it.
std::string annotated_listing(const ir::Module& module, const Schedule& schedule) {
  const Isa isa = running_isa(*schedule.target);
  const std::vector<Line> lines = lines_of(schedule);
  std::string text;
  int origin = -1;
  for (const ListingLine& line : list_for(module, isa)) {
    if (line.origin >= 0 && line.origin != origin) text += fmt::format("; {}\n", lines.at(line.origin).text);
    if (line.origin >= 0) origin = line.origin;
    text += line.text + '\n';
  }
  return text;
}

}  // namespace

StandaloneKernel standalone_kernel(const Schedule& schedule, Lowered lowered, std::string_view name) {
  StandaloneKernel kernel{.name = std::string(name),
                          .isa = running_isa(*schedule.target),
                          .main = std::move(lowered.main),
                          .pack = std::move(lowered.pack),
                          .is_touched = lowered.is_touched,
                          .pack_parts = std::ssize(lowered.pack_parts),
                          .packed_bytes = lowered.packed_bytes,
                          .scratch_bytes = lowered.scratch_bytes,
                          .checks = schedule.graph->checks,
                          .symbols = schedule.graph->symbols,
                          .requirements = schedule.graph->requirements};
  for (const int tensor : lowered.tensors) kernel.tensors.push_back(schedule.graph->tensors[tensor]);
  for (const Line& line : lines_of(schedule)) kernel.impl_lines.push_back(line.text);
  return kernel;
}

std::string emit_text(const Schedule& schedule, Format format, std::string_view name) {
  Lowered lowered = lower(schedule, Origins::Record);
  if (format == Format::C)
    return write_standalone_c(standalone_kernel(schedule, std::move(lowered), name)).source;
  if (format == Format::CHeader)
    return write_standalone_c(standalone_kernel(schedule, std::move(lowered), name)).header;
  const auto print = [&](const ir::Module& module) {
    return format == Format::Asm ? annotated_listing(module, schedule) : ir::print(module);
  };
  if (lowered.pack.functions.empty()) return print(lowered.main);
  return fmt::format("{}\n; What follows runs once, and packs the constants.\n{}", print(lowered.main),
                     print(lowered.pack));
}

}  // namespace kirsch::core

#include "emit/standalone_kernel.h"

#include "impl/lines.h"
#include "lower/lower.h"

namespace kirsch::core {

StandaloneKernel standalone_kernel_of(const Schedule& schedule) {
  const Lowered lowered = lower(schedule, Origins::Record);
  StandaloneKernel kernel{.name = "example",
                          .isa = schedule.target->isa,
                          .main = lowered.main,
                          .pack = lowered.pack,
                          .is_touched = lowered.is_touched,
                          .work_amounts = lowered.work_amounts,
                          .packed_bytes = lowered.packed_bytes,
                          .scratch_bytes = lowered.scratch_bytes,
                          .checks = schedule.graph->checks};
  for (const int tensor : lowered.tensors) kernel.tensors.push_back(schedule.graph->tensors[tensor]);
  for (const Line& line : lines_of(schedule)) kernel.impl_lines.push_back(line.text);
  return kernel;
}

std::string callers_of(const StandaloneKernel& kernel) {
  const auto buffers_for = [&](Role role) {
    std::string list;
    for (std::size_t i = 0; i < kernel.tensors.size(); ++i) {
      if (kernel.tensors[i].role == role) list += fmt::format("KIRSCH_AT(buffers[{}]), ", i);
    }
    return list;
  };
  return fmt::format(
      "void pack_buffers(const uint64_t *buffers, void *packed) {{ (void)buffers; example_pack({}packed); "
      "}}\n"
      "int run_buffers(const uint64_t *buffers, const void *packed, void *scratch) {{\n"
      "  return example({}{}packed, scratch);\n}}\n",
      buffers_for(Role::Constant), buffers_for(Role::Input), buffers_for(Role::Output));
}

}  // namespace kirsch::core

#include "emit/standalone_kernel.h"

#include "driver/emit_text.h"

namespace kirsch::core {

StandaloneKernel standalone_kernel_of(const Schedule& schedule) {
  return standalone_kernel(schedule, lower(schedule, Origins::Record), "example");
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

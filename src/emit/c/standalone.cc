#include <algorithm>
#include <set>

#include "emit/c.h"
#include "emit/c/functions.h"
#include "emit/c/size_checks.h"
#include "emit/c/text.h"
#include "graph/complex_tensor.h"

namespace kirsch::core::c {
namespace {

constexpr i64 buffer_alignment = 64;

std::string requirement_of(const Prelude& prelude) {
  constexpr std::array requirements = {"any processor", "AArch64 with NEON",
                                       "x86-64 with AVX2, FMA, F16C and BMI2",
                                       "x86-64 with AVX-512 F, VL, DQ and BW"};
  std::string text = requirements.at(static_cast<std::size_t>(prelude.isa()));
  for (const std::string_view title : prelude.required_titles()) text += fmt::format(", and {}", title);
  return text;
}

// "f32[64, 32]", and the layout unless it is row-major.
std::string describe_tensor(const TensorInfo& tensor) {
  std::string sizes;
  std::string strides;
  for (std::size_t i = 0; i < tensor.shape.size(); ++i) {
    const Axis& axis = tensor.layout[i];
    sizes += fmt::format("{}{}", i == 0 ? "" : ", ", tensor.shape[i]);
    strides += fmt::format("{}{}", i == 0 ? "" : ", ", axis.stride);
    if (axis.block != 0)
      strides += fmt::format(" in blocks of {} that are {} apart", axis.block, axis.block_stride);
  }
  return fmt::format("{}[{}]{}{}{}", name_of(tensor.type), sizes,
                     tensor.layout == row_major(tensor.shape) ? "" : " with strides " + strides,
                     tensor.offset == 0 ? "" : fmt::format(", from element {}", tensor.offset),
                     is_complex(tensor.type) ? ", as pairs (real, imaginary)" : "");
}

class StandaloneWriter {
 public:
  explicit StandaloneWriter(const StandaloneKernel& kernel)
      : kernel_(kernel), packed_bytes_(kernel.packed_bytes) {
    std::set<std::string> taken;
    for (const Symbol& symbol : kernel.symbols) {
      std::string name = identifier("size_", symbol.name);
      while (!taken.insert(name).second) name += '_';
      sizes_.push_back(name);
    }
    for (std::size_t i = 0; i < kernel.tensors.size(); ++i) {
      const TensorInfo& tensor = kernel.tensors[i];
      std::string name = identifier(
          tensor.role == Role::Input ? "in_" : (tensor.role == Role::Output ? "out_" : "constant_"),
          tensor.name);
      while (!taken.insert(name).second) name += std::to_string(i);
      parameters_.push_back({&tensor, name});
      if (tensor.role == Role::Constant && kernel.is_touched[i]) reserve_copy(parameters_.back());
    }
  }

  [[nodiscard]] std::string declarations() const {
    std::string failures;
    int count = 0;
    const auto add = [&](std::string_view cause) {
      failures += comment(fmt::format("Returns {} if: {}", ++count, cause)) + "\n";
    };
    std::ranges::for_each(kernel_.checks, add);
    if (!sizes_.empty()) add(size_range_failure);
    for (const Requirement& requirement : kernel_.requirements) add(requirement.failure);
    return fmt::format(R"(#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* Every buffer starts at a multiple of 64 bytes, and outputs overlap nothing. */
size_t {0}_packed_bytes(void);
{4}{5};

/* Call it once. The constants are not needed afterwards. */
{1};

/* Returns 0 on success. Calls that run at the same time share `packed`, and each has its own `scratch`. */
{2}{3};

#ifdef __cplusplus
}}
#endif
)",
                       kernel_.name, pack_signature(), failures, main_signature(),
                       sizes_.empty() ? "" : "/* It is SIZE_MAX for sizes that the kernel refuses. */\n",
                       scratch_signature());
  }

  [[nodiscard]] std::string definitions(Prelude& prelude) const {
    const std::string& name = kernel_.name;
    std::string text =
        write_functions(kernel_.pack, {name + "_pack_f", Threads::OpenMp, kernel_.impl_lines}, prelude);
    text += write_functions(kernel_.main, {name + "_f", Threads::OpenMp, kernel_.impl_lines}, prelude);
    if (prelude.defines(name) || name.starts_with("KIRSCH_")) {
      refuse("'{}' cannot name this C function, since its own code uses that name; try 'my_{}'", name, name);
    }
    std::string scratch = fmt::format("{} {{ return {}; }}\n", scratch_signature(), kernel_.scratch_bytes);
    std::string check;
    if (!sizes_.empty()) {
      const std::string call = fmt::format("{}_check_sizes({}, &bytes)", name, size_list(""));
      scratch = fmt::format(
          "\nstatic int {}_check_sizes({}, size_t *bytes) {{\n{}}}\n\n{} {{\n  size_t bytes = 0;\n  return "
          "{} == 0 ? bytes : SIZE_MAX;\n}}\n",
          name, size_list("int64_t "),
          size_checks(sizes_, kernel_.requirements, kernel_.scratch_bytes, kernel_.checks.size() + 1),
          scratch_signature(), call);
      check = fmt::format(
          "  size_t bytes = 0;\n  const int failure = {};\n  if (failure != 0) return failure;\n", call);
    }
    return fmt::format(
        "{0}{1}\nsize_t {2}_packed_bytes(void) {{ return {3}; }}\n{4}\n{5} {{\n{6}}}\n\n{7} {{\n{10}  return "
        "{2}_f{8}({9});\n}}\n",
        prelude.text(), text, name, packed_bytes_, scratch, pack_signature(), pack_body(), main_signature(),
        kernel_.main.functions.size() - 1, main_arguments(), check);
  }

 private:
  // A constant that the kernel reads as it is declared is copied to `packed`, after what is really packed.
  struct Copy {
    i64 begin_bytes;  // From the first element.
    i64 bytes;
    i64 first_element_at;  // In `packed`.
  };
  struct Parameter {
    const TensorInfo* tensor;
    std::string name;
    std::optional<Copy> copy = std::nullopt;

    [[nodiscard]] i64 offset_bytes() const {
      return checked_multiply(tensor->offset, bytes_of(tensor->type));
    }
    [[nodiscard]] std::string first_element() const {
      return fmt::format("(uintptr_t){}{}", name, added(offset_bytes()));
    }
  };

  void reserve_copy(Parameter& parameter) {
    const TensorInfo& tensor = *parameter.tensor;
    const auto [begin, end] = offset_range(fixed_sizes(tensor.shape), tensor.layout);
    const i64 begin_bytes = checked_multiply(begin, bytes_of(tensor.type));
    const i64 bytes = checked_multiply(end - begin, bytes_of(tensor.type));
    const i64 first_element_at = round_up(checked_add(packed_bytes_, -begin_bytes), buffer_alignment);
    parameter.copy = {begin_bytes, bytes, first_element_at};
    packed_bytes_ = checked_add(first_element_at + begin_bytes, bytes);
  }

  [[nodiscard]] std::string parameters_for(Role role) const {
    std::string text;
    for (const auto& [tensor, name, copy] : parameters_) {
      if (tensor->role != role) continue;
      text += fmt::format("\n    {}{} *{}, {}", role == Role::Output ? "" : "const ",
                          memory_type(tensor->type), name, comment(describe_tensor(as_declared(*tensor))));
    }
    return text;
  }

  [[nodiscard]] std::string pack_signature() const {
    return fmt::format("void {}_pack({}\n    void *packed)", kernel_.name, parameters_for(Role::Constant));
  }

  [[nodiscard]] std::string main_signature() const {
    return fmt::format("int {}({}{}{}\n    const void *packed, void *scratch)", kernel_.name,
                       sizes_.empty() ? "" : "\n    " + size_list("int64_t ") + ",",
                       parameters_for(Role::Input), parameters_for(Role::Output));
  }

  [[nodiscard]] std::string scratch_signature() const {
    return fmt::format("size_t {}_scratch_bytes({})", kernel_.name,
                       sizes_.empty() ? "void" : size_list("int64_t "));
  }

  [[nodiscard]] std::string size_list(std::string_view prefix) const {
    std::string text;
    for (const std::string& size : sizes_)
      text += fmt::format("{}{}{}", text.empty() ? "" : ", ", prefix, size);
    return text;
  }

  [[nodiscard]] std::string pack_body() const {
    const bool packs = !kernel_.pack.functions.empty();
    std::string body = packed_bytes_ > 0 ? "" : "  (void)packed;\n";
    std::string arguments;
    for (const Parameter& parameter : parameters_) {
      const bool is_constant = parameter.tensor->role == Role::Constant;
      arguments += (is_constant ? parameter.first_element() : "0") + ", ";
      if (const std::optional<Copy>& copy = parameter.copy; copy && copy->bytes > 0) {
        body += fmt::format("  memcpy((char *)packed{}, (const char *){}{}, {});\n",
                            added(copy->first_element_at + copy->begin_bytes), parameter.name,
                            added(parameter.offset_bytes() + copy->begin_bytes), copy->bytes);
      } else if (is_constant && !packs) {
        body += fmt::format("  (void){};\n", parameter.name);
      }
    }
    if (!packs) return body;
    return body +
           fmt::format(
               "  for (uint64_t part = 0; part < {}; ++part) {}_pack_f{}({}(uintptr_t)packed, part);\n",
               kernel_.pack_parts, kernel_.name, kernel_.pack.functions.size() - 1, arguments);
  }

  [[nodiscard]] std::string main_arguments() const {
    std::string text;
    for (const Parameter& parameter : parameters_) {
      if (parameter.tensor->role != Role::Constant) {
        text += parameter.first_element() + ", ";
      } else {
        text += parameter.copy ? fmt::format("(uintptr_t)packed{}, ", added(parameter.copy->first_element_at))
                               : "0, ";
      }
    }
    return text + "(uintptr_t)packed, (uintptr_t)scratch" +
           (sizes_.empty() ? "" : ", " + size_list("(uint64_t)"));
  }

  const StandaloneKernel& kernel_;
  std::vector<std::string> sizes_;
  std::vector<Parameter> parameters_;
  i64 packed_bytes_;
};

}  // namespace
}  // namespace kirsch::core::c

namespace kirsch::core {

CFiles write_standalone_c(const StandaloneKernel& kernel) {
  KIRSCH_CHECK(!kernel.main.functions.empty() && kernel.is_touched.size() == kernel.tensors.size());
  c::check_function_name(kernel.name);
  const auto is_unsafe = [](char c) {
    return static_cast<unsigned char>(c) < ' ' || c == '"' || c == '\\' || c == '?';
  };
  if (std::ranges::any_of(kernel.header_name, is_unsafe)) {
    refuse(
        "C cannot include a file named '{}': it has a quote, a backslash, a question mark or a control "
        "character",
        kernel.header_name);
  }
  const c::StandaloneWriter writer(kernel);
  c::Prelude prelude(kernel.isa);
  const std::string definitions = writer.definitions(prelude);
  const std::string title = fmt::format("/* The kernel {}, written by Kirsch for {}. */\n", kernel.name,
                                        c::requirement_of(prelude));
  const std::string declarations = writer.declarations();
  return {fmt::format("{0}#ifndef KIRSCH_KERNEL_{1}_H\n#define KIRSCH_KERNEL_{1}_H\n\n{2}\n#endif\n", title,
                      kernel.name, declarations),
          fmt::format("{}{}\n{}", title,
                      kernel.header_name.empty() ? declarations
                                                 : fmt::format("#include \"{}\"\n", kernel.header_name),
                      definitions)};
}

}  // namespace kirsch::core

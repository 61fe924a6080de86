#include "support/sweep_program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "support/sweep_forms.h"

namespace kirsch::core {
namespace {

class SweepWriter {
 public:
  SweepWriter(u64 seed, double dynamic_chance)
      : random_(seed), grammar_(random_, sweep_rules()), dynamic_chance_(dynamic_chance) {}

  SweepProgram write() && {
    const SweepForm form = random_.pick(sweep_forms());
    grammar_.bind("type", form.types);
    const bool is_integer = grammar_.expand("$type").find_first_of("iu") == 0;
    grammar_.bind("weight", is_integer ? "{1;2;3}" : "{0.5;0.25;-0.5}");
    grammar_.bind("damped", is_integer ? "" : "* 0.0625");
    grammar_.bind("way", "{-;-;+}");
    grammar_.bind("turn", "{-;-;+}");
    grammar_.bind("at", std::string_view(form.pattern).find("$near_") == std::string::npos &&
                                std::string_view(form.pattern).find("step") == std::string::npos
                            ? "a["
                            : "u[t - 1,");
    statements_ = grammar_.expand(form.pattern);
    const i64 least = take_least_size();
    declare_size("M", {2, 3, 5, 8, 13, 17, 33}, least);
    declare_size("N", {2, 3, 7, 16, 17, 31, 40, 67, 130}, least);
    declare_size("K", {2, 3, 5, 9, 16}, least);
    declare_size("S", {2, 3, 4, 7, 12}, least);
    declare_size("B", {2, 3, 8, 17, 64, 256}, least);
    for (const SweepOperand& operand : sweep_operands()) {
      if (is_read(operand.name)) declare_operand(operand);
    }
    const bool has_factors = statements_.find_first_of("*/") != std::string::npos;
    return {declarations_ + statements_,
            form.has_masks && !is_integer && (has_factors || statements_.find("exp(") != std::string::npos)};
  }

 private:
  i64 take_least_size() {
    i64 least = 0;
    for (std::size_t mark = 0; (mark = statements_.find('@')) != std::string::npos;
         statements_.erase(mark, 2))
      least = std::max<i64>(least, statements_[mark + 1] - '0');
    return least;
  }

  void declare_size(char const* name, std::initializer_list<i64> values, i64 least) {
    const bool is_dynamic = random_.chance(dynamic_chance_);
    const i64 value = !is_dynamic && random_.chance(0.08) ? random_.pick({0, 1, 1}) : random_.pick(values);
    declarations_ +=
        fmt::format("{} {} = {}\n", is_dynamic ? "dynamic" : "size", name, std::max(value, least));
    if (is_dynamic) dynamic_sizes_ += name;
  }

  [[nodiscard]] bool is_read(const std::string& name) const {
    for (std::size_t at = 0; (at = statements_.find(name + "[", at + 1)) != std::string::npos;) {
      if (std::isalpha(statements_[at - 1]) == 0) return true;
    }
    return false;
  }

  void declare_operand(const SweepOperand& operand) {
    const std::string shape = fmt::format("{}", fmt::join(operand.shape, ", "));
    const bool is_fixed = shape.find_first_of(dynamic_sizes_) == std::string::npos;
    const char* role = is_fixed && random_.chance(0.2) ? "const" : "input";
    std::string layout = operand.shape.size() == 1 ? "{;;;;; strides(2)}"
                                                   : "{;;;;; col_major; strides(400, 2); strides(1, 403)}";
    if (operand.shape.size() == 1 && is_fixed && random_.chance(0.1)) layout = " strides(-1) offset(400)";
    if (operand.may_be_blocked && is_fixed && random_.chance(0.3)) layout = " blocked({0;1}, {3;4;8})";
    declarations_ +=
        grammar_.expand(fmt::format("{} {}: {}[{}]{}\n", role, operand.name, operand.type, shape, layout));
  }

  Random random_;
  Grammar grammar_;
  double dynamic_chance_;
  std::string dynamic_sizes_;  // A letter for each.
  std::string declarations_;
  std::string statements_;
};

}  // namespace

SweepProgram random_sweep_program(u64 seed, double dynamic_chance) {
  return SweepWriter(seed, dynamic_chance).write();
}

}  // namespace kirsch::core

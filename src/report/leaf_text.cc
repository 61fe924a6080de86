#include "report/leaf_text.h"

#include "graph/dot.h"
#include "impl/describe.h"
#include "report/name_lists.h"

namespace kirsch::core {
namespace {

// With the result's name, such a formula fits one line of a table of 80 columns.
constexpr std::size_t most_formula_columns = 36;

struct Infix {
  std::string_view sign;
  int binding = 0;  // Higher is tighter.
};

std::optional<Infix> infix_of(Op op) {
  static constexpr auto signs = std::to_array<std::pair<Op, Infix>>({{Op::Less, {"<", 1}},
                                                                     {Op::LessEqual, {"<=", 1}},
                                                                     {Op::Equal, {"==", 1}},
                                                                     {Op::NotEqual, {"!=", 1}},
                                                                     {Op::Add, {"+", 2}},
                                                                     {Op::Subtract, {"-", 2}},
                                                                     {Op::Multiply, {"*", 3}},
                                                                     {Op::Divide, {"/", 3}}});
  const auto* found = std::ranges::find(signs, op, &std::pair<Op, Infix>::first);
  return found == signs.end() ? std::nullopt : std::optional(found->second);
}

// Conversions and checks are left out. It stops once the text is too long, so shared nodes cost nothing.
class FormulaWriter {
 public:
  FormulaWriter(const Formula& formula, const std::vector<std::string>& tensors)
      : nodes_(formula.nodes), tensors_(tensors) {}

  [[nodiscard]] std::optional<std::string> text_of(NodeId root) && {
    write(root, 0, 0);
    return is_too_long(0) ? std::nullopt : std::optional(std::move(text_));
  }

 private:
  bool is_too_long(std::size_t depth) {
    return is_given_up_ |= std::max(text_.size(), depth) > most_formula_columns;
  }

  void write(NodeId id, int least_binding, std::size_t depth) {
    if (is_too_long(depth)) return;
    const FormulaNode& node = nodes_[id];
    const auto write_argument = [&](int number, int binding) {
      write(node.arguments[number], binding, depth + 1);
    };
    if (node.op == Op::Convert || node.op == Op::Require) return write_argument(0, least_binding);
    if (node.op == Op::Constant) {
      text_ += print_scalar(node.immediate, node.type);
    } else if (node.op == Op::Read) {
      text_ += tensors_[node.immediate] + (node.arguments[0] == no_node ? "" : "[...]");
    } else if (const std::optional<Infix> infix = infix_of(node.op)) {
      const bool is_enclosed = infix->binding < least_binding;
      text_ += is_enclosed ? "(" : "";
      write_argument(0, infix->binding);
      text_ += fmt::format(" {} ", infix->sign);
      write_argument(1, infix->binding + 1);
      text_ += is_enclosed ? ")" : "";
    } else {
      text_ += node.op == Op::Dot      ? info_of(static_cast<Dot>(node.immediate)).name
               : node.op == Op::Select ? "where"
                                       : name_of(node.op);
      for (int number = 0; number < std::ssize(node.arguments) && node.arguments[number] != no_node;
           ++number) {
        text_ += number == 0 ? "(" : ", ";
        write_argument(number, 0);
      }
      text_ += node.arguments[0] == no_node ? "" : ")";
    }
  }

  const std::vector<FormulaNode>& nodes_;
  const std::vector<std::string>& tensors_;
  std::string text_;
  bool is_given_up_ = false;
};

std::string assignment_of(const Formula& formula) {
  if (!formula.reduction) return "=";
  const Op combine = formula.level(formula.level_count() - 1).combine;
  if (const std::optional<Infix> infix = infix_of(combine)) return fmt::format("{}=", infix->sign);
  return fmt::format("{}=", name_of(combine).substr(0, 3));
}

}  // namespace

std::string leaf_text(const Spec& spec, const std::vector<std::string>& tensors) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Operand& operand = spec.operand(number);
    if (operand.is_output()) outputs.push_back(tensors[number]);
    if (operand.is_in_term && !operand.is_guard) inputs.push_back(tensors[number]);
  }
  if (spec.is_compose() || volume_of(spec) == 0) return "nothing to compute";
  const Formula& formula = spec.operation->formula;
  std::optional<std::string> value;
  if (formula.reduction || formula.results.size() == 1) {
    value =
        FormulaWriter(formula, tensors)
            .text_of(formula.reduction ? formula.level(formula.level_count() - 1).term : formula.results[0]);
  }
  const bool has_dot = std::ranges::count(formula.nodes, Op::Dot, &FormulaNode::op) != 0;
  return fmt::format(
      "{} {} {}", list_counted(outputs), assignment_of(formula),
      value ? *value : fmt::format("{}({})", has_dot ? operation_name(spec) : "f", list_counted(inputs)));
}

}  // namespace kirsch::core

#include <unordered_map>

#include "front/expression_parser.h"

namespace kirsch::core {
namespace {

std::optional<Reducer> array_reducer_named(std::string_view name) {
  const std::optional<Reducer> reducer = reducer_named(name);
  return reducer == Reducer::Argmax || reducer == Reducer::Argmin ? std::nullopt : reducer;
}

class ArrayExpressionParser final : ExpressionParser {
 public:
  ArrayExpressionParser(SyntaxTree& tree, std::span<const std::string> defined)
      : ExpressionParser(tree, Dialect::NumPy), defined_(defined) {}

  void parse() {
    tree().expression = parse_expression();
    if (peek().kind != TokenKind::EndOfText) refuse_expecting("an operator");
    if (tree().variables.size() >= max_operands) {
      source().refuse_at(0, "the expression has {} variables, and a kernel may have {} operands",
                         tree().variables.size(), max_operands);
    }
    const std::optional<AxisReduction>& reduction = tree().reduction;
    if (reduction && reduced_steps_ != tree().expression.code.size()) refuse_inner(reduction->at);
  }

 private:
  void parse_named(const Token& name, Expression& out) override {
    if (peek().text == "(") {
      if (const std::optional<Reducer> reducer = array_reducer_named(name.text)) {
        parse_reduction({*reducer, name.at, std::nullopt}, out);
      } else {
        append_call(name, out);
      }
    } else if (is_variable(name.text) || !append_named_constant(name, out)) {
      const auto [entry, is_new] = variables_.try_emplace(name.text, static_cast<int>(variables_.size()));
      if (is_new) tree().variables.push_back(name.text);
      out.code.push_back({SyntaxOp::Variable, name.at, entry->second});
    }
  }

  // `inf`, `nan` and `pi` are constants only where the caller has no such variable.
  bool is_variable(std::string_view name) {
    if (name != "inf" && name != "nan" && name != "pi") return false;
    if (std::ranges::find(defined_, name) != defined_.end()) return true;
    tree().named_constants.emplace(name);
    return false;
  }

  void parse_reduction(AxisReduction reduction, Expression& out) {
    if (tree().reduction || !out.code.empty()) refuse_inner(reduction.at);
    tree().reduction = reduction;
    expect("(");
    append_expression(out);
    reduced_steps_ = out.code.size();
    if (accept(",") && peek().text != ")") {
      if (accept("axis")) expect("=");
      if (!accept("None")) reduction.axis = parse_axis(reduction.reducer);
      accept(",");
    }
    expect(")");
    tree().reduction = reduction;
  }

  Number parse_axis(Reducer reducer) {
    const Offset at = peek().at;
    const Number sign = accept("-") ? -1 : 1;
    if (peek().kind == TokenKind::Number) {
      const Literal literal = read_number(source(), take(), Dialect::NumPy);
      if (literal.type == DType::I64) return sign * literal.value;
    }
    const bool is_extreme = reducer == Reducer::Max || reducer == Reducer::Min;
    source().refuse_at(
        at, "the axis must be an integer or None{}",
        is_extreme ? fmt::format("; for two arrays, write {}imum(a, b)", name_of(reducer)) : "");
  }

  [[noreturn]] void refuse_inner(Offset at) const {
    source().refuse_at(at, "a reduction must be the outermost operation; evaluate it first, or write .kir");
  }

  std::span<const std::string> defined_;
  std::unordered_map<std::string_view, int> variables_;
  std::size_t reduced_steps_ = 0;
};

}  // namespace

void parse_array_expression(SyntaxTree& tree, std::span<const std::string> defined) {
  ArrayExpressionParser(tree, defined).parse();
}

}  // namespace kirsch::core

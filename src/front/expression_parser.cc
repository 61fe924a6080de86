#include "front/expression_parser.h"

#include <cmath>
#include <numbers>

#include "front/foreign_names.h"

namespace kirsch::core {
namespace {

std::string describe_token(const Token& token) {
  if (token.kind == TokenKind::EndOfLine) return "the end of the line";
  if (token.kind == TokenKind::EndOfText) return "the end of the text";
  return fmt::format("'{}'", token.text);
}

// What to write in place of a Python keyword that has no meaning for arrays.
std::string_view fix_for_keyword(std::string_view word) {
  if (word == "and") return "; write (a) & (b)";
  if (word == "or") return "; write (a) | (b)";
  if (word == "not") return "; write ~(a)";
  if (word == "if") return "; write where(condition, a, b)";
  return "";
}

}  // namespace

ExpressionParser::ExpressionParser(SyntaxTree& tree, Dialect dialect)
    : tree_(tree), dialect_(dialect), tokens_(tokenize(tree.source, dialect)) {}

const Token& ExpressionParser::peek(std::size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::take() {
  const Token& token = peek();
  ++next_;
  return token;
}

bool ExpressionParser::accept(std::string_view text) {
  if (peek().text != text) return false;
  take();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) refuse_expecting(fmt::format("'{}'", text));
}

const Token& ExpressionParser::expect_name(std::string_view what) {
  if (peek().kind != TokenKind::Name) refuse_expecting(what);
  return take();
}

void ExpressionParser::refuse_expecting(std::string_view what) const {
  source().refuse_at(peek().at, "expected {}, but found {}{}", what, describe_token(peek()),
                     fix_for_keyword(peek().text));
}

const Function* ExpressionParser::peek_operator(int arity) const {
  return peek().kind == TokenKind::Symbol ? find_operator(peek().text, arity) : nullptr;
}

Expression ExpressionParser::parse_expression() {
  Expression expression{peek().at, {}};
  append_expression(expression);
  return expression;
}

// Operators wait on a stack until one that binds less tightly arrives, so only brackets recurse.
void ExpressionParser::append_expression(Expression& out, Extent extent) {
  SmallVector<PendingOperator, 8> pending;
  const auto flush = [&](int least_precedence, SyntaxOp step) {
    for (; !pending.empty() && pending.back().precedence >= least_precedence; pending.pop_back()) {
      out.code.push_back({step, pending.back().at, 0, pending.back().function});
    }
  };
  while (true) {
    while (const Function* unary = peek_operator(1)) pending.push_back({unary, take().at, unary->precedence});
    append_operand(out);
    const Function* binary = peek_operator(2);
    if (binary == nullptr ||
        (extent == Extent::UpToComparison && binary->precedence == comparison_precedence))
      break;
    const Offset at = take().at;
    const int precedence = binary->precedence;
    const bool is_left_associative = precedence != power_precedence && precedence != comparison_precedence;
    flush(is_left_associative ? precedence : precedence + 1, SyntaxOp::Call);
    if (precedence == comparison_precedence && !pending.empty() && pending.back().precedence == precedence) {
      flush(precedence, SyntaxOp::ChainComparison);
      pending.push_back({find_operator("&", 2), at, 0});
    }
    pending.push_back({binary, at, precedence});
  }
  flush(0, SyntaxOp::Call);
}

void ExpressionParser::append_operand(Expression& out) {
  if (peek().kind == TokenKind::Number) {
    const Token& number = take();
    append_literal(read_number(source(), number, dialect_), number.at, out);
  } else if (peek().kind == TokenKind::Name && peek().text != "not") {
    parse_named(take(), out);
  } else if (accept("(")) {
    append_expression(out);
    expect(")");
  } else {
    refuse_expecting("a value");
  }
  while (dialect_ == Dialect::NumPy && accept(".")) {
    if (peek().text != "real" && peek().text != "imag")
      refuse_expecting("'real' or 'imag', the only attributes");
    const Token& part = take();
    out.code.push_back({SyntaxOp::Call, part.at, 0, find_function(part.text, dialect_)});
  }
}

void ExpressionParser::append_literal(Literal literal, Offset at, Expression& out) {
  out.code.push_back({SyntaxOp::Literal, at, static_cast<int>(tree_.literals.size())});
  tree_.literals.push_back(literal);
}

bool ExpressionParser::append_named_constant(const Token& name, Expression& out) {
  if (name.text == "inf" || name.text == "nan") {
    append_literal({name.text == "inf" ? HUGE_VAL : std::nan(""), DType::F64}, name.at, out);
  } else if (name.text == "pi") {
    append_literal({std::numbers::pi, DType::F64}, name.at, out);
  } else if (name.text == "True" || name.text == "False") {
    append_literal({name.text == "True" ? Number{1} : Number{0}, DType::Bool}, name.at, out);
  } else {
    return false;
  }
  return true;
}

void ExpressionParser::append_call(const Token& name, Expression& out) {
  const Function* function = find_function(name.text, dialect_);
  const std::optional<DType> type = dialect_ == Dialect::Kir ? dtype_named(name.text) : std::nullopt;
  if (function == nullptr && !type) {
    source().refuse_at(name.at, "there is no function '{}'{}", name.text,
                       fix_for_function(name.text, dialect_));
  }
  expect("(");
  const bool has_branches =
      dialect_ == Dialect::Kir && function != nullptr && function->rule == Typing::Where;
  std::size_t started = 0;
  const std::size_t given = parse_list(")", [&] {
    if (has_branches && started > 0)
      out.code.push_back({started == 1 ? SyntaxOp::BeginThen : SyntaxOp::BeginElse, name.at});
    ++started;
    append_expression(out);
  });
  if (has_branches) out.code.push_back({SyntaxOp::EndBranches, name.at});
  const std::size_t arity = type ? 1 : function->arity;
  if (given != arity) {
    source().refuse_at(name.at, "'{}' takes {}, not {}", name.text, counted(arity, "argument"), given);
  }
  out.code.push_back(type ? Instruction{SyntaxOp::Convert, name.at, static_cast<int>(*type)}
                          : Instruction{SyntaxOp::Call, name.at, 0, function});
}

}  // namespace kirsch::core

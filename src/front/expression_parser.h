#pragma once

#include "front/lexer.h"
#include "front/syntax.h"

namespace kirsch::core {

// Parses Python's operators, literals and calls. A language derives from it to say what names mean.
class ExpressionParser {
 public:
  virtual ~ExpressionParser() = default;

 protected:
  ExpressionParser(SyntaxTree& tree, Dialect dialect);

  // Appends the code of the operand that starts with `name`, which has been taken.
  virtual void parse_named(const Token& name, Expression& out) = 0;

  Expression parse_expression();
  enum class Extent : std::uint8_t { Whole, UpToComparison };
  void append_expression(Expression& out, Extent extent = Extent::Whole);
  // For a `name` that is followed by "(".
  void append_call(const Token& name, Expression& out);
  // Appends `inf`, `nan`, `pi`, `True` or `False`, if `name` is one.
  bool append_named_constant(const Token& name, Expression& out);

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const;
  // The token after the bracket that closes the next one.
  [[nodiscard]] const Token& peek_past_brackets() const { return tokens_[peek().closer + 1]; }
  const Token& take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  const Token& expect_name(std::string_view what);
  // "expected WHAT, but found ...", at the next token.
  [[noreturn]] void refuse_expecting(std::string_view what) const;

  // Calls `item` for each of a list with commas, then takes `closer`. Returns how many there were.
  template <class Item>
  std::size_t parse_list(std::string_view closer, Item item) {
    for (std::size_t count = 0;; ++count) {
      if (accept(closer)) return count;
      item();
      if (!accept(",") && peek().text != closer) refuse_expecting(fmt::format("',' or '{}'", closer));
    }
  }

  [[nodiscard]] SyntaxTree& tree() const { return tree_; }
  [[nodiscard]] const SourceText& source() const { return tree_.source; }

 private:
  struct PendingOperator {
    const Function* function;
    Offset at;
    int precedence;
  };

  [[nodiscard]] const Function* peek_operator(int arity) const;
  void append_operand(Expression& out);
  void append_literal(Literal literal, Offset at, Expression& out);

  SyntaxTree& tree_;
  Dialect dialect_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
};

}  // namespace kirsch::core

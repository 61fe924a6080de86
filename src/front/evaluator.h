#pragma once

#include "front/syntax.h"
#include "front/value.h"

namespace kirsch::core {

// Runs an Expression's code. It does the steps that need no names, and a language derives from it for the
// rest. Any refusal on the way gets the place of the step that caused it.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  Value evaluate(const Expression& expression);

 protected:
  Evaluator(const SyntaxTree& tree, Dialect dialect) : tree_(tree), values_(statement_, dialect) {}

  // Derived classes take their own steps, and pass the others on.
  virtual void run(const Instruction& instruction);

  [[nodiscard]] const SyntaxTree& tree() const { return tree_; }
  Definition& statement() { return statement_; }
  ValueBuilder& values() { return values_; }
  void push(Value value) { stack_.push_back(std::move(value)); }
  std::span<Value> top(std::size_t count) { return std::span(stack_).last(count); }
  void pop(std::size_t count) { stack_.resize(stack_.size() - count); }

 private:
  const SyntaxTree& tree_;
  Definition statement_;
  ValueBuilder values_;
  std::vector<Value> stack_;
};

// Runs `work`, giving any refusal in it the place that `at` then holds.
template <class Work>
auto locating_errors(const SourceText& source, const Offset& at, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    source.refuse_with(at, error.what());
  }
}

// The value of an expression of literals and sizes. Refuses one that is no integer.
Size evaluate_size(const SyntaxTree& tree, const Expression& expression, std::span<const Size> sizes);
// The same for a dimension or a bound, which is never negative: where it varies, the caller requires that.
Size evaluate_extent(const SyntaxTree& tree, const Expression& expression, std::span<const Size> sizes);

}  // namespace kirsch::core

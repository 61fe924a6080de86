#include "front/evaluator.h"

#include "front/operations.h"

namespace kirsch::core {
namespace {

class SizeEvaluator final : public Evaluator {
 public:
  SizeEvaluator(const SyntaxTree& tree, std::span<const Size> sizes)
      : Evaluator(tree, Dialect::Kir), sizes_(sizes) {}

 private:
  void run(const Instruction& instruction) override {
    if (instruction.step == SyntaxOp::Size) {
      push(Value::of_size(sizes_[instruction.id]));
      return;
    }
    Evaluator::run(instruction);
    // Only weak constants fold, and a conversion gives a strong one.
    Value& result = top(1)[0];
    if (instruction.step == SyntaxOp::Convert && !is_complex(result.type)) {
      result.is_weak = true;
      if (result.type != DType::Bool) result.type = is_float(result.type) ? DType::F64 : DType::I64;
    }
  }

  std::span<const Size> sizes_;
};

}  // namespace

Value Evaluator::evaluate(const Expression& expression) {
  Offset at = expression.at;
  locating_errors(tree_.source, at, [&] {
    for (const Instruction& instruction : expression.code) {
      at = instruction.at;
      run(instruction);
    }
  });
  KIRSCH_CHECK(stack_.size() == 1);
  Value result = std::move(stack_.back());
  stack_.clear();
  return result;
}

void Evaluator::run(const Instruction& instruction) {
  if (instruction.step == SyntaxOp::Literal) {
    push(Value::of(tree_.literals[instruction.id]));
  } else if (instruction.step == SyntaxOp::Convert) {
    stack_.back() = values_.convert(stack_.back(), static_cast<DType>(instruction.id));
  } else if (instruction.step < SyntaxOp::BeginThen) {
    KIRSCH_CHECK(instruction.step == SyntaxOp::Call || instruction.step == SyntaxOp::ChainComparison);
    const std::span<Value> arguments = top(instruction.function->arity);
    arguments[0] = call(values_, *instruction.function, arguments);
    if (instruction.step == SyntaxOp::Call) pop(arguments.size() - 1);
  }
}

Size evaluate_size(const SyntaxTree& tree, const Expression& expression, std::span<const Size> sizes) {
  if (expression.code.size() == 1 && expression.code[0].step == SyntaxOp::Size)
    return sizes[expression.code[0].id];
  const Value value = SizeEvaluator(tree, sizes).evaluate(expression);
  if (const std::optional<Access> access = value.affine()) return access->offset;
  if (is_complex(value.type))
    tree.source.refuse_at(expression.at, "a size must be an integer, and this is a complex number");
  if (value.number() == nullptr) {
    tree.source.refuse_at(expression.at,
                          "a dynamic size can go only into + - *, minimum, maximum, // and % by a positive "
                          "constant, and ** by one up to 8");
  }
  if (is_integer(value.type)) tree.source.refuse_at(expression.at, "this size overflows 64 bits");
  tree.source.refuse_at(expression.at, "a size must be an integer, and this is {}",
                        is_float(value.type) ? "a float; divide with //" : "a bool");
}

Size evaluate_extent(const SyntaxTree& tree, const Expression& expression, std::span<const Size> sizes) {
  const Size extent = evaluate_size(tree, expression, sizes);
  if (extent.most() < 0)
    tree.source.refuse_at(expression.at, "an extent cannot be negative, and this is {}", extent);
  return extent;
}

}  // namespace kirsch::core

#include "front/sizes.h"

#include "front/evaluator.h"
#include "front/graph_builder.h"

namespace kirsch::core {
namespace {

// Says that an expression of sizes has a value.
struct SizeEquation {
  const Expression* expression;
  i64 value;
};

const Instruction* as_lone_size(const Expression& expression) {
  const auto& code = expression.code;
  return code.size() == 1 && code[0].step == SyntaxOp::Size ? code.data() : nullptr;
}

std::vector<Size> sizes_with(const SyntaxTree& tree, const SizeValues& given) {
  std::vector<Size> sizes;
  std::size_t overridden = 0;
  for (const SizeSyntax& size : tree.sizes) {
    const auto entry = given.find(size.name);
    overridden += entry == given.end() ? 0 : 1;
    sizes.push_back(entry == given.end() ? evaluate_size(tree, size.value, sizes) : entry->second);
  }
  if (overridden == given.size()) return sizes;

  std::string names;
  for (const SizeSyntax& size : tree.sizes)
    names += fmt::format("{}{}", names.empty() ? "" : ", ", size.name);
  const auto unknown = std::ranges::find_if(given, [&](const auto& entry) {
    return std::ranges::find(tree.sizes, entry.first, &SizeSyntax::name) == tree.sizes.end();
  });
  refuse("the program has no size '{}'; it has {}", unknown->first, names.empty() ? "none" : names);
}

class SizeSolver {
 public:
  SizeSolver(const SyntaxTree& tree, SizeValues& known) : tree_(tree), known_(known) {}

  // Sizes that stand alone go first, since they leave no doubt. A size that a shape decides then passes that
  // on to those it is defined by: with `P = H + 2`, an extent of P decides H.
  void solve(const std::vector<SizeEquation>& equations) {
    const SizeValues given = known_;
    for (const auto& [expression, value] : equations) {
      if (const Instruction* size = as_lone_size(*expression))
        known_.emplace(tree_.sizes[size->id].name, value);
    }
    for (const SizeEquation& equation : equations) solve_linear(equation);
    for (auto size = tree_.sizes.rbegin(); size != tree_.sizes.rend(); ++size) {
      const auto entry = known_.find(size->name);
      if (entry != known_.end() && !given.contains(size->name)) solve_linear({&size->value, entry->second});
    }
  }

 private:
  [[nodiscard]] std::optional<int> only_unknown(const Expression& expression) const {
    std::optional<int> unknown;
    for (const Instruction& step : expression.code) {
      if (step.step != SyntaxOp::Size || known_.contains(tree_.sizes[step.id].name)) continue;
      if (unknown && *unknown != step.id) return std::nullopt;
      unknown = step.id;
    }
    return unknown;
  }

  // Takes the expression to be linear in its one unknown size, and keeps the answer if it is right.
  void solve_linear(SizeEquation equation) {
    const std::optional<int> unknown = only_unknown(*equation.expression);
    if (!unknown) return;
    std::vector<Size> sizes = sizes_with(tree_, known_);
    const auto value_at = [&](i64 guess) {
      sizes[*unknown] = guess;
      return evaluate_size(tree_, *equation.expression, sizes).fixed();
    };
    // Divisible by every small divisor, so that `N // 2` has its true slope over it.
    constexpr i64 probe_step = 720720;
    const i64 start = sizes[*unknown].fixed();
    const i64 miss = checked_add(equation.value, checked_multiply(value_at(start), -1));
    if (miss == 0) return;
    const auto rise =
        static_cast<Number>(value_at(checked_add(start, probe_step))) - static_cast<Number>(value_at(start));
    if (rise == 0) return;
    const Number guess = static_cast<Number>(start) + (static_cast<Number>(miss) * probe_step / rise);
    if (!Range{guess, guess}.fits(DType::I64) || value_at(static_cast<i64>(guess)) != equation.value) return;
    known_.emplace(tree_.sizes[*unknown].name, sizes[*unknown].fixed());
  }

  const SyntaxTree& tree_;
  SizeValues& known_;
};

// ", with N = 4, K = 2", for the sizes in a tensor's shape.
std::string explain_shape(const SyntaxTree& tree, const TensorSyntax& tensor,
                          const std::vector<Size>& sizes) {
  std::string text;
  std::vector<bool> is_told(sizes.size());
  for (const Expression& extent : tensor.shape) {
    for (const Instruction& step : extent.code) {
      if (step.step != SyntaxOp::Size || is_told[step.id]) continue;
      is_told[step.id] = true;
      text +=
          fmt::format("{}{} = {}", text.empty() ? ", with " : ", ", tree.sizes[step.id].name, sizes[step.id]);
    }
  }
  return text;
}

}  // namespace

std::vector<Size> evaluate_sizes(const SyntaxTree& tree, const SizeSettings& settings) {
  std::vector<Size> sizes;
  for (const std::optional<Size>& setting : settings)
    sizes.push_back(setting ? *setting : evaluate_size(tree, tree.sizes[sizes.size()].value, sizes));
  return sizes;
}

SizeSettings settings_for_values(const SyntaxTree& tree, const SizeValues& given) {
  const std::vector<Size> sizes = sizes_with(tree, given);
  const auto follows = [&](const SizeSyntax& size, Size value) {
    if (size.is_dynamic || std::ranges::count(size.value.code, SyntaxOp::Size, &Instruction::step) == 0)
      return false;
    try {
      return !given.contains(size.name) || evaluate_size(tree, size.value, sizes) == value;
    } catch (const Error&) {
      return false;  // A definition that is replaced need have no value.
    }
  };
  SizeSettings settings;
  for (const Size value : sizes)
    settings.push_back(follows(tree.sizes[settings.size()], value) ? std::nullopt : std::optional(value));
  return settings;
}

SizeValues sizes_for_shapes(const SyntaxTree& tree, const ShapesByName& shapes, SizeValues given) {
  std::vector<std::pair<const TensorSyntax*, const Sizes*>> arguments;
  std::vector<SizeEquation> equations;
  for (const TensorSyntax& tensor : tree.tensors) {
    const auto entry = shapes.find(tensor.name);
    if (tensor.is_computed() || entry == shapes.end()) continue;
    const Sizes& shape = entry->second;
    if (shape.size() != tensor.rank) {
      refuse("'{}' has shape {}, but the program needs {}", tensor.name, shape_text(shape),
             counted(tensor.rank, "dimension"));
    }
    arguments.emplace_back(&tensor, &shape);
    for (std::size_t d = 0; d < shape.size(); ++d) equations.push_back({&tensor.shape[d], shape[d]});
  }
  SizeSolver(tree, given).solve(equations);

  const std::vector<Size> sizes = sizes_with(tree, given);
  for (const auto& [tensor, shape] : arguments) {
    Sizes needed;
    for (const Expression& extent : tensor->shape)
      needed.push_back(evaluate_size(tree, extent, sizes).fixed());
    if (needed == *shape) continue;
    refuse("'{}' has shape {}, but the program needs {}{}", tensor->name, shape_text(*shape),
           shape_text(needed), explain_shape(tree, *tensor, sizes));
  }
  return given;
}

}  // namespace kirsch::core

#include "front/define_program.h"

#include <fmt/ranges.h>

#include "front/evaluator.h"

namespace kirsch::core {
namespace {

// Types only widen, and there are few of them.
constexpr int most_typing_rounds = 16;

// Some statements in a row, none of which reads past the last.
class Circle {
 public:
  Circle(ProgramContext& context, int first, int end)
      : context_(context),
        statements_(std::span(context.tree.tensors).subspan(first, end - first)),
        first_(first) {}

  void define() {
    find_shapes();
    find_types();
    const int first_stage = context_.graph.stage_count();
    declare_all();
    for (const TensorSyntax& syntax : statements_) {
      if (syntax.is_computed()) define_declared(context_, syntax);
    }
    if (const std::optional<Cycle> cycle = context_.graph.order_stages_from(first_stage))
      refuse_cycle(*cycle);
  }

 private:
  [[nodiscard]] std::optional<Size> known_extent(const LoneSubscript& subscript) const {
    if (subscript.tensor >= first_) return extents_[subscript.tensor - first_][subscript.dimension];
    return context_.graph.tensor(context_.tensors[subscript.tensor]).shape[subscript.dimension];
  }

  void find_shapes() {
    for (const TensorSyntax& syntax : statements_) {
      std::vector<std::optional<Size>>& own = extents_.emplace_back(syntax.rank);
      for (std::size_t d = 0; d < own.size(); ++d) {
        const Expression* given = !syntax.is_computed()     ? &syntax.shape[d]
                                  : syntax.indices[d].bound ? &*syntax.indices[d].bound
                                                            : nullptr;
        if (given != nullptr) own[d] = evaluate_extent(context_.tree, *given, context_.sizes);
      }
    }
    const IndexSyntax* unknown = nullptr;
    for (bool has_grown = true; has_grown;) {
      has_grown = false;
      unknown = nullptr;
      for (std::size_t number = 0; number < statements_.size(); ++number) {
        for (std::size_t d = 0; d < extents_[number].size(); ++d) {
          std::optional<Size>& extent = extents_[number][d];
          if (extent) continue;
          for (const LoneSubscript& subscript : statements_[number].indices[d].subscripts)
            extent = extent ? extent : known_extent(subscript);
          has_grown |= extent.has_value();
          if (!extent && unknown == nullptr) unknown = &statements_[number].indices[d];
        }
      }
    }
    if (unknown != nullptr)
      context_.tree.source.refuse_at(unknown->at,
                                     "index '{0}' has no extent, since it subscripts only the recurrence "
                                     "itself; give it a bound: '{0} < N'",
                                     unknown->name);
  }

  void declare_all() {
    for (std::size_t number = 0; number < statements_.size(); ++number) {
      Shape shape;
      for (const std::optional<Size>& extent : extents_[number]) shape.push_back(extent.value());
      const TensorSyntax& syntax = statements_[number];
      context_.tensors.push_back(
          syntax.is_computed() ? declare_result(context_, syntax, shape, types_[number].value_or(DType::F32))
                               : define_tensor(context_, syntax));
    }
  }

  // A tensor whose type is not known yet is read as a Python scalar is, and so takes its neighbours'.
  std::pair<DType, bool> try_typing(std::size_t number) {
    const GraphBuilder::Mark mark = context_.graph.mark();
    LiteralLets literal_lets = context_.literal_lets;
    declare_all();
    for (std::size_t other = 0; other < statements_.size(); ++other) {
      if (statements_[other].is_computed() && !types_[other])
        context_.untyped.insert(first_ + static_cast<int>(other));
    }
    std::pair<DType, bool> type;
    try {
      type = type_of_result(context_, statements_[number], DType::Bool);
    } catch (const Error&) {
      type = type_of_result(context_, statements_[number], DType::I64);  // It does what no bool can.
    }
    context_.graph.roll_back(mark);
    context_.literal_lets = std::move(literal_lets);
    context_.tensors.resize(first_);
    context_.untyped.clear();
    return type;
  }

  void find_types() {
    types_.resize(statements_.size());
    for (int round = 0; round < most_typing_rounds + std::ssize(statements_); ++round) {
      bool has_changed = false;
      std::optional<std::pair<std::size_t, DType>> fallback;
      for (std::size_t number = 0; number < statements_.size(); ++number) {
        if (!statements_[number].is_computed()) continue;
        const auto [type, is_weak] = try_typing(number);
        if (is_weak && !types_[number] && (!fallback || type > fallback->second)) fallback = {number, type};
        if (!is_weak) has_changed |= std::exchange(types_[number], type) != type;
      }
      if (!has_changed && !fallback) return;
      if (!has_changed) types_[fallback->first] = fallback->second;
    }
    context_.tree.source.refuse_at(
        statements_[0].at, "the type of '{}' depends on itself; convert its expression, as in f32(...)",
        statements_[0].name);
  }

  [[noreturn]] void refuse_cycle(const Cycle& cycle) const {
    std::vector<std::string> names;
    for (const int tensor : cycle.tensors) {
      const std::string& name = context_.graph.tensor(tensor).name;
      if (names.empty() || names.back() != name.substr(0, name.find('.')))
        names.push_back(name.substr(0, name.find('.')));
    }
    if (names.size() > 1 && names.back() == names[0]) names.pop_back();
    const Offset at = std::ranges::find(statements_, names[0], &TensorSyntax::name)->at;
    const std::string reads =
        names.size() == 1 ? fmt::format("'{}' reads itself", names[0])
                          : fmt::format("'{}' reads '{}', which reads '{}'", names[0],
                                        fmt::join(std::span(names).subspan(1), "', which reads '"), names[0]);
    if (cycle.has_uneven_steps)
      context_.tree.source.refuse_at(at, "{}, along two indices; give the outer one the same extent in each",
                                     reads);
    const auto is_blocked = [&](int tensor) {
      return std::ranges::any_of(context_.graph.tensor(tensor).layout,
                                 [](const auto& dimension) { return dimension.block != 0; });
    };
    context_.tree.source.refuse_at(
        at,
        "this recurrence cannot be ordered: {}, and along no index are those "
        "reads sure to be at earlier positions, all in one direction{}",
        reads,
        std::ranges::any_of(cycle.tensors, is_blocked) ? "; it cannot run along a blocked dimension" : "");
  }

  ProgramContext& context_;
  std::span<const TensorSyntax> statements_;
  int first_;
  std::vector<std::vector<std::optional<Size>>> extents_;
  std::vector<std::optional<DType>> types_;
};

}  // namespace

void define_program(ProgramContext& context) {
  const std::vector<TensorSyntax>& statements = context.tree.tensors;
  for (int first = 0; first < std::ssize(statements);) {
    int last = statements[first].last_read;
    for (int number = first + 1; number <= last; ++number)
      last = std::max(last, statements[number].last_read);
    if (last < first) {
      context.tensors.push_back(define_tensor(context, statements[first++]));
    } else {
      Circle(context, first, last + 1).define();
      first = last + 1;
    }
  }
}

}  // namespace kirsch::core

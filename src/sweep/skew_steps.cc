#include "sweep/skew_steps.h"

#include "graph/constraints.h"
#include "graph/passes/align.h"
#include "graph/passes/new_tensors.h"
#include "graph/passes/rewriter.h"
#include "graph/passes/stage_facts.h"
#include "sweep/halves.h"
#include "sweep/regions.h"

namespace kirsch::core {
namespace {

// A shorter diagonal does not make up for finding its ends.
constexpr i64 least_diagonal = 64;

class Skewer {
 public:
  Skewer(std::vector<Stage>& stages, int number, Tensors& tensors)
      : stages_(stages),
        number_(number),
        tensors_(tensors),
        tensor_(stages[number].outputs[0].tensor),
        shape_(tensors[tensor_].shape) {}

  void run() {
    if (!can_skew()) return;
    along_ = shape_[0].typical() <= shape_[1].typical() ? 0 : 1;
    const Stage original = stages_[number_];
    skewed_ = add_intermediate(tensors_, tensors_[tensor_].name + ".skewed", tensors_[tensor_].type,
                               {diagonals(), shape_[along_]});
    Stage& stage = stages_[number_];
    stage = on_diagonals(original, along_, 1 - along_, fill_.value_or(0));
    stage.outputs = {{skewed_, {Access::of_index(1 - along_), Access::of_index(along_)}}};
    stage = tidy(std::move(stage));
    stage.orders = {{original.orders[0].recurrence, 0}};
    if (tensors_[tensor_].role == Role::Output) {
      StageBuilder copy(original.indices);
      copy.write(original.outputs[0], copy.read(original.outputs[0], tensors_[tensor_].type));
      Stage& unskewing = *stages_.insert(stages_.begin() + number_ + 1, copy.finish());
      return redirect(unskewing);
    }
    for (Stage& reader : std::span(stages_).subspan(number_ + 1)) restate_reader(reader);
  }

 private:
  [[nodiscard]] Size diagonals() const { return maximum(shape_[0] + shape_[1] - 1, 0); }

  // What lies beside the diagonals is stored as the fill, so all reads must have the same one.
  bool can_skew() {
    const Stage& stage = stages_[number_];
    const auto is_forward = [](const Order& order) { return !order.is_backward; };
    if (stage.orders.size() != 2 || stage.indices.size() != 2 || stage.outputs.size() != 1 ||
        !std::ranges::all_of(stage.orders, is_forward) || unit_from(stages_, number_).end != number_ + 1 ||
        stage.outputs[0].accesses != over_parallel_indices(stage, 0).accesses ||
        !can_shift(stage, 0, tensors_) || !can_shift(stage, 1, tensors_) ||
        std::min(shape_[0].typical(), shape_[1].typical()) < least_diagonal ||
        std::ranges::count(stage.formula.nodes, Op::Require, &FormulaNode::op) != 0)
      return false;
    for (const Stage& reader : std::span(stages_).subspan(number_)) {
      for (const Use& read : reader.inputs) {
        if (read.tensor != tensor_) continue;
        if (read.fill && std::exchange(fill_, read.fill).value_or(*read.fill) != *read.fill) return false;
        for (int d = 0; d < 2; ++d) {
          const Access& access = read.accesses[d];
          const bool is_near = access.terms == Access::of_index(d).terms && access.offset.most() <= 0;
          if (access.reach != 0 || (&reader == &stage && !is_near)) return false;
        }
      }
    }
    return true;
  }

  void redirect(Stage& stage) const {
    for (Use& read : stage.inputs) {
      if (read.tensor == tensor_)
        read = {
            skewed_, {add_scaled(read.accesses[0], read.accesses[1], 1), read.accesses[along_]}, read.fill};
    }
  }

  // `across` becomes the sum of the two indices. Where the old one is out of its range, the result or the
  // term is `beside`.
  Stage on_diagonals(Stage stage, int along, int across, u64 beside) {
    const Size extent = stage.indices[across].size;
    const Access old = add_scaled(Access::of_index(across), Access::of_index(along), -1);
    IndexValues values;
    for (int index = 0; index < std::ssize(stage.indices); ++index)
      values.push_back(index == across ? old : Access::of_index(index));
    for (Use& read : stage.inputs) {
      read = substitute_indices(read, values);
      const auto moves = [&](const Access& access) { return access.coefficient_of(across) != 0; };
      if (!read.fill && tensors_[read.tensor].role != Role::Counter &&
          std::ranges::any_of(read.accesses, moves))
        read.fill = 0;
    }
    stage.indices[across].name = stage.indices[along].name + "_" + stage.indices[across].name;
    stage.indices[across].size = diagonals();
    redirect(stage);
    Rewriter rewriter(stage);
    rewriter.run([](NodeId /*id*/, const FormulaNode& /*node*/) { return no_node; });
    Formula& formula = rewriter.stage().formula;
    NodeId& value = formula.reduction ? formula.reduction->term : formula.results[0];
    for (const Access& margin : {old, margin_between(old, {.offset = extent - 1})})
      value = unless_negative(rewriter.nodes(),
                              rewriter.read({plain_counter(tensors_), {margin}}, DType::I32), value, beside);
    return std::move(rewriter).finish_untidied();
  }

  // A reduction of all of it goes by diagonals too, so that it can follow the steps.
  void restate_reader(Stage& reader) {
    const auto read = std::ranges::find(reader.inputs, tensor_, &Use::tensor);
    const auto is_whole = [&](int d) {
      const Access& access = read->accesses[d];
      return access.is_plain() && reader.indices[access.terms[0].index].is_reduction &&
             reader.indices[access.terms[0].index].size == shape_[d] &&
             can_shift(reader, access.terms[0].index, tensors_);
    };
    if (read == reader.inputs.end() || !is_whole(0) || !is_whole(1) ||
        read->accesses[0] == read->accesses[1] ||
        std::ranges::count(reader.formula.nodes, Op::Require, &FormulaNode::op) != 0)
      return redirect(reader);
    reader =
        on_diagonals(reader, read->accesses[along_].terms[0].index, read->accesses[1 - along_].terms[0].index,
                     identity_of(reader.formula.reduction->combine, accumulator_type(reader)));
  }

  std::vector<Stage>& stages_;
  int number_;
  Tensors& tensors_;
  int tensor_;
  Shape shape_;
  std::optional<u64> fill_;
  int along_ = 0;  // The dimension that stays.
  int skewed_ = -1;
};

}  // namespace

void skew_steps(std::vector<Stage>& stages, int number, Tensors& tensors) {
  Skewer(stages, number, tensors).run();
}

}  // namespace kirsch::core

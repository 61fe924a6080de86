#include <deque>

#include "impl/build.h"
#include "impl/expand.h"
#include "impl/legality.h"
#include "lower/lowerer.h"

namespace kirsch::core {
namespace {

// The accumulators of one vector of a row.
Accumulators::Element& element_at(const Frame& frame, const Spec& spec, int vector) {
  Accumulators& all = *frame.accumulators;
  i64 key = 0;
  for (int index = 0; index < spec.index_count(); ++index) {
    if (spec.operation->is_reduction(index)) continue;
    key = (key * all.sizes[index]) + frame.position[index] - all.origin[index] +
          (index == spec.lanes_index ? i64{vector} * spec.lanes : 0);
  }
  return all.elements[key];
}

ir::Vec new_accumulator(const Frame& frame, const Spec& spec, int depth) {
  const DType type = spec.operation->accumulator_type();
  const int lanes = VectorRow{spec, frame.cursors, frame.position}.lanes();
  const ir::Vec identity =
      frame.builder->constant(identity_of(spec.operation->formula.reduction->combine, type), type, lanes);
  const ir::Vec result = frame.builder->new_vector(type, lanes);
  frame.builder->emit_at(depth, ir::Compute{result, Op::Convert, {identity}});
  return result;
}

using RowUser = std::function<void(const Spec&, const Frame&)>;

// Visits the rows of an output tile.
void for_each_row(const Spec& spec, const Frame& frame, int index, const RowUser& use) {
  if (index == spec.index_count()) return use(spec, frame);
  if (spec.operation->is_reduction(index) || index == spec.lanes_index)
    return for_each_row(spec, frame, index + 1, use);
  for (i64 position = 0; position < spec.sizes[index]; ++position) {
    Spec row = spec;
    narrow(row, index, position, 1);
    Frame inner = frame;
    inner.seek(spec, index, {{}, position});
    for_each_row(row, inner, index + 1, use);
  }
}

// Leaves an element's whole result in its first accumulator.
void combine_copies(const Frame& frame, const Spec& spec, RowValues& copies) {
  FunctionBuilder& builder = *frame.builder;
  const Op combine = spec.operation->formula.reduction->combine;
  if (copies.empty()) copies.push_back(new_accumulator(frame, spec, builder.depth()));
  for (std::size_t gap = 1; gap < copies.size(); gap *= 2) {
    for (std::size_t copy = 0; copy + gap < copies.size(); copy += 2 * gap) {
      builder.emit(ir::Compute{copies[copy], combine, {copies[copy], copies[copy + gap]}});
    }
  }
  if (!spec.operation->is_reduction(spec.lanes_index)) return;
  const ir::Vec folded = builder.new_vector(spec.operation->accumulator_type(), spec.lanes);
  builder.emit(ir::Fold{folded, combine, std::exchange(copies[0], folded)});
}

// The statement that gives an addend's value from those of its roots, and adds `sum` too if it can.
ir::Compute addend_statement(const Formula& formula, const Addend& addend, std::array<ir::Vec, 2> roots,
                             ir::Vec sum) {
  const FormulaNode& node = formula.nodes[addend.node];
  switch (addend.kind) {
    case Addend::Kind::Value:
      return {{}, Op::Convert, {roots[0]}};
    case Addend::Kind::Product:
      return {{}, sum.id < 0 ? Op::Multiply : Op::MultiplyAdd, {roots[0], roots[1], sum}};
    case Addend::Kind::Dot:
      return {
          {}, Op::Dot, {roots[0], roots[1], node.arguments[2] == no_node ? ir::Vec{} : sum}, node.immediate};
  }
  KIRSCH_UNREACHABLE();
}

void add_to_element(const Spec& spec, const Frame& frame, const Addend& addend, int vector,
                    std::array<ir::Vec, 2> roots) {
  FunctionBuilder& builder = *frame.builder;
  const Formula& formula = spec.operation->plan().primitives;
  const DType type = spec.operation->accumulator_type();
  const VectorRow row = frame.row(spec);
  const bool takes_sum =
      addend.kind == Addend::Kind::Product ||
      (addend.kind == Addend::Kind::Dot && formula.nodes[addend.node].arguments[2] != no_node);
  Accumulators::Element& element = element_at(frame, spec, vector);
  // Lanes past the end of a reduction must add nothing; those of a parallel index are never stored.
  const bool is_masked = spec.operation->is_reduction(spec.lanes_index) && !row.is_whole(vector);
  const bool is_new = element.next == element.copies.size();
  // A first term that no loop repeats is the sum so far.
  const bool starts_sum = is_new && !is_masked && builder.depth() == frame.accumulators->depth;
  if (is_new) {
    element.copies.push_back(starts_sum ? builder.new_vector(type, row.lanes())
                                        : new_accumulator(frame, spec, frame.accumulators->depth));
  }
  const ir::Vec sum = element.copies[element.next];
  element.next = (element.next + 1) % std::max(spec.accumulators, 1);

  const ir::Vec none = addend.kind == Addend::Kind::Dot ? builder.constant(0, type, row.lanes()) : ir::Vec{};
  ir::Compute update = addend_statement(formula, addend, roots, starts_sum ? none : sum);
  if (!starts_sum && !takes_sum) {
    ir::Vec value = roots[0];
    if (addend.kind == Addend::Kind::Dot) {
      value = update.result = builder.new_vector(type, row.lanes());
      builder.emit(update);
    }
    update = {{}, formula.reduction->combine, {sum, value}};
  }
  update.result = is_masked ? builder.new_vector(type, row.lanes()) : sum;
  builder.emit(update);
  if (is_masked) builder.emit(ir::Blend{sum, update.result, sum, row.active_lanes(vector)});
}

// Adds one row of the outermost term to its accumulators. `reduced` is that row of the sum within it.
void accumulate(const Spec& spec, const Frame& frame, const RowValues& reduced = {}) {
  const TermPlan& plan = spec.operation->plan();
  const VectorRow row = frame.row(spec);
  for (const Addend& addend : plan.levels.front()) {
    const std::vector<RowValues> values =
        evaluate_row(*frame.builder, plan.primitives, addend.roots, row, {frame.readers, reduced});
    for (int vector = 0; vector < row.vector_count(); ++vector)
      add_to_element(spec, frame, addend, vector, {values.front()[vector], values.back()[vector]});
  }
}

}  // namespace

void Lowerer::lower_register_move(const Impl& impl, Frame frame) {
  FunctionBuilder& builder = *frame.builder;
  const Spec& spec = impl->spec;
  const Spec& body = impl->children[0]->spec;
  const MoveAction& action = std::get<Move>(impl->node).action;
  const Stores stores = stores_of(action);
  const bool starts_tile = !std::exchange(frame.is_in_registers, true);
  std::deque<TileReader> readers;
  std::deque<TileWriter> writers;
  std::optional<Accumulators> accumulators;
  for (int number = 0; number < spec.operand_count(); ++number) {
    const Operand& operand = spec.operand(number);
    if (!moves_operand(spec, action, number) || !body.placements[number].is_held) continue;
    if (!operand.is_output()) {
      frame.readers[number] = &readers.emplace_back(builder, spec, number, frame.position);
    } else if (!spec.has_reduction()) {
      frame.writers[number] = &writers.emplace_back(builder, spec, number, frame.position, stores);
    } else if (!accumulators) {
      frame.accumulators =
          &accumulators.emplace(Accumulators{frame.position, spec.sizes, builder.depth(), {}});
    }
    if (!action.is_prefetched) continue;
    if (auto walk = start_prefetch(builder, *impl, number, builder.value_of(frame.cursors[number]), target_))
      frame.prefetches.push_back(std::move(*walk));
  }
  if (starts_tile) tick(builder, frame.prefetches);
  lower(impl->children[0], frame);
  note_origin(impl, frame);
  for (TileWriter& writer : writers) writer.flush();
  if (accumulators) store_accumulators(spec, body, frame, stores);
}

void Lowerer::lower_leaf(const Spec& spec, const Frame& frame) {
  // A target without vectors has a leaf for a whole window, which is a loop over its taps.
  if (!is_row(spec)) return lower_inline(complete(spec, target_), frame);
  FunctionBuilder& builder = *frame.builder;
  if (spec.has_reduction()) {
    if (frame.accumulators != nullptr) return accumulate(spec, frame);
    Accumulators accumulators{frame.position, spec.sizes, builder.depth(), {}};
    Frame inner = frame;
    inner.accumulators = &accumulators;
    accumulate(spec, inner);
    return store_accumulators(spec, spec, inner, Stores::Cached);
  }
  const Formula& formula = spec.operation->plan().primitives;
  const VectorRow row = frame.row(spec);
  const auto store = [&](std::size_t result, const RowValues& values) {
    const int number = spec.operation->input_count + static_cast<int>(result);
    TileWriter direct(builder, spec, number, frame.position, Stores::Cached);
    TileWriter& writer = frame.writers[number] != nullptr ? *frame.writers[number] : direct;
    for (int vector = 0; vector < row.vector_count(); ++vector) writer.write(row, vector, values[vector]);
  };
  RowInputs inputs{frame.readers, {}};
  if (formula.is_sliced) inputs.take_root = store;
  const std::vector<RowValues> results = evaluate_row(builder, formula, formula.results, row, inputs);
  // Otherwise an output may be an input too, so every load comes before the first store.
  for (std::size_t result = 0; !formula.is_sliced && result < results.size(); ++result)
    store(result, results[result]);
}

// The outer term takes the inner sums as a leaf takes its operands.
void Lowerer::lower_inner_sum(const Impl& impl, const Frame& frame) {
  FunctionBuilder& builder = *frame.builder;
  const Spec& spec = impl->spec;
  Accumulators sums{frame.position, spec.sizes, builder.depth(), {}};
  Frame inner = frame;
  inner.accumulators = &sums;
  lower(impl->children[0], inner);
  note_origin(impl, frame);

  Frame outer = frame;
  std::deque<TileReader> readers;
  for (int number = 0; number < spec.operation->input_count; ++number) {
    if (outer.readers[number] == nullptr)
      outer.readers[number] = &readers.emplace_back(builder, spec, number, frame.position);
  }
  for_each_row(spec, outer, 0, [&](const Spec& row, const Frame& at) {
    Spec within = row;
    within.operation = spec.operation->inner();
    Frame summed = at;
    summed.accumulators = &sums;
    RowValues reduced;
    for (int vector = 0; vector < at.row(row).vector_count(); ++vector) {
      RowValues& copies = element_at(summed, within, vector).copies;
      combine_copies(summed, within, copies);
      reduced.push_back(copies[0]);
    }
    accumulate(row, at, reduced);
  });
}

// `tile` is the Spec as it was moved, and `body` the same with its lanes.
void Lowerer::store_accumulators(const Spec& tile, const Spec& body, const Frame& frame, Stores stores) {
  FunctionBuilder& builder = *frame.builder;
  const Formula& formula = tile.operation->plan().primitives;
  const int output = tile.operation->input_count;
  struct ResultRow {
    Spec spec;
    Frame frame;
    RowValues values;
    [[nodiscard]] VectorRow row() const {
      const bool is_folded = spec.operation->is_reduction(spec.lanes_index);
      return is_folded ? VectorRow{spec, frame.cursors, frame.position, {}, true} : frame.row(spec);
    }
  };
  std::vector<ResultRow> rows;
  for_each_row(body, frame, 0, [&](const Spec& spec, const Frame& at) {
    ResultRow& result = rows.emplace_back(ResultRow{spec, at, {}});
    for (int vector = 0; vector < result.row().vector_count(); ++vector) {
      RowValues& copies = element_at(at, spec, vector).copies;
      combine_copies(at, spec, copies);
      result.values.push_back(copies[0]);
    }
  });

  builder.branch(
      frame.is_first, [] {},
      [&] {
        TileReader earlier(builder, tile, output, frame.position);
        for (const ResultRow& result : rows) {
          for (int vector = 0; vector < std::ssize(result.values); ++vector) {
            const ir::Vec sum = result.values[vector];
            builder.emit(
                ir::Compute{sum, formula.reduction->combine, {sum, earlier.read(result.row(), vector)}});
          }
        }
      });

  const auto store = [&](bool is_finishing) {
    std::deque<TileWriter> writers;
    const int end = is_finishing ? tile.operand_count() : output + 1;
    for (int number = output; number < end; ++number)
      writers.emplace_back(builder, tile, number, frame.position, stores);
    // What the epilogue reads is loaded as it is needed, as the accumulators leave few registers free.
    std::deque<TileReader> readers;
    std::vector<TileReader*> reader_of(tile.operand_count());
    for (int number = 0; is_finishing && number < output; ++number) {
      const bool is_transposed =
          tile.operand(number).is_in_epilogue &&
          plan_access(tile, number, vector_shape_of(body)).kind == AccessPlan::Kind::Transposed;
      if (is_transposed) reader_of[number] = &readers.emplace_back(builder, tile, number, frame.position);
    }
    for (const ResultRow& result : rows) {
      const VectorRow row = result.row();
      const std::vector<RowValues> values =
          is_finishing ? evaluate_row(builder, formula, formula.results, row, {reader_of, result.values})
                       : std::vector{result.values};
      for (std::size_t number = 0; number < writers.size(); ++number) {
        for (int vector = 0; vector < row.vector_count(); ++vector)
          writers[number].write(row, vector, values[number][vector]);
      }
    }
    for (TileWriter& writer : writers) writer.flush();
  };
  builder.branch(
      tile.operation->has_epilogue() ? frame.is_last : ir::Scalar{}, [&] { store(true); },
      [&] { store(false); });
}

}  // namespace kirsch::core

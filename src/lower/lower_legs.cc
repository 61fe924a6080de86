// The control flow of an itinerary: see sweep/leg.h.
#include "lower/lowerer.h"

namespace kirsch::core {

class Lowerer::LegLowerer {
 public:
  LegLowerer(Lowerer& lowerer, const Impl& impl)
      : lowerer_(lowerer),
        impl_(impl),
        pipeline_(std::get<Pipeline>(impl->node)),
        division_(std::exchange(lowerer.division_, nullptr)) {
    i64 packed = 0;
    for (const Impl& child : impl->children)
      packed_offsets_.push_back(std::exchange(packed, packed + lowerer.memory_.needs_of(child).packed_bytes));
  }

  void run(Frame frame) {
    frame.prefetches.clear();
    for (Cursor& cursor : frame.cursors) cursor = frame.builder->value_of(cursor);
    lower_leg(*pipeline_.legs, {frame, symbols_of(impl_->spec), {}});
  }

 private:
  using Kind = FunctionBuilder::Kind;

  // The addresses that move by a fixed step in the passes of a loop, each in a register of its own.
  struct Stepping {
    struct Pointer {
      int source;
      Size start;  // In bytes, and with no constant part.
      Size step;
      ir::Reg reg;
    };
    Size turn;
    Size pass;  // A symbol with the turn's number.
    i64 unroll = 1;
    int depth = 0;  // Of the block around the loop.
    SymbolSet outer = 0;
    std::vector<Pointer> pointers = {};
  };

  struct Context {
    Frame frame;
    SymbolSet symbols;  // Those that have values.
    ir::Scalar task_scratch;
    Stepping* stepping = nullptr;
    i64 turn_in_pass = 0;
  };

  void lower_leg(const Leg& leg, Context context) {
    context.frame.is_in_line |= leg.unroll > 0;
    if (leg.count == 1) return lower_turn(leg, {}, context);
    if (leg.is_parallel) return lower_tasks(leg, context);
    FunctionBuilder& builder = *context.frame.builder;
    context.stepping = nullptr;
    ir::Scalar count = builder.value_of(leg.count);
    const ir::Reg turn = builder.copy({});
    // The turn is the number 0 in a loop that runs once at most.
    if (leg.unroll > 0 && leg.turn.symbol() != nullptr) {
      lower_passes(leg, builder.arithmetic(Kind::Divide, count, leg.unroll), turn, context);
      count = leg.unroll == 1 ? ir::Scalar{} : builder.arithmetic(Kind::Remainder, count, leg.unroll);
    }
    if (count == ir::Scalar{}) return;
    builder.loop(count, [&] {
      lower_turn(leg, {turn}, context);
      lowerer_.note_origin(impl_, context.frame);
      builder.advance(turn, 1);
    });
  }

  // In an unrolled pass, the slots of a tensor that is stored modulo its depth have fixed addresses.
  void lower_passes(const Leg& leg, ir::Scalar passes, ir::Reg turn, Context context) {
    if (passes == ir::Scalar{}) return;
    FunctionBuilder& builder = *context.frame.builder;
    Stepping stepping{leg.turn, Size::of(Symbol{.number = leg.turn.symbol()->number}), leg.unroll,
                      builder.depth(), context.symbols};
    context.stepping = &stepping;
    builder.carrying_loop(passes, [&] {
      for (context.turn_in_pass = 0; context.turn_in_pass < leg.unroll; ++context.turn_in_pass)
        lower_turn(leg, {turn, context.turn_in_pass}, context);
      lowerer_.note_origin(impl_, context.frame);
      for (const Stepping::Pointer& pointer : stepping.pointers) builder.advance(pointer.reg, pointer.step);
      builder.advance(turn, leg.unroll);
    });
  }

  void lower_tasks(const Leg& leg, const Context& outer) {
    const Spec& spec = impl_->spec;
    const Size scratch_bytes = floor_div(lowerer_.memory_.leg_scratch_bytes(*impl_, leg), leg.count.fixed());
    const int function = lowerer_.add_function(spec, outer.symbols, {"task"}, {}, [&](Frame& frame) {
      const ir::Scalar task{ir::Reg{0}};
      lowerer_.note_origin(impl_, frame);
      lower_turn(leg, task, {frame, outer.symbols, frame.builder->moved({}, scratch_bytes, task)});
    });
    outer.frame.builder->emit(ir::Parallel{function, static_cast<int>(leg.count.fixed()),
                                           arguments_of(spec, outer.symbols, outer.frame)});
  }

  void lower_turn(const Leg& leg, ir::Scalar turn, Context context) {
    context.symbols |= leg.turn.symbols();
    context.frame.builder->with_size(leg.turn, turn, [&] { set_symbols(leg, 0, context); });
  }

  // Takes the fetches and then the settings from this one on, and then runs the turn.
  void set_symbols(const Leg& leg, std::size_t number, Context& context) {
    FunctionBuilder& builder = *context.frame.builder;
    if (number < leg.fetches.size() + leg.settings.size()) {
      const bool is_fetch = number < leg.fetches.size();
      const Setting* setting = is_fetch ? nullptr : &leg.settings[number - leg.fetches.size()];
      const Size symbol = is_fetch ? leg.fetches[number].symbol : setting->symbol;
      context.symbols |= symbol.symbols();
      ir::Scalar value = is_fetch ? fetch(leg.fetches[number], context) : builder.value_of(setting->value);
      // A tile's counter may be known here, but the loops over a run-time size count on a register.
      if (value.reg.id < 0) value = {builder.copy(value)};
      return builder.with_size(symbol, value, [&] { set_symbols(leg, number + 1, context); });
    }
    run_if_met(leg, 0, context);
  }

  void run_if_met(const Leg& leg, std::size_t need, const Context& context) {
    FunctionBuilder& builder = *context.frame.builder;
    // Two needs that keep a fetched position within an extent are one test.
    if (const Size extent = need + 1 < leg.needs.size() ? leg.needs[need] + leg.needs[need + 1] - 1 : -1;
        !leg.fetches.empty() && extent.least() >= 0) {
      return builder.when(
          builder.arithmetic(Kind::Below, builder.value_of(leg.needs[need] - 1), builder.value_of(extent)),
          [&] { run_if_met(leg, need + 2, context); });
    }
    if (need < leg.needs.size()) {
      return builder.when(builder.arithmetic(Kind::Less, {}, builder.value_of(leg.needs[need])),
                          [&] { run_if_met(leg, need + 1, context); });
    }
    if (leg.part >= 0) lower_part(leg.part, context);
    const Division* division = &leg == &*pipeline_.legs ? division_ : nullptr;
    for (std::size_t n = 0; n < leg.legs.size(); ++n)
      lowerer_.lower_piece(division, n, context.frame, [&] { lower_leg(leg.legs[n], context); });
  }

  ir::Scalar fetch(const Fetch& wanted, const Context& context) {
    const bool is_counter = wanted.source < impl_->spec.operand_count() &&
                            impl_->spec.operand(wanted.source).role == Role::Counter;
    const ir::Scalar address =
        locate(wanted.source, wanted.offset * (is_counter ? 1 : bytes_of(wanted.type)), context);
    if (is_counter) return address;
    FunctionBuilder& builder = *context.frame.builder;
    const ir::Reg value = builder.new_reg();
    builder.emit(ir::LoadInteger{value, {address.reg, address.constant}, wanted.type});
    return {value};
  }

  ir::Scalar locate(int source, Size bytes, const Context& context) {
    FunctionBuilder& builder = *context.frame.builder;
    const auto moved = [&](Size offset) {
      return builder.moved(builder.value_of(lowerer_.source_cursor(impl_, source, context.frame)), offset);
    };
    Stepping* stepping = context.stepping;
    if (stepping == nullptr) return moved(bytes);
    // What is fetched is added last, to a pointer that has the rest.
    if (const SymbolSet inner = bytes.symbols() & ~stepping->outer & ~stepping->turn.symbols(); inner != 0) {
      const Size rest = substitute(bytes, inner, [](const Symbol&) { return Size(0); });
      if (((bytes - rest).symbols() & ~inner) != 0) return moved(bytes);
      return builder.moved(locate(source, rest, context), bytes - rest);
    }
    const auto at = [&](Size pass) {
      return substitute(bytes, stepping->turn.symbols(),
                        [&](const Symbol&) { return (pass * stepping->unroll) + context.turn_in_pass; });
    };
    const Size step = at(stepping->pass + 1) - at(stepping->pass);
    if ((step.symbols() & stepping->turn.symbols()) != 0) return moved(bytes);
    const Size start = at(0);
    const auto is_same = [&](const Stepping::Pointer& pointer) {
      return pointer.source == source && pointer.start == start.without_constant() && pointer.step == step;
    };
    auto pointer = std::ranges::find_if(stepping->pointers, is_same);
    if (pointer == stepping->pointers.end()) {
      builder.at_depth(stepping->depth, [&] {
        pointer = stepping->pointers.insert(
            pointer, {source, start.without_constant(), step, builder.copy(moved(start.without_constant()))});
      });
    }
    return {pointer->reg, start.constant()};
  }

  // The first operand whose cursor has the register of this source's, and how far on the source is from that.
  [[nodiscard]] std::pair<int, Size> first_neighbour(int source, const Frame& frame) const {
    if (source < 0 || source >= impl_->spec.operand_count()) return {source, 0};
    const auto first = std::ranges::find(frame.cursors, frame.cursors[source].reg, &Cursor::reg);
    return {static_cast<int>(first - frame.cursors.begin()), frame.cursors[source].offset - first->offset};
  }

  void lower_part(int part, const Context& context) {
    FunctionBuilder& builder = *context.frame.builder;
    const Impl& child = impl_->children[part];
    std::vector<Cursor> cursors;
    // Neighbours share a register, so that their loads can be shared too.
    std::map<std::pair<int, OffsetKey>, ir::Scalar> found;
    for (const Binding& binding : pipeline_.stages[part].bindings) {
      const auto [source, distance] = first_neighbour(binding.source, context.frame);
      const Size offset =
          distance + (binding.offset * cursor_unit(child->spec.operand(static_cast<int>(cursors.size()))));
      const auto [entry, is_new] = found.try_emplace({source, {offset.without_constant()}});
      if (is_new) {
        entry->second = source == Binding::no_source ? builder.value_of(offset.without_constant())
                                                     : locate(source, offset.without_constant(), context);
      }
      cursors.emplace_back(builder.moved(entry->second, offset.constant()));
    }
    Frame frame = context.frame.rebound(std::move(cursors), child->spec);
    frame.packed.constant += packed_offsets_[part];
    frame.scratch = builder.arithmetic(
        Kind::Add, builder.moved(frame.scratch, lowerer_.memory_.needs_of(impl_).own_scratch_bytes),
        context.task_scratch);
    frame.is_in_line ? lowerer_.lower_inline(child, frame) : lowerer_.lower_as_call(child, frame);
  }

  Lowerer& lowerer_;
  const Impl& impl_;
  const Pipeline& pipeline_;
  const Division* division_;
  std::vector<i64> packed_offsets_;
};

void Lowerer::lower_legs(const Impl& impl, const Frame& frame) { LegLowerer(*this, impl).run(frame); }

}  // namespace kirsch::core

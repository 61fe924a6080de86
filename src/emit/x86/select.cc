#include "emit/x86/select.h"

#include <unordered_map>
#include <utility>

#include "emit/holdings.h"
#include "emit/x86/abi.h"
#include "emit/x86/arithmetic.h"
#include "emit/x86/channels.h"
#include "emit/x86/convert.h"
#include "emit/x86/interleave.h"
#include "emit/x86/logic.h"
#include "emit/x86/memory.h"
#include "emit/x86/packing.h"
#include "emit/x86/scalar.h"
#include "emit/x86/shuffle.h"
#include "emit/x86/words.h"
#include "ir/fields.h"
#include "ir/lane_widths.h"

namespace kirsch::core::x86 {
namespace {

class Selector {
 public:
  Selector(const ir::Function& function, Isa isa)
      : source_(function), builder_(isa), holdings_(function), vectors_(function.vectors.size()) {}

  MachineFunction run() {
    MachineFunction& function = builder_.function();
    function.values.reserve(source_.register_count + (3 * source_.vectors.size()));
    function.code.reserve((2 * source_.vectors.size()) + 64);
    function.values.resize(source_.register_count);
    receive_parameters();
    select_block(source_.body);
    return std::move(function);
  }

 private:
  void receive_parameters() {
    const Operand arguments = builder_.general(Opcode::Entry, {});
    const auto unpack = [&](Operand target, std::size_t offset) {
      builder_.emit(Opcode::Move, target, {memory_operand(8)}).memory =
          builder_.at(arguments, static_cast<i64>(offset));
    };
    for (int i = 0; std::cmp_less(i, source_.parameters.size()); ++i) {
      if (i < structure_parameter_count) {
        unpack({i}, sizeof(u64) * i);
      } else {
        builder_.function().values[i].stack_parameter = i - structure_parameter_count;
      }
    }
    builder_.function().state = builder_.temporary(Bank::General).value;
    unpack(builder_.state(), offsetof(Arguments, state));
  }

  void select_block(const ir::Block& block) {
    const int origin = builder_.origin();
    masks_.forget_all();
    for (const ir::Statement& statement : block) {
      builder_.begin_statement();
      if (std::holds_alternative<ir::Load>(statement.node))
        load_channels_early({&statement, block.data() + block.size()});
      std::visit([this](const auto& node) { select_node(node); }, statement.node);
    }
    masks_.forget_all();
    builder_.set_origin(origin);
  }

  Vector shape_of(ir::Vec vector) {
    const ir::VectorInfo& info = source_.vectors[vector.id];
    const Isa isa = builder_.function().isa;
    KIRSCH_CHECK(info.lanes <= most_lanes_of(info.type, isa));
    return {&builder_, {}, info.type, info.lanes, lane_bytes_in(info.type, info.lanes, isa)};
  }

  static Vector constant_like(const Vector& shape, u64 bits) {
    if (bytes_of(shape.type) >= 4) return shape.splat_bits(bits);
    return shape.type == DType::BF16 ? shape.splat_bits(bits << 16)
                                     : shape.splat(to_double(bits, shape.type));
  }

  Vector read(ir::Vec vector) {
    KIRSCH_CHECK(vector.id >= 0);
    Vector& known = vectors_[vector.id];
    if (known.builder == nullptr) {
      const std::optional<u64>& constant = source_.vectors[vector.id].constant;
      known = constant ? constant_like(shape_of(vector), *constant) : shape_of(vector).fresh();
    }
    return known;
  }

  Vector as_held(ir::Vec vector, const Vector& value) {
    const Holding holding = holdings_.of(vector);
    if (holding == Holding::Lanes) return value;
    return holding == Holding::Widened ? widen_bytes(value) : make_dense(value);
  }

  void write(ir::Vec vector, const Vector& value) { hold(vector, as_held(vector, value)); }

  // `value` is in the vector's Holding. A bool keeps the width of the first value that it is given.
  void hold(ir::Vec vector, const Vector& value) {
    Vector& known = vectors_[vector.id];
    if (known.builder == nullptr) known = value.fresh();
    builder_.assign(known.operand,
                    (known.type == DType::Bool ? resize_mask(value, known.lane_bytes) : value).operand);
  }

  void write(ir::Reg reg, Operand value) {
    builder_.assign({reg.id}, value);
    masks_.forget(reg);
  }

  Place place_of(const ir::Address& address, i64 stride_bytes = 0, const ir::Lanes& lanes = {0, {{}, 1}}) {
    KIRSCH_CHECK(address.post_increment == 0);
    return {{address.base.id}, address.displacement, stride_bytes, lanes, &masks_};
  }

  Vector result_of(const ir::Compute& node) {
    const auto argument = [&](int position) { return read(node.arguments[position]); };
    const DType type = source_.vectors[node.result.id].type;
    switch (node.op) {
      case Op::Convert:
        return node.immediate == value_fits && argument(0).lane_bytes <= 4 && bytes_of(type) <= 4
                   ? argument(0).as(type)
                   : convert(argument(0), type);
      case Op::Bitcast:
        return argument(0).as(type);
      case Op::MultiplyAdd:
        return multiply_add(argument(0), argument(1), argument(2));
      case Op::Dot:
        return dot(static_cast<Dot>(node.immediate), argument(0), argument(1),
                   node.arguments[2].id < 0 ? Operand{} : argument(2).operand);
      case Op::WidenBytes:
        return holdings_.of(node.arguments[0]) == Holding::Widened ? argument(0).as(type)
                                                                   : widen_bytes(argument(0));
      case Op::Select:
        return select(argument(0), argument(1), argument(2));
      case Op::Library:
        return call_for_lanes(static_cast<Op>(node.immediate), argument(0),
                              {argument(1), argument(node.arguments[2].id < 0 ? 1 : 2)}, argument(3));
      case Op::Equal:
      case Op::NotEqual:
      case Op::Less:
      case Op::LessEqual:
        return compare(node.op, argument(0), argument(1));
      default:
        if (node.arguments[1].id < 0) return compute(node.op, argument(0));
        return is_accumulated_second(node) ? compute(node.op, argument(1), argument(0))
                                           : compute(node.op, argument(0), argument(1));
    }
  }

  // Minimum and Maximum are cheapest in place of their first argument.
  static bool is_accumulated_second(const ir::Compute& node) {
    return (node.op == Op::Minimum || node.op == Op::Maximum) && node.arguments[1] == node.result;
  }

  void select_node(const ir::Compute& node) {
    const ir::Vec first = node.arguments[0];
    const Vector value =
        node.op == Op::Convert && node.immediate != value_fits && holdings_.of(node.result) == Holding::Dense
            ? convert_to_dense(read(first), source_.vectors[node.result.id].type)
            : as_held(node.result, result_of(node));
    if (value.operand.value == vectors_[first.id].operand.value && holdings_.may_share(node.result, first)) {
      vectors_[node.result.id] = value;
    } else {
      hold(node.result, value);
    }
  }

  void load_channels_early(std::span<const ir::Statement> statements) {
    const std::vector<const ir::Load*> loads = find_channels(statements, source_);
    if (loads.empty() ||
        std::ranges::any_of(loads, [&](const ir::Load* load) { return channels_.contains(load); }))
      return;
    const Place place = place_of(loads[0]->address, loads[0]->stride_bytes, loads[0]->lanes);
    const std::vector<Vector> values =
        load_channels(shape_of(loads[0]->result), place, static_cast<int>(loads.size()));
    for (std::size_t channel = 0; channel < loads.size(); ++channel)
      channels_[loads[channel]] = values[channel];
  }

  void select_node(const ir::Load& node) {
    if (const auto early = channels_.extract(&node)) return write(node.result, early.mapped());
    const Place place = place_of(node.address, node.stride_bytes, node.lanes);
    const Holding holding = holdings_.of(node.result);
    const Vector shape =
        holding == Holding::Dense ? dense_shape(shape_of(node.result)) : shape_of(node.result);
    hold(node.result, holding == Holding::Widened ? load_widened(shape, place) : load(shape, place));
  }

  void select_node(const ir::Store& node) {
    (node.is_streaming ? store_streaming : store)(read(node.value),
                                                  place_of(node.address, node.stride_bytes, node.lanes));
  }

  void select_node(const ir::StoreInterleaved& node) {
    std::vector<Vector> channels;
    for (const ir::Vec value : node.values) channels.push_back(read(value));
    store_interleaved(std::move(channels), place_of(node.address));
  }

  void select_node(const ir::ScalarLoad& node) {
    write(node.result, load(shape_of(node.result), place_of(node.address)));
  }

  void select_node(const ir::BroadcastLoad& node) {
    const Vector shape = shape_of(node.result);
    const Place place = place_of(node.address);
    if (holdings_.of(node.result) == Holding::Widened)
      return hold(node.result, load_broadcast_widened(shape, place));
    write(node.result, load_broadcast(shape, place));
  }

  void select_node(const ir::ScalarStore& node) { store(read(node.value), place_of(node.address)); }

  void select_node(const ir::Gather& node) {
    write(node.result,
          gather(shape_of(node.result), place_of(node.address, 0, node.lanes), read(node.offsets)));
  }

  void select_node(const ir::Prefetch& node) {
    const Place place = place_of(node.address);
    const Memory memory = builder_.at(place.base, place.displacement);
    // The size is not encoded, but Xbyak 7 insists on this one.
    builder_.emit(Opcode::Prefetch, {}, {memory_operand(4)}, node.cache_level).memory = memory;
  }

  void select_node(const ir::Ramp& node) {
    const Vector shape = shape_of(node.result);
    const bool is_fixed = node.first.reg.id < 0;
    if (!is_fixed && node.step == 0) {
      write(node.result, wrap_to_type(broadcast_general(shape, value_of(builder_, node.first))));
      return;
    }
    const Vector steps = shape.tabulate([&](int lane) {
      const i64 number = ir::wrapping_add(node.first.constant, ir::wrapping_multiply(node.step, lane));
      return to_integer(bits_of_integer(number, shape.type), shape.type);
    });
    if (is_fixed) return write(node.result, steps);
    const Vector sums = broadcast_general(shape.as_signed(), {node.first.reg.id}) + steps.as_signed();
    write(node.result, wrap_to_type(sums.as(shape.type)));
  }

  void select_node(const ir::FirstLane& node) {
    write(node.result, builder_.general(Opcode::ToGeneral, {read(node.value).operand.as(16)}));
  }

  void select_node(const ir::LoadInteger& node) {
    const int bytes = bytes_of(node.type);
    const Memory memory = byte_address(builder_, place_of(node.address), 0);
    const Operand value = builder_.general(bytes == 8 ? Opcode::Move : Opcode::LoadExtended,
                                           {memory_operand(bytes)}, is_signed_integer(node.type) ? 1 : 0);
    builder_.last().memory = memory;
    write(node.result, value);
  }

  void select_node(const ir::Blend& node) {
    const Vector active = read(node.active);
    const Vector inactive = read(node.inactive);
    if (ir::is_whole(node.lanes, active.lanes)) {
      write(node.result, active);
    } else if (is_fixed(node.lanes)) {
      const auto is_active = [&](int lane) {
        return lane >= node.lanes.first && lane < node.lanes.end.constant;
      };
      write(node.result, blend(is_active, active, inactive));
    } else {
      write(node.result, select(masks_.mask_of(node.lanes, active), active, inactive));
    }
  }

  void select_node(const ir::Zip& node) {
    write(node.result, zip(read(node.a), read(node.b), node.group, node.half));
  }

  void select_node(const ir::Fold& node) { write(node.result, fold(node.combine, read(node.value))); }

  void select_node(const ir::Require& node) {
    const Vector holds = read(node.condition);
    const Vector fails = and_not(masks_.mask_of(node.lanes, holds), holds);
    if (node.culprit.id >= 0) return report_lanes(node.check, fails, read(node.culprit));
    if_any(fails, [&] {
      builder_.store(builder_.integer(node.check),
                     builder_.at(builder_.state(), offsetof(CallState, failed_check)));
    });
  }

  void select_node(const ir::Arithmetic& node) {
    write(node.result, compute_scalar(builder_, node.kind, node.a, node.b));
  }

  void select_node(const ir::Loop& node) {
    const bool is_fixed = node.count.reg.id < 0;
    if (is_fixed && node.count.constant <= 1) {
      if (node.count.constant == 1) select_block(node.body);
      return;
    }
    const Operand counter = builder_.temporary(Bank::General);
    builder_.assign(counter, value_of(builder_, node.count));
    if (!is_fixed) begin_if(counter, Condition::Greater);
    builder_.emit(Opcode::Loop);
    select_block(node.body);
    builder_.emit(Opcode::EndLoop, counter, {counter});
    if (!is_fixed) builder_.emit(Opcode::EndIf);
  }

  void select_node(const ir::If& node) {
    begin_if({node.condition.id}, Condition::NotZero);
    if (node.is_rare) builder_.last().opcode = Opcode::IfRarely;
    select_block(node.then);
    if (!node.otherwise.empty()) {
      builder_.emit(Opcode::Else);
      select_block(node.otherwise);
    }
    builder_.emit(Opcode::EndIf);
  }

  void begin_if(Operand number, Condition condition) {
    builder_.emit(Opcode::Compare, {}, {number}, 0);
    builder_.emit(Opcode::If, {}, {}, static_cast<i64>(condition));
  }

  void select_node(const ir::Call& node) { call(Opcode::Call, node.function, node.arguments); }

  void select_node(const ir::Parallel& node) {
    std::vector<ir::Scalar> arguments = {{{}, tasks_word(node.tasks, node.threads)}};
    arguments.insert(arguments.end(), node.arguments.begin(), node.arguments.end());
    call(Opcode::CallParallel, node.function, arguments);
  }

  // The frame starts with the parameters that go on the stack, and the Arguments follow them.
  void call(Opcode opcode, int callee, const std::vector<ir::Scalar>& arguments) {
    constexpr std::size_t in_structure = structure_parameter_count;
    const std::size_t structure = sizeof(u64) * (std::max(arguments.size(), in_structure) - in_structure);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const std::size_t offset =
          i < in_structure ? structure + (sizeof(u64) * i) : sizeof(u64) * (i - in_structure);
      builder_.store(value_of(builder_, arguments[i]), builder_.in_frame(offset, sizeof(u64)));
    }
    builder_.store(builder_.state(), builder_.in_frame(structure + offsetof(Arguments, state), sizeof(u64)));
    builder_.emit(opcode, {}, {}, callee).memory = builder_.in_frame(structure, sizeof(Arguments));
    masks_.forget_all();
  }

  void select_node(const ir::Origin& node) { builder_.set_origin(node.line); }

  const ir::Function& source_;
  Builder builder_;
  Holdings holdings_;
  std::unordered_map<const ir::Load*, Vector> channels_;  // Loaded with an earlier one.
  std::vector<Vector> vectors_;                           // By ir::Vec, from its first appearance.
  LaneMasks masks_;
};

}  // namespace

MachineFunction select_instructions(const ir::Function& function, Isa isa) {
  return Selector(function, isa).run();
}

}  // namespace kirsch::core::x86

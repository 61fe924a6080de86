#include "support/ir_interpreter.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "interpret/evaluate.h"
#include "ir/library.h"

namespace kirsch::core {
namespace {

class Activation {
 public:
  Activation(const ir::Module& module, int number, std::vector<u64> parameters,
             std::optional<FailedCheck>& failed)
      : module_(module),
        function_(module.functions[number]),
        registers_(std::move(parameters)),
        failed_(failed) {
    registers_.resize(function_.register_count);
    for (const ir::VectorInfo& info : function_.vectors)
      vectors_.emplace_back().fill(info.constant.value_or(0));
  }

  void run() { run(function_.body); }

 private:
  using LaneBits = std::array<u64, 64>;

  void run(const ir::Block& block) {
    for (const ir::Statement& statement : block)
      std::visit([this](const auto& node) { step(node); }, statement.node);
  }

  DType type_of(ir::Vec vector) { return function_.vectors[vector.id].type; }
  int lanes_of(ir::Vec vector) { return function_.vectors[vector.id].lanes; }
  u64 at(ir::Vec vector, int lane) { return vector.id < 0 ? 0 : vectors_[vector.id][lane]; }
  u64 bits(const ir::Scalar& scalar) {
    return (scalar.reg.id < 0 ? 0 : registers_[scalar.reg.id]) + scalar.constant;
  }
  i64 number(const ir::Scalar& scalar) { return static_cast<i64>(bits(scalar)); }
  bool is_active(const ir::Lanes& lanes, int lane) {
    return lane >= lanes.first && lane >= number(lanes.start) && lane < number(lanes.end);
  }

  void set(ir::Vec result, const auto& bits_in) {
    LaneBits lanes{};
    for (int lane = 0; lane < lanes_of(result); ++lane) lanes[lane] = bits_in(lane);
    vectors_[result.id] = lanes;
  }

  void* pointer(const ir::Address& address, u64 offset) {
    return std::bit_cast<void*>(registers_[address.base.id] + address.displacement + offset);
  }

  void load(ir::Vec result, const ir::Address& address, const ir::Lanes& lanes, const auto& offset_of) {
    set(result, [&](int lane) {
      u64 loaded = 0;
      if (is_active(lanes, lane))
        std::memcpy(&loaded, pointer(address, offset_of(lane)), bytes_of(type_of(result)));
      return type_of(result) == DType::Bool ? std::min<u64>(loaded, 1) : loaded;
    });
    registers_[address.base.id] += address.post_increment;
  }

  void step(const ir::Compute& node) {
    const DType type = type_of(node.result);
    set(node.result, [&](int lane) {
      std::array<u64, 4> arguments{};
      for (int i = 0; i < 4; ++i) arguments[i] = at(node.arguments[i], lane);
      if (node.op != Op::Library)
        return evaluate(node.op, type, type_of(node.arguments[0]), arguments, node.immediate);
      if (arguments[0] == 0) return arguments[3];
      const ir::LibraryFunction& callee = *ir::library_function(static_cast<Op>(node.immediate));
      const double a = to_double(arguments[1], type);
      return bits_of(
          callee.unary != nullptr ? callee.unary(a) : callee.binary(a, to_double(arguments[2], type)), type);
    });
  }
  void step(const ir::Load& node) {
    load(node.result, node.address, node.lanes, [&](u64 lane) { return lane * node.stride_bytes; });
  }
  void step(const ir::Store& node) {
    for (int lane = 0; lane < lanes_of(node.value); ++lane) {
      if (!is_active(node.lanes, lane)) continue;
      std::memcpy(pointer(node.address, static_cast<u64>(lane) * node.stride_bytes),
                  &vectors_[node.value.id][lane], bytes_of(type_of(node.value)));
    }
    registers_[node.address.base.id] += node.address.post_increment;
  }
  void step(const ir::StoreInterleaved& node) {
    const i64 bytes = bytes_of(type_of(node.values[0]));
    ir::Address channel = {node.address.base, node.address.displacement};
    for (const ir::Vec value : node.values) {
      step(ir::Store{value, channel, bytes * std::ssize(node.values), {0, {{}, lanes_of(value)}}});
      channel.displacement += bytes;
    }
    registers_[node.address.base.id] += node.address.post_increment;
  }
  void step(const ir::ScalarLoad& node) { step(ir::Load{node.result, node.address, 0, {0, {{}, 1}}}); }
  void step(const ir::BroadcastLoad& node) {
    step(ir::Load{node.result, node.address, 0, {0, {{}, lanes_of(node.result)}}});
  }
  void step(const ir::ScalarStore& node) { step(ir::Store{node.value, node.address, 0, {0, {{}, 1}}}); }
  void step(const ir::Gather& node) {
    load(node.result, node.address, node.lanes,
         [&](int lane) { return at(node.offsets, lane) * bytes_of(type_of(node.result)); });
  }
  void step(const ir::Prefetch& node) { registers_[node.address.base.id] += node.address.post_increment; }
  void step(const ir::Ramp& node) {
    set(node.result, [&](u64 lane) {
      return bits_of_integer(static_cast<i64>(bits(node.first) + (lane * node.step)), type_of(node.result));
    });
  }
  void step(const ir::FirstLane& node) { registers_[node.result.id] = at(node.value, 0); }
  void step(const ir::LoadInteger& node) {
    u64 bits = 0;
    std::memcpy(&bits, pointer(node.address, 0), bytes_of(node.type));
    registers_[node.result.id] = to_integer(bits, node.type);
    registers_[node.address.base.id] += node.address.post_increment;
  }
  void step(const ir::Blend& node) {
    set(node.result,
        [&](int lane) { return at(is_active(node.lanes, lane) ? node.active : node.inactive, lane); });
  }
  void step(const ir::Zip& node) {
    set(node.result, [&](int lane) {
      const int source = node.half == ir::Zip::Half::Even ? lane & ~node.group : lane | node.group;
      return at((lane & node.group) == 0 ? node.a : node.b, source);
    });
  }
  // Every emitter combines the two halves, again and again.
  void step(const ir::Fold& node) {
    const DType type = type_of(node.value);
    LaneBits lanes = vectors_[node.value.id];
    for (int half = lanes_of(node.value) / 2; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i)
        lanes[i] = evaluate(node.combine, type, type, {lanes[i], lanes[i + half]});
    }
    vectors_[node.result.id] = lanes;
  }
  void step(const ir::Require& node) {
    for (int lane = 0; lane < lanes_of(node.condition); ++lane) {
      if (is_active(node.lanes, lane) && at(node.condition, lane) == 0) failed_ = {node.check};
    }
  }
  void step(const ir::Arithmetic& node) {
    const u64 a = bits(node.a);
    const u64 b = bits(node.b);
    const bool is_less = number(node.a) < number(node.b);
    const u64 divisor = std::max<u64>(b, 1);
    const std::array<u64, 11> results = {a,
                                         a + b,
                                         a - b,
                                         a * b,
                                         a / divisor,
                                         a % divisor,
                                         is_less ? a : b,
                                         a & b,
                                         a == b ? 1U : 0U,
                                         is_less ? 1U : 0U,
                                         a < b ? 1U : 0U};
    registers_[node.result.id] = results[static_cast<std::size_t>(node.kind)];
  }
  void step(const ir::Loop& node) {
    for (i64 left = number(node.count); left > 0; --left) run(node.body);
  }
  void step(const ir::If& node) { run(registers_[node.condition.id] != 0 ? node.then : node.otherwise); }
  void call(int callee, std::vector<u64> parameters, const std::vector<ir::Scalar>& arguments) {
    for (const ir::Scalar& argument : arguments) parameters.push_back(bits(argument));
    Activation(module_, callee, std::move(parameters), failed_).run();
  }
  void step(const ir::Call& node) { call(node.function, {}, node.arguments); }
  void step(const ir::Parallel& node) {
    for (int task = 0; task < node.tasks; ++task) {
      const int seat = node.threads == 0 ? 0 : task % node.threads;
      call(node.function, {static_cast<u64>(task + (node.tasks * seat))}, node.arguments);
    }
  }
  void step(const ir::Origin& /*node*/) {}

  const ir::Module& module_;
  const ir::Function& function_;
  std::vector<u64> registers_;
  std::vector<LaneBits> vectors_;
  std::optional<FailedCheck>& failed_;
};

}  // namespace

std::optional<FailedCheck> interpret_ir(const ir::Module& module, const std::vector<u64>& parameters) {
  std::optional<FailedCheck> failed;
  Activation(module, static_cast<int>(module.functions.size()) - 1, parameters, failed).run();
  return failed;
}

}  // namespace kirsch::core

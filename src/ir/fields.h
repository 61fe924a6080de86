#pragma once

#include <type_traits>

#include "ir/ir.h"

namespace kirsch::core::ir {

// A field that its statement assigns: a Vec or a Reg.
template <class T>
struct Assigned {
  T target;
};

// Calls `visit` on each field of a statement's node, which may be const: first those that it reads, and
// then its result as an Assigned. A pass that treats all Vecs or all Addresses alike needs no list of nodes.
template <class Node, class Visitor>
void for_each_field(Node& node, Visitor&& visit) {
  const auto each = [&](auto&... fields) { (visit(fields), ...); };
  using Plain = std::remove_const_t<Node>;
  if constexpr (std::is_same_v<Plain, Compute>) {
    each(node.op, node.immediate, node.arguments[0], node.arguments[1], node.arguments[2], node.arguments[3]);
  } else if constexpr (std::is_same_v<Plain, Load>) {
    each(node.lanes, node.stride_bytes, node.address);
  } else if constexpr (std::is_same_v<Plain, Store>) {
    each(node.value, node.lanes, node.stride_bytes, node.is_streaming, node.address);
  } else if constexpr (std::is_same_v<Plain, StoreInterleaved>) {
    for (auto& value : node.values) each(value);
    each(node.address);
  } else if constexpr (std::is_same_v<Plain, ScalarLoad> || std::is_same_v<Plain, BroadcastLoad>) {
    each(node.address);
  } else if constexpr (std::is_same_v<Plain, ScalarStore>) {
    each(node.value, node.address);
  } else if constexpr (std::is_same_v<Plain, Gather>) {
    each(node.offsets, node.lanes, node.address);
  } else if constexpr (std::is_same_v<Plain, Prefetch>) {
    each(node.cache_level, node.address);
  } else if constexpr (std::is_same_v<Plain, Ramp>) {
    each(node.first, node.step);
  } else if constexpr (std::is_same_v<Plain, FirstLane>) {
    each(node.value);
  } else if constexpr (std::is_same_v<Plain, LoadInteger>) {
    each(node.type, node.address);
  } else if constexpr (std::is_same_v<Plain, Blend>) {
    each(node.active, node.inactive, node.lanes);
  } else if constexpr (std::is_same_v<Plain, Zip>) {
    each(node.a, node.b, node.group, node.half);
  } else if constexpr (std::is_same_v<Plain, Fold>) {
    each(node.combine, node.value);
  } else if constexpr (std::is_same_v<Plain, Require>) {
    each(node.condition, node.lanes, node.check, node.culprit);
  } else if constexpr (std::is_same_v<Plain, Arithmetic>) {
    each(node.kind, node.a);
    if (node.kind != Arithmetic::Kind::Copy) each(node.b);
  } else if constexpr (std::is_same_v<Plain, Loop>) {
    each(node.count, node.body);
  } else if constexpr (std::is_same_v<Plain, If>) {
    each(node.condition, node.then, node.otherwise, node.is_rare);
  } else if constexpr (std::is_same_v<Plain, Call> || std::is_same_v<Plain, Parallel>) {
    each(node.function);
    if constexpr (std::is_same_v<Plain, Parallel>) {
      each(node.tasks);
      each(node.threads);
    }
    for (auto& argument : node.arguments) each(argument);
  } else {
    static_assert(std::is_same_v<Plain, Origin>);
  }
  if constexpr (requires { node.result; }) {
    const Assigned<decltype(node.result)> assigned{node.result};
    visit(assigned);
  }
}

// Whether `lanes` is every lane of a vector of `count`, whatever the registers hold.
inline bool is_whole(const Lanes& lanes, int count) {
  return lanes.first == 0 && lanes.end.reg.id < 0 && lanes.end.constant >= count;
}

// Pointers and integers wrap.
constexpr i64 wrapping_add(i64 a, i64 b) { return static_cast<i64>(static_cast<u64>(a) + b); }
constexpr i64 wrapping_multiply(i64 a, i64 b) { return static_cast<i64>(static_cast<u64>(a) * b); }

}  // namespace kirsch::core::ir

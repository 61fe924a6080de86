#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/dtype.h"
#include "graph/op.h"

// The vector IR: structured loops over pointers and virtual registers. Registers are not in SSA form: an
// accumulator or a pointer is assigned many times, but always before it is read.
namespace kirsch::core::ir {

// A virtual vector register. Its type is in Function::vectors.
struct Vec {
  int id = -1;
  bool operator==(const Vec&) const = default;
};

// A virtual general register: a pointer or a signed 64-bit integer.
struct Reg {
  int id = -1;
  bool operator==(const Reg&) const = default;
};

// A register plus a constant; the constant alone if the register's id is -1.
struct Scalar {
  Reg reg;
  i64 constant = 0;
  bool operator==(const Scalar&) const = default;
};

struct VectorInfo {
  DType type = DType::F32;
  // A power of two, at least 2; lane_widths.h says how many there may be, and how wide they are. The vectors
  // of one statement have the same number of lanes.
  int lanes = 0;
  // A constant has these bits in every lane, and no statement assigns it. The emitter keeps it in the
  // data section, and in a register while registers last.
  std::optional<u64> constant = std::nullopt;
  bool operator==(const VectorInfo&) const = default;
};

// In bytes, with no alignment unless noted. `post_increment` is added to `base` after the access.
struct Address {
  Reg base;
  i64 displacement = 0;
  i64 post_increment = 0;
  bool operator==(const Address&) const = default;
};

// The lanes from `first` up to `end`. `first` < `end`. If `end` has a register, `first` is 0, and the
// end may have any value: none is active at 0 or below, and all at the number of lanes or above.
struct Lanes {
  int first = 0;
  Scalar end;
  // Only if `end` has a register: the lanes below this, from 0 to the number of lanes, are not active either.
  Scalar start = {};
  bool operator==(const Lanes&) const = default;
};

// A primitive Op on every lane. Convert to the same type is a copy.
struct Compute {
  Vec result;
  Op op = Op::Convert;
  std::array<Vec, 4> arguments;
  u64 immediate = 0;
};

// Lane i is at `address + i * stride_bytes`; any stride is allowed. Inactive lanes touch no memory, and
// load as zero. A bool in memory is a byte: any but 0 loads as true, and true stores as 1. A load whose
// stride is 2, 3 or 4 elements may read what lies between its active lanes.
struct Load {
  Vec result;
  Address address;
  i64 stride_bytes = 0;
  Lanes lanes;
};
struct Store {
  Vec value;
  Address address;
  i64 stride_bytes = 0;
  Lanes lanes;
  // Bypasses the caches. Set only for whole, contiguous vectors at addresses aligned to their size; the
  // emitter fences before the function returns.
  bool is_streaming = false;
};

// 2 to 4 whole vectors of one type. Lane i of `values[c]` goes to element `i * values.size() + c`.
struct StoreInterleaved {
  std::vector<Vec> values;
  Address address;
};

// One element, into lane 0 (the others become zero), into every lane, or out of lane 0.
struct ScalarLoad {
  Vec result;
  Address address;
};
struct BroadcastLoad {
  Vec result;
  Address address;
};
struct ScalarStore {
  Vec value;
  Address address;
};

// Lane i is at `address + offsets[i] * the element's bytes`. `offsets` is i64. Inactive as in Load.
struct Gather {
  Vec result;
  Address address;
  Vec offsets;
  Lanes lanes;
};

// Asks for a line to be brought to the first or the second cache level. It never faults.
struct Prefetch {
  Address address;
  int cache_level = 1;
};

// Lane i of an integer vector becomes `first + i * step`, which wraps.
struct Ramp {
  Vec result;
  Scalar first;
  i64 step = 0;
};

// Lane 0 of an i64 vector.
struct FirstLane {
  Reg result;
  Vec value;
};

// An integer in memory, extended as its type is.
struct LoadInteger {
  Reg result;
  Address address;
  DType type = DType::I64;
};

// The active lanes from `active`, the others from `inactive`.
struct Blend {
  Vec result;
  Vec active;
  Vec inactive;
  Lanes lanes;
};

// One step of a transposition, on groups of `group` lanes (a power of two below the number of lanes).
// With groups a0 a1 a2 a3 and b0 b1 b2 b3, Even gives a0 b0 a2 b2 and Odd gives a1 b1 a3 b3.
struct Zip {
  enum class Half : std::uint8_t { Even, Odd };
  Vec result;
  Vec a;
  Vec b;
  int group = 1;
  Half half = Half::Even;
};

// Combines all lanes, in a fixed order, into lane 0; the others become unspecified.
struct Fold {
  Vec result;
  Op combine = Op::Add;  // As in a Reduction.
  Vec value;
};

// If an active lane of the bool `condition` is false, records that check number `check` failed, with
// that lane of the integer `culprit` if there is one, and goes on.
struct Require {
  Vec condition;
  Lanes lanes;
  int check = 0;
  Vec culprit = {};
};

// Arithmetic on general registers. Divide and Remainder take a >= 0 and a constant b > 0; comparisons
// give 0 or 1. Copy ignores b.
struct Arithmetic {
  enum class Kind : std::uint8_t {
    Copy,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Minimum,
    And,
    Equal,
    Less,
    Below  // Less, without signs.
  };
  Reg result;
  Kind kind = Kind::Copy;
  Scalar a;
  Scalar b;
};

struct Statement;
using Block = std::vector<Statement>;

// Runs `body` `count` times: never, if that is 0 or below. The count is read once.
struct Loop {
  Scalar count;
  Block body;
};

struct If {
  Reg condition;  // True unless 0.
  Block then;
  Block otherwise;
  bool is_rare = false;  // `then` seldom runs, so it may go out of line. There is no `otherwise`.
};

// Calls a function that comes earlier in the module. No vector register is live across a call.
struct Call {
  int function = 0;
  std::vector<Scalar> arguments;
};

// Calls a function `tasks` times on the thread pool, and waits. Its first parameter is the task's number,
// and `arguments` are the rest.
struct Parallel {
  int function = 0;
  int tasks = 0;
  std::vector<Scalar> arguments;
  // If it is not 0, only this many run at once, each in a seat that no other then has. The first parameter
  // is then `number + tasks * seat`.
  int threads = 0;
};

// The statements that follow, up to the next Origin or the end of the block, come from this line of the
// printed Impl, counted from 0 here and from 1 in print. It emits no code.
struct Origin {
  int line = 0;
};

struct Statement {
  std::variant<Compute, Load, Store, StoreInterleaved, ScalarLoad, BroadcastLoad, ScalarStore, Gather,
               Prefetch, Ramp, FirstLane, LoadInteger, Blend, Zip, Fold, Require, Arithmetic, Loop, If, Call,
               Parallel, Origin>
      node;
};

struct Function {
  // Parameter i arrives in Reg{i}, and may be assigned. The names are for listings.
  std::vector<std::string> parameters;
  int register_count = 0;
  std::vector<VectorInfo> vectors;
  Block body;
};

// The last function is the entry.
struct Module {
  std::vector<Function> functions;
};

}  // namespace kirsch::core::ir

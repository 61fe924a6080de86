#include "ir/verify.h"

#include <bit>
#include <stdexcept>
#include <utility>

#include "base/interrupts.h"
#include "graph/dot.h"
#include "ir/fields.h"
#include "ir/lane_widths.h"
#include "ir/library.h"
#include "ir/print.h"

namespace kirsch::core::ir {
namespace {

// The back ends check the lanes against their own instruction set.
constexpr Isa widest_isa = Isa::Avx512;

int argument_count(Op op) {
  switch (op) {
    case Op::Convert:
    case Op::Bitcast:
    case Op::Negate:
    case Op::Abs:
    case Op::Sqrt:
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Trunc:
    case Op::Not:
      return 1;
    case Op::MultiplyAdd:
    case Op::Select:
      return 3;
    case Op::Library:
      return 4;
    default:
      return 2;
  }
}

// Whether a primitive whose arguments have its result's type exists for that type.
bool is_defined_for(Op op, DType type) {
  const bool is_real = type == DType::F32 || type == DType::F64;
  switch (op) {
    case Op::Select:
      return true;
    case Op::Divide:
    case Op::MultiplyAdd:
    case Op::Sqrt:
    case Op::Lesser:
    case Op::Greater:
    case Op::Scale:
    case Op::Library:
      return is_real;
    case Op::FloorDivide:
    case Op::Modulo:
    case Op::ShiftLeft:
    case Op::ShiftRight:
      return is_integer(type);
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Not:
      return !is_float(type);
    case Op::AddHalves:
      return type == DType::I32;
    case Op::MultiplyHigh:
      return type == DType::U16;
    case Op::Subtract:
    case Op::Negate:
      return is_real || is_integer(type);
    default:
      return is_real || !is_float(type);
  }
}

class Verifier {
 public:
  Verifier(const Module& module, int number)
      : module_(module),
        number_(number),
        function_(module.functions[number]),
        is_vector_assigned_(function_.vectors.size()) {}

  void run() {
    expect(std::cmp_less_equal(function_.parameters.size(), function_.register_count),
           "there are more parameters than registers");
    is_register_assigned_.assign(function_.parameters.size(), true);
    is_register_assigned_.resize(function_.register_count);
    check_block(function_.body);
  }

 private:
  void expect(bool holds, std::string_view problem) const {
    if (holds) return;
    throw std::logic_error(fmt::format("internal error in Kirsch: bad vector IR in f{}: {}{}", number_,
                                       problem,
                                       statement_ == nullptr ? "" : ": " + print(*statement_, function_)));
  }

  void check_block(const Block& block) {
    for (const Statement& statement : block) {
      note_progress();
      statement_ = &statement;
      lanes_ = 0;
      std::visit(
          [this](const auto& node) {
            for_each_field(node, [this](const auto& field) { check_field(field); });
            check_node(node);
          },
          statement.node);
    }
  }

  const VectorInfo& info(Vec vector) {
    expect(vector.id >= 0 && std::cmp_less(vector.id, function_.vectors.size()), "a vector does not exist");
    const VectorInfo& found = function_.vectors[vector.id];
    expect(found.lanes >= 2 && std::has_single_bit(static_cast<unsigned>(found.lanes)) &&
               found.lanes <= most_lanes_of(found.type, widest_isa),
           "a vector has an impossible number of lanes");
    expect(lanes_ == 0 || lanes_ == found.lanes, "the vectors differ in lanes");
    lanes_ = found.lanes;
    return found;
  }
  DType type_of(Vec vector) { return info(vector).type; }
  void expect_exists(Reg reg) const {
    expect(reg.id >= 0 && reg.id < function_.register_count, "a register does not exist");
  }

  void check_field(Vec vector) {
    if (vector.id < 0) return;
    expect(info(vector).constant || is_vector_assigned_[vector.id], "a vector is read before it is assigned");
  }
  void check_field(Reg reg) {
    expect_exists(reg);
    expect(is_register_assigned_[reg.id], "a register is read before it is assigned");
  }
  void check_field(const Assigned<Vec>& result) {
    expect(!info(result.target).constant, "a constant is assigned");
    is_vector_assigned_[result.target.id] = true;
  }
  void check_field(const Assigned<Reg>& result) {
    expect_exists(result.target);
    is_register_assigned_[result.target.id] = true;
  }
  void check_field(const Scalar& scalar) {
    if (scalar.reg.id != -1) check_field(scalar.reg);
  }
  void check_field(const Address& address) { check_field(address.base); }
  void check_field(const Lanes& lanes) {
    check_field(lanes.end);
    check_field(lanes.start);
    expect(lanes.end.reg.id >= 0
               ? lanes.first == 0
               : lanes.start == Scalar{} && lanes.first >= 0 && lanes.first < lanes.end.constant,
           "the range of lanes is malformed");
  }
  void check_field(const Block& block) { check_block(block); }
  void check_field(const auto& /*number*/) {}

  void check_node(const Compute& node) {
    expect(node.op >= Op::Convert && !is_function(node.op), "the operation is no primitive");
    const DType type = type_of(node.result);
    const auto argument = [&](int position) { return type_of(node.arguments.at(position)); };
    if (node.op == Op::Convert) {
      argument(0);
    } else if (node.op == Op::Bitcast) {
      expect(bytes_of(type) >= 4 && bytes_of(type) == bytes_of(argument(0)),
             "the sizes do not fit a bitcast");
    } else if (node.op >= Op::Equal && node.op <= Op::LessEqual) {
      expect(type == DType::Bool && argument(0) == argument(1), "the types do not fit a comparison");
    } else if (node.op == Op::WidenBytes) {
      expect(type == DType::I32 && (argument(0) == DType::I16 || argument(0) == DType::U16),
             "the types do not fit a widening");
    } else if (node.op == Op::Dot) {
      check_dot(node);
    } else {
      expect(is_defined_for(node.op, type), "the operation does not exist for this type");
      const bool has_condition = node.op == Op::Select || node.op == Op::Library;
      const int unused = node.op == Op::Library && is_unary_library_call(node) ? 2 : -1;
      for (int i = 0; i < argument_count(node.op); ++i) {
        const DType wanted = i == 0 && has_condition ? DType::Bool : type;
        expect(i == unused || argument(i) == wanted, "an argument has the wrong type");
      }
    }
  }
  void check_dot(const Compute& node) {
    expect(node.immediate < dot_table.size(), "there is no such dot product");
    const auto [a, b, addend, unused] = node.arguments;
    expect((addend.id >= 0) == info_of(static_cast<Dot>(node.immediate)).has_addend,
           "the number of arguments is wrong");
    for (const Vec word : {node.result, a, b, addend.id >= 0 ? addend : a})
      expect(type_of(word) == DType::I32, "a word is not i32");
  }
  [[nodiscard]] bool is_unary_library_call(const Compute& node) const {
    const LibraryFunction* callee = library_function(static_cast<Op>(node.immediate));
    expect(callee != nullptr, "the C library has no such function");
    return callee != nullptr && callee->unary != nullptr;
  }
  void check_node(const Store& node) {
    const VectorInfo& value = info(node.value);
    expect(!node.is_streaming ||
               (is_whole(node.lanes, value.lanes) && node.stride_bytes == bytes_of(value.type)),
           "a streaming store is not whole and contiguous");
  }
  void check_node(const StoreInterleaved& node) {
    expect(node.values.size() >= 2 && node.values.size() <= 4, "there are not 2 to 4 vectors");
    for (const Vec value : node.values) expect_same_type(node.values[0], value, value);
  }
  void check_node(const ScalarStore& node) { info(node.value); }
  void check_node(const Gather& node) { expect(type_of(node.offsets) == DType::I64, "offsets are not i64"); }
  void check_node(const Prefetch& node) {
    expect(node.cache_level == 1 || node.cache_level == 2, "the cache level is not 1 or 2");
  }
  void check_node(const Ramp& node) { expect(is_integer(type_of(node.result)), "it is no integer"); }
  void check_node(const FirstLane& node) { expect(type_of(node.value) == DType::I64, "it is not i64"); }
  void check_node(const LoadInteger& node) { expect(is_integer(node.type), "it is no integer"); }
  void check_node(const Blend& node) { expect_same_type(node.result, node.active, node.inactive); }
  void check_node(const Zip& node) {
    expect_same_type(node.result, node.a, node.b);
    expect(std::has_single_bit(static_cast<unsigned>(node.group)) && node.group < lanes_,
           "the group is no power of two below the number of lanes");
  }
  void check_node(const Fold& node) {
    expect_same_type(node.result, node.value, node.value);
    const bool is_arithmetic =
        (node.combine > Op::Bitcast && node.combine < Op::Equal) || node.combine == Op::AddHalves;
    expect(is_arithmetic && argument_count(node.combine) == 2 &&
               is_defined_for(node.combine, type_of(node.value)),
           "the operation cannot combine this type");
  }
  void check_node(const Require& node) { expect(type_of(node.condition) == DType::Bool, "it is not bool"); }
  void check_node(const Arithmetic& node) {
    if (node.kind != Arithmetic::Kind::Divide && node.kind != Arithmetic::Kind::Remainder) return;
    expect(node.b.reg.id < 0 && node.b.constant > 0, "the divisor is no positive constant");
  }
  void check_node(const Call& node) { expect_callable(node.function, node.arguments.size()); }
  void check_node(const Parallel& node) { expect_callable(node.function, node.arguments.size() + 1); }
  // The other nodes have no rule beyond those of their fields.
  void check_node(const auto& /*node*/) {}

  void expect_same_type(Vec a, Vec b, Vec c) {
    expect(type_of(a) == type_of(b) && type_of(a) == type_of(c), "the vectors differ in type");
  }
  void expect_callable(int callee, std::size_t argument_total) const {
    expect(callee >= 0 && callee < number_, "the function called does not come earlier");
    expect(module_.functions[callee].parameters.size() == argument_total, "the number of arguments is wrong");
  }

  const Module& module_;
  int number_;
  const Function& function_;
  std::vector<bool> is_vector_assigned_;
  std::vector<bool> is_register_assigned_;
  const Statement* statement_ = nullptr;
  int lanes_ = 0;  // Of the statement's vectors, once one has been seen.
};

}  // namespace

void verify(const Module& module) {
  KIRSCH_CHECK(!module.functions.empty());
  for (int number = 0; std::cmp_less(number, module.functions.size()); ++number)
    Verifier(module, number).run();
}

}  // namespace kirsch::core::ir

#include "ir/fingerprint.h"

#include "base/interrupts.h"
#include "ir/fields.h"

namespace kirsch::core::ir {
namespace {

// Writes each number in groups of seven bits, and each list with its length or an end mark.
class FingerprintWriter {
 public:
  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void operator()(Number number) {
    // The commonest negative number is -1, for no register.
    u64 rest = static_cast<u64>(number) + 1;
    for (; rest >= 0x80; rest >>= 7) bytes_.push_back(static_cast<char>(rest | 0x80));
    bytes_.push_back(static_cast<char>(rest));
  }
  void operator()(Vec vector) { write(vector.id); }
  void operator()(Reg reg) { write(reg.id); }
  void operator()(const Scalar& scalar) { write(scalar.reg, scalar.constant); }
  void operator()(const Address& at) { write(at.base, at.displacement, at.post_increment); }
  void operator()(const Lanes& lanes) { write(lanes.first, lanes.end, lanes.start); }
  template <class T>
  void operator()(const Assigned<T>& result) {
    write(result.target);
  }

  void operator()(const Block& block) {
    for (const Statement& statement : block) {
      note_progress();
      if (std::holds_alternative<Origin>(statement.node)) continue;
      write(statement.node.index());
      std::visit(
          [this](const auto& node) {
            if constexpr (requires { node.function; }) write(node.arguments.size());
            if constexpr (requires { node.values; }) write(node.values.size());
            for_each_field(node, *this);
          },
          statement.node);
    }
    write(-1);
  }

  void operator()(const Function& function) {
    write(function.parameters.size(), function.register_count, function.vectors.size());
    for (const VectorInfo& info : function.vectors) {
      write(info.type, info.lanes, info.constant.has_value());
      if (info.constant) write(*info.constant);
    }
    write(function.body);
  }

  std::string take() { return std::move(bytes_); }

 private:
  void write(const auto&... fields) { ((*this)(fields), ...); }

  std::string bytes_;
};

}  // namespace

std::string fingerprint(const Module& module) {
  FingerprintWriter writer;
  for (const Function& function : module.functions) writer(function);
  return writer.take();
}

}  // namespace kirsch::core::ir

#include "ir/print.h"

#include <utility>

#include "graph/dot.h"

namespace kirsch::core::ir {
namespace {

std::string signed_term(i64 constant) {
  if (constant == 0) return "";
  return constant > 0 ? fmt::format(" + {}", constant) : fmt::format(" - {}", -static_cast<u64>(constant));
}

class StatementPrinter {
 public:
  explicit StatementPrinter(const Function& function) : function_(function) {}

  std::string operator()(const Compute& node) const {
    std::string line = define(node.result, name_of(node.op));
    if (node.op == Op::Library) line += fmt::format(" {}", name_of(static_cast<Op>(node.immediate)));
    if (node.op == Op::Dot && node.immediate < dot_table.size())
      line += fmt::format(" {}", dot_table.at(node.immediate).name);
    const char* separator = " ";
    for (const Vec argument : node.arguments) {
      if (argument.id >= 0) line += std::exchange(separator, ", ") + text(argument);
    }
    return line;
  }
  std::string operator()(const Load& node) const {
    return fmt::format("{} {}{}{}", define(node.result, "load"), text(node.address),
                       stride(node.stride_bytes, node.result), text(node.lanes, node.result));
  }
  std::string operator()(const Store& node) const {
    return fmt::format("{} {}, {}{}{}", node.is_streaming ? "stream" : "store", text(node.value),
                       text(node.address), stride(node.stride_bytes, node.value),
                       text(node.lanes, node.value));
  }
  std::string operator()(const StoreInterleaved& node) const {
    std::string line = "store_interleaved ";
    for (const Vec value : node.values) line += text(value) + ", ";
    return line + text(node.address);
  }
  std::string operator()(const ScalarLoad& node) const {
    return fmt::format("{} {}", define(node.result, "scalar_load"), text(node.address));
  }
  std::string operator()(const BroadcastLoad& node) const {
    return fmt::format("{} {}", define(node.result, "broadcast_load"), text(node.address));
  }
  std::string operator()(const ScalarStore& node) const {
    return fmt::format("scalar_store {}, {}", text(node.value), text(node.address));
  }
  std::string operator()(const Gather& node) const {
    return fmt::format("{} {}, {}{}", define(node.result, "gather"), text(node.address), text(node.offsets),
                       text(node.lanes, node.result));
  }
  std::string operator()(const Prefetch& node) const {
    return fmt::format("prefetch {} to L{}", text(node.address), node.cache_level);
  }
  std::string operator()(const Ramp& node) const {
    return fmt::format("{} {} step {}", define(node.result, "ramp"), text(node.first), node.step);
  }
  std::string operator()(const FirstLane& node) const {
    return fmt::format("{} = first_lane {}", text(node.result), text(node.value));
  }
  std::string operator()(const LoadInteger& node) const {
    return fmt::format("{} = load_{} {}", text(node.result), name_of(node.type), text(node.address));
  }
  std::string operator()(const Blend& node) const {
    return fmt::format("{} {}, {}{}", define(node.result, "blend"), text(node.active), text(node.inactive),
                       text(node.lanes, node.result));
  }
  std::string operator()(const Zip& node) const {
    return fmt::format("{} {}, {} by {}",
                       define(node.result, node.half == Zip::Half::Even ? "zip_even" : "zip_odd"),
                       text(node.a), text(node.b), node.group);
  }
  std::string operator()(const Fold& node) const {
    return fmt::format("{} {} {}", define(node.result, "fold"), name_of(node.combine), text(node.value));
  }
  std::string operator()(const Require& node) const {
    return fmt::format("require {}{} else check {}{}", text(node.condition), text(node.lanes, node.condition),
                       node.check, node.culprit.id < 0 ? "" : " of " + text(node.culprit));
  }
  std::string operator()(const Arithmetic& node) const {
    constexpr std::array signs = {"", "+", "-", "*", "/", "%", "min", "&", "==", "<", "below"};
    if (node.kind == Arithmetic::Kind::Copy) return fmt::format("{} = {}", text(node.result), text(node.a));
    return fmt::format("{} = {} {} {}", text(node.result), term(node.a),
                       signs.at(static_cast<std::size_t>(node.kind)), term(node.b));
  }
  std::string operator()(const Loop& node) const { return fmt::format("loop {}:", text(node.count)); }
  std::string operator()(const If& node) const {
    return fmt::format("if {}{}:", node.is_rare ? "rarely " : "", text(node.condition));
  }
  std::string operator()(const Call& node) const {
    return fmt::format("call f{}({})", node.function, text(node.arguments));
  }
  std::string operator()(const Parallel& node) const {
    return fmt::format("parallel {} x f{}({}){}", node.tasks, node.function, text(node.arguments),
                       node.threads == 0 ? "" : fmt::format(" on {} threads", node.threads));
  }
  std::string operator()(const Origin& node) const { return fmt::format("# line {}", node.line + 1); }

 private:
  [[nodiscard]] VectorInfo info_of(Vec vector) const {
    const bool exists = vector.id >= 0 && std::cmp_less(vector.id, function_.vectors.size());
    return exists ? function_.vectors[vector.id] : VectorInfo{};
  }
  [[nodiscard]] std::string define(Vec result, std::string_view operation) const {
    const VectorInfo info = info_of(result);
    return fmt::format("v{}: {}x{} = {}", result.id, name_of(info.type), info.lanes, operation);
  }
  [[nodiscard]] std::string text(Vec vector) const {
    const VectorInfo info = info_of(vector);
    return info.constant ? print_scalar(*info.constant, info.type) : fmt::format("v{}", vector.id);
  }
  [[nodiscard]] std::string text(Reg reg) const {
    const bool is_parameter = reg.id >= 0 && std::cmp_less(reg.id, function_.parameters.size());
    return is_parameter ? function_.parameters[reg.id] : fmt::format("r{}", reg.id);
  }
  [[nodiscard]] std::string text(const Scalar& scalar) const {
    if (scalar.reg.id < 0) return std::to_string(scalar.constant);
    return text(scalar.reg) + signed_term(scalar.constant);
  }
  [[nodiscard]] std::string term(const Scalar& scalar) const {
    return scalar.reg.id >= 0 && scalar.constant != 0 ? fmt::format("({})", text(scalar)) : text(scalar);
  }
  [[nodiscard]] std::string text(const std::vector<Scalar>& scalars) const {
    std::string list;
    for (const Scalar& scalar : scalars) list += (list.empty() ? "" : ", ") + text(scalar);
    return list;
  }
  [[nodiscard]] std::string text(const Address& address) const {
    const std::string place = fmt::format("[{}{}]", text(address.base), signed_term(address.displacement));
    return address.post_increment == 0 ? place : fmt::format("{} += {}", place, address.post_increment);
  }
  [[nodiscard]] std::string text(const Lanes& lanes, Vec vector) const {
    if (lanes == Lanes{0, {{}, info_of(vector).lanes}}) return "";
    return fmt::format(" lanes {}..{}", term({lanes.start.reg, lanes.start.constant + lanes.first}),
                       term(lanes.end));
  }
  [[nodiscard]] std::string stride(i64 bytes, Vec vector) const {
    return bytes == bytes_of(info_of(vector).type) ? "" : fmt::format(" stride {}", bytes);
  }

  const Function& function_;
};

void print_block(const Block& block, const Function& function, int depth, std::string& out) {
  const std::string indent(2 * static_cast<std::size_t>(depth), ' ');
  for (const Statement& statement : block) {
    out += fmt::format("{}{}\n", indent, print(statement, function));
    if (const auto* loop = std::get_if<Loop>(&statement.node)) {
      print_block(loop->body, function, depth + 1, out);
    } else if (const auto* branch = std::get_if<If>(&statement.node)) {
      print_block(branch->then, function, depth + 1, out);
      if (!branch->otherwise.empty()) out += indent + "else:\n";
      print_block(branch->otherwise, function, depth + 1, out);
    }
  }
}

}  // namespace

std::string print(const Module& module) {
  std::string out;
  int number = 0;
  for (const Function& function : module.functions) {
    out += fmt::format("{}function f{}(", number == 0 ? "" : "\n", number);
    ++number;
    const char* separator = "";
    for (const std::string& name : function.parameters) out += std::exchange(separator, ", ") + name;
    out += "):\n";
    print_block(function.body, function, 1, out);
  }
  return out;
}

std::string print(const Statement& statement, const Function& function) {
  return std::visit(StatementPrinter(function), statement.node);
}

}  // namespace kirsch::core::ir

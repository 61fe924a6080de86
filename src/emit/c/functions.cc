#include "emit/c/functions.h"

#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "base/interrupts.h"
#include "emit/c/accesses.h"
#include "emit/c/conversions.h"
#include "emit/c/interleaving.h"
#include "emit/c/operations.h"
#include "emit/c/shuffles.h"
#include "emit/c/text.h"
#include "emit/c/variables.h"
#include "emit/c/words.h"
#include "emit/holdings.h"
#include "ir/fields.h"
#include "ir/lane_widths.h"
#include "ir/passes.h"

namespace kirsch::core::c {
namespace {

struct Expression {
  std::string text;
  Shape shape;
};

class FunctionWriter {
 public:
  FunctionWriter(const ir::Function& function, const ModuleStyle& style, Prelude& prelude)
      : function_(function),
        style_(style),
        prelude_(prelude),
        uses_(find_variable_uses(function_)),
        holdings_(function),
        is_register_declared_(function.register_count),
        shapes_(function.vectors.size()) {}

  std::string write(int number) {
    std::string parameters = style_.threads == Threads::Host ? "const struct host *host" : "";
    if (style_.threads == Threads::Host) opening_ += "  (void)host;\n";
    for (int id = 0; std::cmp_less(id, function_.parameters.size()); ++id) {
      parameters += fmt::format("{}uint64_t {}", parameters.empty() ? "" : ", ", name_of(ir::Reg{id}));
      is_register_declared_[id] = true;
      if (!uses_.registers[id].is_read) opening_ += fmt::format("  (void){};\n", name_of(ir::Reg{id}));
    }
    write_block(function_.body);
    if (needs_fence_) body_ += "  _mm_sfence();\n";
    return fmt::format("\nKIRSCH_FUNCTION int {}{}({}) {{\n  int failed = 0;\n{}{}  return failed;\n}}\n",
                       style_.prefix, number, parameters.empty() ? "void" : parameters, opening_, body_);
  }

 private:
  // Writes a line of code, after the comments that were waiting for one.
  void line(std::string_view text) {
    note_progress();
    const std::string indent(2 * static_cast<std::size_t>(depth_), ' ');
    for (; origins_shown_ < origins_.size(); ++origins_shown_) {
      body_ += fmt::format("{}{}\n", indent, comment(style_.impl_lines[origins_[origins_shown_]]));
    }
    body_ += fmt::format("{}{}\n", indent, text);
  }

  void write_block(const ir::Block& block) {
    ++depth_;
    updated_.clear();
    for (const ir::Statement& statement : block)
      std::visit([this](const auto& node) { write_node(node); }, statement.node);
    origins_.resize(origins_shown_);
    updated_.clear();
    --depth_;
  }

  [[nodiscard]] std::string name_of(ir::Reg reg) const {
    if (std::cmp_less(reg.id, function_.parameters.size()))
      return identifier(fmt::format("p{}_", reg.id), function_.parameters[reg.id]);
    return fmt::format("r{}", reg.id);
  }
  [[nodiscard]] std::string text_of(const ir::Scalar& scalar) const {
    return scalar.reg.id < 0 ? integer_literal(scalar.constant)
                             : name_of(scalar.reg) + added(scalar.constant);
  }
  [[nodiscard]] std::string term_of(const ir::Scalar& scalar) const {
    return scalar.reg.id >= 0 && scalar.constant != 0 ? fmt::format("({})", text_of(scalar))
                                                      : text_of(scalar);
  }
  [[nodiscard]] std::string signed_text_of(const ir::Scalar& scalar) const {
    return (scalar.reg.id < 0 ? "" : "(int64_t)") + term_of(scalar);
  }
  [[nodiscard]] std::string range_of(const ir::Lanes& lanes) const {
    return fmt::format("{}, {}", signed_text_of({lanes.start.reg, lanes.start.constant + lanes.first}),
                       signed_text_of(lanes.end));
  }

  [[nodiscard]] Shape declared_shape(ir::Vec vector) const {
    const ir::VectorInfo& info = function_.vectors[vector.id];
    KIRSCH_CHECK(info.lanes <= most_lanes_of(info.type, prelude_.isa()));
    return {info.type, info.lanes, lane_bytes_in(info.type, info.lanes, prelude_.isa())};
  }
  // C's compilers see for themselves what else a Holding would save.
  [[nodiscard]] bool is_widened(ir::Vec vector) const { return holdings_.of(vector) == Holding::Widened; }

  [[nodiscard]] Access access_of(ir::Vec vector, const ir::Address& address, i64 stride_bytes = 0,
                                 const ir::Lanes& lanes = {0, {{}, 1}}) const {
    return {declared_shape(vector), text_of({address.base, address.displacement}), stride_bytes, lanes,
            range_of(lanes)};
  }

  // A bool is brought to lanes of `bool_bytes`, if that is given.
  Expression read(ir::Vec vector, int bool_bytes = 0) {
    const ir::VectorInfo& info = function_.vectors[vector.id];
    Shape shape = shapes_[vector.id].value_or(declared_shape(vector));
    if (!info.constant) return resized({fmt::format("v{}", vector.id), shape}, bool_bytes);
    if (info.type == DType::Bool && bool_bytes != 0) shape.lane_bytes = bool_bytes;
    return {fmt::format("{}({})", splat(prelude_, shape), literal(prelude_, *info.constant, info.type)),
            shape};
  }

  Expression resized(Expression value, int bool_bytes) {
    if (value.shape.type != DType::Bool || bool_bytes == 0 || bool_bytes == value.shape.lane_bytes)
      return value;
    const Shape shape = {DType::Bool, value.shape.lanes, bool_bytes};
    if (!prelude_.has_bool_widths()) return {value.text, shape};
    return {fmt::format("{}({})", conversion(prelude_, value.shape, shape), value.text), shape};
  }

  struct Declaration {
    std::string type;  // Empty if the variable is declared already.
    VariableUse use;
  };

  void write_assignment(const std::string& name, const std::string& value, const Declaration& declaration) {
    const auto& [type, use] = declaration;
    if (!type.empty() && !use.is_local) opening_ += fmt::format("  {} {} = {{0}};\n", type, name);
    if (value != name)
      line(fmt::format("{}{} = {};", type.empty() || !use.is_local ? "" : type + " ", name, value));
    if (!type.empty() && !use.is_read) line(fmt::format("(void){};", name));
  }

  void assign(ir::Vec vector, const Expression& value) {
    if (!is_widened(vector)) return hold(vector, value);
    hold(vector,
         {fmt::format("{}({})", widening(prelude_, value.shape), value.text), value.shape.as(DType::I32)});
  }

  // A bool keeps the width of the first value that it is given.
  void hold(ir::Vec vector, const Expression& value) {
    const bool is_new = !shapes_[vector.id];
    if (is_new) shapes_[vector.id] = value.shape;
    if (!is_new && value.shape.type != DType::Bool && !prelude_.is_plain()) updated_.insert(vector.id);
    write_assignment(fmt::format("v{}", vector.id), resized(value, shapes_[vector.id]->lane_bytes).text,
                     {is_new ? prelude_.type(value.shape) : "", uses_.vectors[vector.id]});
  }

  void assign(ir::Reg reg, const std::string& value) {
    write_assignment(name_of(reg), value,
                     {is_register_declared_[reg.id] ? "" : "uint64_t", uses_.registers[reg.id]});
    is_register_declared_[reg.id] = true;
  }

  // A bool among the arguments is made as wide as `shape`.
  Expression call(const std::string& function, Shape shape, std::span<const ir::Vec> arguments) {
    std::string list;
    for (const ir::Vec argument : arguments) {
      if (argument.id >= 0) list += (list.empty() ? "" : ", ") + read(argument, shape.lane_bytes).text;
    }
    return {fmt::format("{}({})", function, list), shape};
  }

  [[nodiscard]] bool is_constant_number(ir::Vec vector) const {
    const ir::VectorInfo& info = function_.vectors[vector.id];
    return info.constant && !std::isnan(to_double(*info.constant, info.type));
  }

  // Minimum and Maximum of floats are cheapest with a constant or the accumulator first.
  [[nodiscard]] ir::Compute arranged(ir::Compute node) const {
    if ((node.op != Op::Minimum && node.op != Op::Maximum) || !is_float(declared_shape(node.result).type))
      return node;
    auto& [a, b, c, d] = node.arguments;
    if (is_constant_number(b) || (b == node.result && !is_constant_number(a))) std::swap(a, b);
    if (is_constant_number(a) && prelude_.is_x86())
      node.op = node.op == Op::Minimum ? Op::Lesser : Op::Greater;
    return node;
  }

  Expression expression_of(const ir::Compute& node) {
    const auto [a, b, c, d] = node.arguments;
    const DType type = declared_shape(node.result).type;
    const ir::Vec typical = node.op == Op::Select || node.op == Op::Library ? b : a;
    const Shape shape = shapes_[typical.id].value_or(declared_shape(typical));
    const Shape result = shape.as(type);
    if (node.op == Op::Convert || node.op == Op::Bitcast) {
      if (shape.type == type) return read(a);
      return {
          call((node.op == Op::Convert ? conversion : bitcast)(prelude_, shape, result), shape, std::array{a})
              .text,
          result};
    }
    if (node.op == Op::Dot)
      return call(dot(prelude_, static_cast<Dot>(node.immediate), shape), shape, node.arguments);
    if (node.op == Op::WidenBytes)
      return is_widened(a) ? read(a)
                           : Expression{call(widening(prelude_, shape), shape, std::array{a}).text, result};
    if (node.op == Op::Library) {
      return call(library_call(prelude_, static_cast<Op>(node.immediate), shape), shape,
                  std::array{a, b, c.id < 0 ? b : c, d});
    }
    if (node.op >= Op::Add && node.op <= Op::Divide && is_float(type) && !prelude_.is_plain()) {
      return {fmt::format("{} {} {}", read(a).text,
                          "+-*/"[static_cast<int>(node.op) - static_cast<int>(Op::Add)], read(b).text),
              shape};
    }
    return {call(operation(prelude_, node.op, shape), shape, node.arguments).text, result};
  }

  void write_node(const ir::Compute& node) { assign(node.result, expression_of(arranged(node))); }

  void write_node(const ir::Load& node) {
    const Access access = access_of(node.result, node.address, node.stride_bytes, node.lanes);
    if (is_widened(node.result))
      return hold(node.result, {load_widened(prelude_, access), access.shape.as(DType::I32)});
    assign(node.result, {load(prelude_, access), access.shape});
  }

  void write_node(const ir::Store& node) {
    const Access access = access_of(node.value, node.address, node.stride_bytes, node.lanes);
    const std::string value = read(node.value, access.shape.lane_bytes).text;
    line((node.is_streaming ? store_streaming : store)(prelude_, access, value) + ";");
    needs_fence_ |= node.is_streaming && prelude_.is_x86();
  }

  void write_node(const ir::StoreInterleaved& node) {
    const Access access = access_of(node.values[0], node.address);
    std::vector<std::string> values;
    for (const ir::Vec value : node.values) values.push_back(read(value, access.shape.lane_bytes).text);
    line(store_interleaved(prelude_, access.shape, access.address, values) + ";");
  }

  void write_node(const ir::ScalarLoad& node) {
    write_node(ir::Load{node.result, node.address, 0, {0, {{}, 1}}});
  }
  void write_node(const ir::ScalarStore& node) {
    write_node(ir::Store{node.value, node.address, 0, {0, {{}, 1}}});
  }

  void write_node(const ir::BroadcastLoad& node) {
    const Access access = access_of(node.result, node.address);
    if (is_widened(node.result))
      return hold(node.result, {broadcast_widened(prelude_, access), access.shape.as(DType::I32)});
    assign(node.result, {broadcast(prelude_, access), access.shape});
  }

  void write_node(const ir::Gather& node) {
    const Access access = access_of(node.result, node.address, 0, node.lanes);
    assign(node.result, {gather(prelude_, access, read(node.offsets).text), access.shape});
  }

  void write_node(const ir::Prefetch& node) {
    const std::string address = text_of({node.address.base, node.address.displacement});
    line(prelude_.is_plain()
             ? fmt::format("(void)({}); /* A prefetch. */", address)
             : fmt::format("__builtin_prefetch(KIRSCH_AT({}), 0, {});", address, 4 - node.cache_level));
  }

  void write_node(const ir::Ramp& node) {
    const Shape shape = declared_shape(node.result);
    assign(node.result,
           {fmt::format("{}({}, {})", ramp(prelude_, shape), text_of(node.first), integer_literal(node.step)),
            shape});
  }

  void write_node(const ir::FirstLane& node) {
    const Expression value = read(node.value);
    assign(node.result, "(uint64_t)" + prelude_.lane(value.text, value.shape, "0"));
  }

  void write_node(const ir::LoadInteger& node) {
    assign(node.result, fmt::format("(uint64_t)*(const {} *)(uintptr_t)({})", memory_type(node.type),
                                    text_of({node.address.base, node.address.displacement})));
  }

  void write_node(const ir::Blend& node) {
    const auto [active, shape] = read(node.active);
    assign(node.result, {fmt::format("{}({}({}), {}, {})", operation(prelude_, Op::Select, shape),
                                     lane_range(prelude_, shape), range_of(node.lanes), active,
                                     read(node.inactive, shape.lane_bytes).text),
                         shape});
  }

  void write_node(const ir::Zip& node) {
    const Shape shape = read(node.a).shape;
    assign(node.result, call(zip(prelude_, shape, node.group, node.half), shape, std::array{node.a, node.b}));
  }

  void write_node(const ir::Fold& node) {
    const Shape shape = read(node.value).shape;
    assign(node.result, call(fold(prelude_, shape, node.combine), shape, std::array{node.value}));
  }

  void write_node(const ir::Require& node) {
    const auto [condition, shape] = read(node.condition);
    const std::string fails = fmt::format("{}({}, {}({}))", operation(prelude_, Op::Less, shape), condition,
                                          lane_range(prelude_, shape), range_of(node.lanes));
    std::string report;
    if (node.culprit.id >= 0) {
      const auto [culprit, lanes] = read(node.culprit);
      report = style_.threads != Threads::Host
                   ? fmt::format(" (void){};", culprit)
                   : fmt::format(
                         " for (int i = 0; i < {}; ++i) if ({}) host->report(host, {}, (uint64_t){}, {:d});",
                         shape.lanes, prelude_.lane(fails, shape), node.check, prelude_.lane(culprit, lanes),
                         is_signed_integer(lanes.type));
    }
    line(fmt::format("if ({}({})) {{ failed = {};{} }}", any_lane(prelude_, shape), fails, node.check + 1,
                     report));
  }

  void write_node(const ir::Arithmetic& node) {
    using Kind = ir::Arithmetic::Kind;
    if (node.kind == Kind::Copy) return assign(node.result, text_of(node.a));
    const auto kind = static_cast<std::size_t>(node.kind);
    if (node.kind == Kind::Minimum || node.kind >= Kind::Equal) {
      static const std::map<Kind, std::pair<std::string, std::string_view>> helpers = {
          {Kind::Minimum, {"minimum_i64", "(int64_t)a < (int64_t)b ? a : b"}},
          {Kind::Equal, {"equal_i64", "a == b"}},
          {Kind::Less, {"less_i64", "(int64_t)a < (int64_t)b"}},
          {Kind::Below, {"less_u64", "a < b"}}};
      const auto& [name, body] = helpers.at(node.kind);
      prelude_.once(name, fmt::format("KIRSCH_INLINE uint64_t {}(uint64_t a, uint64_t b) {{ return {}; }}\n",
                                      name, body));
      return assign(node.result, fmt::format("{}({}, {})", name, text_of(node.a), text_of(node.b)));
    }
    const std::string left = (node.a.reg.id < 0 && node.b.reg.id < 0 ? "(uint64_t)" : "") + term_of(node.a);
    if (node.kind == Kind::Add && node.b.reg.id < 0)
      return assign(node.result, left + added(node.b.constant));
    assign(node.result, fmt::format("{} {} {}", left, " +-*/% &"[kind], term_of(node.b)));
  }

  void write_node(const ir::Loop& node) {
    line(fmt::format("for (int64_t n{0} = {1}; n{0} > 0; --n{0}) {{", depth_, signed_text_of(node.count)));
    write_block(node.body);
    line("}");
  }

  void write_node(const ir::If& node) {
    for (const int id : updated_) line(fmt::format("KIRSCH_FINISH(v{});", id));
    line(fmt::format("if ({}) {{", name_of(node.condition)));
    write_block(node.then);
    if (!node.otherwise.empty()) line("} else {");
    write_block(node.otherwise);
    line("}");
  }

  [[nodiscard]] std::string list_of(std::string list, const std::vector<ir::Scalar>& arguments) const {
    for (const ir::Scalar& argument : arguments) list += (list.empty() ? "" : ", ") + text_of(argument);
    return list;
  }

  std::string noting_failure(const std::string& status) {
    prelude_.once("worse_status", "KIRSCH_INLINE int worse_status(int a, int b) { return a > b ? a : b; }\n");
    return fmt::format("failed = worse_status(failed, {});", status);
  }

  void write_node(const ir::Call& node) {
    line(noting_failure(fmt::format("{}{}({})", style_.prefix, node.function,
                                    list_of(style_.threads == Threads::Host ? "host" : "", node.arguments))));
  }

  void write_node(const ir::Parallel& node) {
    if (needs_fence_) line("_mm_sfence();");
    if (style_.threads == Threads::Host) {
      line(noting_failure(fmt::format("host->run(host, {}, {}, {}{}_task, (const uint64_t[]){{{}}})",
                                      node.tasks, node.threads, style_.prefix, node.function,
                                      list_of("0", node.arguments))));
      return;
    }
    const auto directive = [&](std::string_view text) {
      line("#ifdef _OPENMP");
      line(fmt::format("#pragma omp {}", text));
      line("#endif");
    };
    const auto call = [&](const std::string& number) {
      return noting_failure(
          fmt::format("{}{}({})", style_.prefix, node.function, list_of(number, node.arguments)));
    };
    constexpr std::string_view parallel_for = "parallel for schedule(static) reduction(max : failed)";
    if (node.threads == 0) {
      directive(parallel_for);
      return line(
          fmt::format("for (int task = 0; task < {}; ++task) {}", node.tasks, call("(uint64_t)task")));
    }
    line("{");
    line("  int next_task = 0;");
    directive(parallel_for);
    line(fmt::format("  for (int seat = 0; seat < {}; ++seat) for (;;) {{", node.threads));
    line("    int task;");
    directive("atomic capture");
    line("    task = next_task++;");
    line(fmt::format("    if (task >= {}) break;", node.tasks));
    line("    " + call(fmt::format("(uint64_t)(task + {} * seat)", node.tasks)));
    line("  }");
    line("}");
  }

  // Going back to an earlier line of the Impl closes the later ones, and needs no comment if it is still
  // open.
  void write_node(const ir::Origin& node) {
    if (node.line < 0 || std::cmp_greater_equal(node.line, style_.impl_lines.size())) return;
    while (!origins_.empty() && origins_.back() > node.line) origins_.pop_back();
    origins_shown_ = std::min(origins_shown_, origins_.size());
    if (origins_.empty() || origins_.back() != node.line) origins_.push_back(node.line);
  }

  const ir::Function& function_;
  const ModuleStyle& style_;
  Prelude& prelude_;
  VariableUses uses_;
  Holdings holdings_;
  std::vector<bool> is_register_declared_;
  std::vector<std::optional<Shape>> shapes_;  // Of the vectors that have been assigned.
  std::string opening_;                       // The declarations that no statement can make.
  std::string body_;
  std::set<int> updated_;     // The vectors that the straight-line code so far has assigned again.
  std::vector<int> origins_;  // The Impl's lines that are open, in rising order.
  std::size_t origins_shown_ = 0;
  int depth_ = 0;
  bool needs_fence_ = false;
};

// The function with its parameters in an array, but for the task's number.
std::string task_wrapper(const std::string& name, std::size_t parameter_count) {
  std::string arguments = "host, (uint64_t)task";
  for (std::size_t i = 1; i < parameter_count; ++i) arguments += fmt::format(", arguments[{}]", i);
  return fmt::format(
      "\nstatic int {0}_task(const struct host *host, int task, const uint64_t *arguments) {{\n  "
      "(void)arguments;\n  return {0}({1});\n}}\n",
      name, arguments);
}

enum Callers : std::uint8_t { ByCall = 1, ByParallel = 2 };

void note_callees(const ir::Block& block, std::vector<int>& callers) {
  for (const ir::Statement& statement : block) {
    if (const auto* call = std::get_if<ir::Call>(&statement.node)) callers[call->function] |= ByCall;
    if (const auto* parallel = std::get_if<ir::Parallel>(&statement.node))
      callers[parallel->function] |= ByParallel;
    if (const auto* loop = std::get_if<ir::Loop>(&statement.node)) note_callees(loop->body, callers);
    if (const auto* branch = std::get_if<ir::If>(&statement.node)) {
      note_callees(branch->then, callers);
      note_callees(branch->otherwise, callers);
    }
  }
}

}  // namespace

std::string write_functions(const ir::Module& source, const ModuleStyle& style, Prelude& prelude) {
  if (source.functions.empty()) return "";
  const ir::Module module = ir::prepare(source);
  const auto count = static_cast<int>(module.functions.size());
  std::vector<int> callers(count);
  for (int number = count - 1; number >= 0; --number) {
    if (number == count - 1) callers[number] = ByCall;
    if (callers[number] != 0) note_callees(module.functions[number].body, callers);
  }
  std::string text;
  for (int number = 0; number < count; ++number) {
    const ir::Function& function = module.functions[number];
    if (callers[number] != 0) text += FunctionWriter(function, style, prelude).write(number);
    if (style.threads == Threads::Host && (callers[number] & ByParallel) != 0) {
      text += task_wrapper(fmt::format("{}{}", style.prefix, number), function.parameters.size());
    }
  }
  return text;
}

}  // namespace kirsch::core::c

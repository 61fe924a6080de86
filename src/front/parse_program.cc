#include <unordered_map>

#include "front/expression_parser.h"
#include "front/foreign_names.h"

namespace kirsch::core {
namespace {

constexpr std::string_view histogram_example = "output h[b < 256] = sum[i](x[i] == b)";

class ProgramParser final : ExpressionParser {
 public:
  explicit ProgramParser(SyntaxTree& tree) : ExpressionParser(tree, Dialect::Kir) {}

  void parse() {
    find_results();
    while (peek().kind != TokenKind::EndOfText) {
      if (peek().kind != TokenKind::EndOfLine) parse_statement();
      if (peek().kind == TokenKind::EndOfText) break;
      if (peek().kind != TokenKind::EndOfLine) refuse_expecting("the end of the line");
      take();
    }
    const auto& tensors = tree().tensors;
    for (const auto& [name, tensor, given] : early_reads_) check_rank(name, tensor, given);
    if (std::ranges::find(tensors, Role::Output, &TensorSyntax::role) == tensors.end()) {
      source().refuse_at(tensors.empty() ? 0 : tensors.back().at,
                         "the program has no output; add a statement such as 'output y[i] = ...'");
    }
  }

 private:
  struct Declared {
    bool is_size = false;
    int id = 0;
    Offset at = 0;
  };

  // A statement may read its own result, or a later one.
  void find_results() {
    int tensors = 0;
    for (std::size_t ahead = 0; peek(ahead).kind != TokenKind::EndOfText; ++ahead) {
      const std::string_view word = peek(ahead).text;
      if (ahead > 0 && peek(ahead - 1).kind != TokenKind::EndOfLine) continue;
      if (word == "let" || word == "output") results_.try_emplace(peek(ahead + 1).text, tensors);
      tensors += word == "let" || word == "output" || word == "input" || word == "const" ? 1 : 0;
    }
  }

  void parse_statement() {
    if (const bool is_dynamic = accept("dynamic"); is_dynamic || accept("size")) {
      do {
        parse_size();
        if (is_dynamic) mark_dynamic();
      } while (accept(","));
    } else if (accept("input")) {
      parse_tensor(Role::Input);
    } else if (accept("const")) {
      parse_tensor(Role::Constant);
    } else if (accept("let")) {
      parse_tensor(Role::Intermediate);
    } else if (accept("output")) {
      parse_tensor(Role::Output);
    } else if (peek().kind == TokenKind::Symbol) {
      source().refuse_at(peek().at, "a statement cannot start with '{}'; to go on from the line above, {}",
                         peek().text, "put the whole expression in brackets");
    } else {
      refuse_update();
      refuse_expecting("'size', 'dynamic', 'input', 'const', 'let' or 'output'");
    }
  }

  // For a statement such as `h[x[i]] += 1`, at its first name.
  void refuse_update() const {
    for (std::size_t ahead = 1;
         peek(ahead).kind != TokenKind::EndOfLine && peek(ahead).kind != TokenKind::EndOfText; ++ahead) {
      if (peek(ahead).text != "=") continue;
      const Token& before = peek(ahead - 1);
      if (before.kind != TokenKind::Symbol || find_operator(before.text, 2) == nullptr) return;
      source().refuse_at(before.at,
                         "there is no '{}=', since a statement defines a whole tensor once; gather each "
                         "element's terms in a reduction, as in {}",
                         before.text, histogram_example);
    }
  }

  void declare(const Token& name, Declared symbol) {
    const auto [entry, is_new] = symbols_.try_emplace(name.text, symbol);
    if (!is_new) {
      source().refuse_at(name.at, "'{}' is already declared, at {}; choose another name", name.text,
                         source().line_label(entry->second.at));
    }
  }

  void parse_size() {
    const Token& name = expect_name("a size's name");
    expect("=");
    Expression value = parse_size_expression();
    declare(name, {true, static_cast<int>(tree().sizes.size()), name.at});
    tree().sizes.push_back({name.text, std::move(value)});
  }

  void mark_dynamic() {
    SizeSyntax& size = tree().sizes.back();
    if (++dynamic_count_ > max_program_symbols)
      source().refuse_at(size.value.at, "a program may have at most {} dynamic sizes", max_program_symbols);
    size.is_dynamic = true;
  }

  Expression parse_size_expression() {
    const bool was_in_size = std::exchange(is_in_size_, true);
    Expression expression = parse_expression();
    is_in_size_ = was_in_size;
    return expression;
  }

  void parse_tensor(Role role) {
    const Token& name = expect_name("a tensor's name");
    tensor_ = {.name = name.text, .at = name.at, .role = role};
    if (role != Role::Intermediate && ++operand_count_ > max_operands) {
      source().refuse_at(name.at, "a program may have at most {} inputs, constants and outputs",
                         max_operands);
    }
    if (tensor_.is_computed()) {
      parse_definition();
    } else {
      parse_argument();
    }
    if (tensor_.rank > max_rank) {
      source().refuse_at(name.at, "'{}' has rank {}, and the limit is {}", name.text, tensor_.rank, max_rank);
    }
    declare(name, {false, static_cast<int>(tree().tensors.size()), name.at});
    tree().tensors.push_back(std::move(tensor_));
    tensor_ = {};
  }

  void parse_argument() {
    if (!accept(":")) refuse_expecting("':' and a type, such as f32[M, K]");
    const std::optional<DType> type = dtype_named(peek().text);
    if (const std::optional<DType> meant = type_meant_by(peek().text))
      source().refuse_at(peek().at, "there is no type '{}'; write {}", peek().text, name_of(*meant));
    if (!type) refuse_expecting("a type (f16, bf16, f32, f64, c64, c128, i8 to i64, u8 to u64, or bool)");
    take();
    tensor_.type = *type;
    if (!accept("[")) refuse_expecting(fmt::format("'[' and a shape (a scalar is {}[])", name_of(*type)));
    tensor_.rank = parse_list("]", [&] { tensor_.shape.push_back(parse_size_expression()); });
    if (peek().kind == TokenKind::Name) tensor_.layout = parse_layout();
  }

  void parse_definition() {
    refuse_update();
    const auto parse_index = [&] {
      const Offset at = peek().at;
      if (peek().kind == TokenKind::Number)
        source().refuse_at(at,
                           "a statement defines every element; give some their own value with where, as in "
                           "y[i < N] = where(i == 0, ...)");
      declare_index();
      if (peek().text == "[" ||
          (peek().kind == TokenKind::Symbol && find_operator(peek().text, 2) != nullptr)) {
        source().refuse_at(
            at, "only new indices can stand on the left of '='; move the subscript to the right, as in {}",
            histogram_example);
      }
    };
    if (accept("[")) tensor_.rank = parse_list("]", parse_index);
    if (accept(":")) tensor_.layout = parse_layout();
    expect("=");
    tensor_.value = parse_expression();
    close_indices(0);
  }

  LayoutSyntax parse_layout() {
    LayoutSyntax layout{.at = peek().at};
    const auto parse_arguments = [&](LayoutSyntax::Kind kind, std::size_t wanted, std::string_view what) {
      layout.kind = kind;
      expect("(");
      if (parse_list(")", [&] { layout.arguments.push_back(parse_size_expression()); }) != wanted) {
        source().refuse_at(layout.at, "this layout takes {}: {}", counted(wanted, "argument"), what);
      }
    };
    if (accept("col_major")) {
      layout.kind = LayoutSyntax::Kind::ColumnMajor;
    } else if (accept("blocked")) {
      parse_arguments(LayoutSyntax::Kind::Blocked, 2, "a dimension and a block size");
    } else if (accept("strides")) {
      parse_arguments(LayoutSyntax::Kind::Strides, tensor_.rank, "a stride for each dimension");
    } else if (tensor_.is_computed() && dtype_named(peek().text)) {
      source().refuse_at(peek().at, "a result has its expression's type; to convert it, write {}(...)",
                         peek().text);
    } else if (!accept("row_major")) {
      refuse_expecting("a layout (row_major, col_major, blocked(dimension, size) or strides(...))");
    }
    if (accept("offset")) {
      expect("(");
      layout.offset = parse_size_expression();
      expect(")");
    }
    return layout;
  }

  [[nodiscard]] std::optional<int> find_index(std::string_view name) const {
    for (const int index : scope_) {
      if (tensor_.indices[index].name == name) return index;
    }
    return std::nullopt;
  }

  [[nodiscard]] const Declared* find_symbol(std::string_view name) const {
    const auto entry = symbols_.find(name);
    return entry == symbols_.end() ? nullptr : &entry->second;
  }

  int declare_index() {
    const int index = declare_bare_index();
    if (accept("<")) {
      // The bound cannot see the index.
      scope_.pop_back();
      tensor_.indices[index].bound = parse_size_expression();
      scope_.push_back(index);
    }
    return index;
  }

  static bool is_comparison(const Token& token) {
    return token.text == "<" || token.text == "<=" || token.text == ">" || token.text == ">=";
  }

  // Whether the next of a reduction's indices has a bound before its name.
  [[nodiscard]] bool starts_with_bound() const {
    std::vector<std::size_t> comparisons;
    std::size_t ahead = 0;
    for (int depth = 0; peek(ahead).kind != TokenKind::EndOfText; ++ahead) {
      const std::string_view text = peek(ahead).text;
      depth += text == "(" || text == "[" ? 1 : text == ")" || text == "]" ? -1 : 0;
      if (depth < 0 || (depth == 0 && text == ",")) break;
      if (depth == 0 && is_comparison(peek(ahead))) comparisons.push_back(ahead);
    }
    if (comparisons.size() != 1) return comparisons.size() > 1;
    const auto is_new = [&](const Token& token) {
      const Declared* symbol = find_symbol(token.text);
      return token.kind == TokenKind::Name && !find_index(token.text) &&
             (symbol == nullptr || !symbol->is_size);
    };
    return !(comparisons[0] == 1 && is_new(peek())) && comparisons[0] + 2 == ahead && is_new(peek(ahead - 1));
  }

  // `k`, `k < N`, `k <= i`, `i < k`, or `start[i] <= k < start[i + 1]`. The code of a range's bounds goes to
  // `out`.
  int declare_reduced_index(Expression& out) {
    const auto take_comparison = [&]() -> std::optional<bool> {
      if (peek().text == ">" || peek().text == ">=")
        source().refuse_at(peek().at, "a range is written from low to high, as in sum[i < j < N](...)");
      return is_comparison(peek()) ? std::optional(take().text == "<=") : std::nullopt;
    };
    std::optional<bool> reaches_lower;
    if (starts_with_bound()) {
      append_expression(out, Extent::UpToComparison);
      reaches_lower = take_comparison();
    }
    const int index = declare_bare_index();
    const std::optional<bool> reaches_upper = take_comparison();
    Expression upper{peek().at, {}};
    scope_.pop_back();
    if (reaches_upper) append_expression(upper, Extent::UpToComparison);
    scope_.push_back(index);
    IndexSyntax& syntax = tensor_.indices[index];
    const auto is_of_sizes = [](const Instruction& instruction) {
      return instruction.step != SyntaxOp::Index && instruction.step != SyntaxOp::BeginSubscripts &&
             instruction.step != SyntaxOp::BeginReduction;
    };
    if (!reaches_lower && reaches_upper == false && std::ranges::all_of(upper.code, is_of_sizes)) {
      syntax.bound = std::move(upper);
    } else if (reaches_lower || reaches_upper) {
      std::tie(syntax.reaches_lower, syntax.reaches_upper) = std::pair(reaches_lower, reaches_upper);
      out.code.insert(out.code.end(), upper.code.begin(), upper.code.end());
      out.code.push_back({SyntaxOp::Range, syntax.at, index});
    }
    return index;
  }

  int declare_bare_index() {
    const Token& name = expect_name("an index's name");
    if (find_index(name.text)) {
      source().refuse_at(name.at, "index '{}' is already in use here; choose another name", name.text);
    }
    if (const Declared* symbol = find_symbol(name.text); symbol != nullptr && symbol->is_size) {
      source().refuse_at(name.at, "'{0}' is a size; for an index that runs up to it, write 'i < {0}'",
                         name.text);
    }
    if (scope_.size() == max_indices) {
      source().refuse_at(name.at, "a statement may have at most {} indices", max_indices);
    }
    scope_.push_back(static_cast<int>(tensor_.indices.size()));
    tensor_.indices.push_back({name.text, name.at});
    return scope_.back();
  }

  void close_indices(std::size_t kept) {
    for (std::size_t position = kept; position < scope_.size(); ++position) {
      const IndexSyntax& index = tensor_.indices[scope_[position]];
      if (!index.bound && !index.reaches_upper && index.subscripts.empty()) {
        source().refuse_at(index.at,
                           "index '{0}' has no extent, since it subscripts no dimension alone; "
                           "give it a bound: '{0} < N'",
                           index.name);
      }
    }
    scope_.resize(kept);
  }

  void parse_named(const Token& name, Expression& out) override {
    const std::optional<Reducer> reducer = reducer_named(name.text);
    const Declared* symbol = find_symbol(name.text);
    if (peek().text == "(") {
      parse_call(name, out);
    } else if (reducer && peek().text == "[" && (symbol == nullptr || peek_past_brackets().text == "(")) {
      parse_reduction(name, *reducer, out);
    } else if (const std::optional<int> index = find_index(name.text); index && peek().text != "[") {
      require_outside_size(name);
      out.code.push_back({SyntaxOp::Index, name.at, *index});
    } else if (symbol != nullptr && symbol->is_size && peek().text != "[") {
      out.code.push_back({SyntaxOp::Size, name.at, symbol->id});
    } else if (symbol != nullptr || !append_named_constant(name, out)) {
      parse_read(name, SyntaxOp::Read, out);
    }
  }

  void require_outside_size(const Token& name) const {
    if (is_in_size_)
      source().refuse_at(name.at, "a size is made of literals and sizes, so not of '{}'", name.text);
  }

  void parse_call(const Token& name, Expression& out) {
    if (name.text == "pad") {
      parse_pad(name, out);
    } else if (name.text == "max" || name.text == "min") {
      source().refuse_at(
          name.at, "'{0}' reduces over indices, as in {0}[k](x[k]); for two values, write {0}imum(a, b)",
          name.text);
    } else if (reducer_named(name.text) && (name.text != "mean" || find_symbol(name.text) == nullptr)) {
      source().refuse_at(name.at, "'{0}' needs the indices that it reduces over: {0}[k](...)", name.text);
    } else if (const Declared* symbol = find_symbol(name.text);
               symbol != nullptr && !symbol->is_size && find_function(name.text, Dialect::Kir) == nullptr &&
               !dtype_named(name.text)) {
      source().refuse_at(name.at, "'{0}' is a tensor; read it with square brackets: {0}[...]", name.text);
    } else {
      append_call(name, out);
    }
  }

  void parse_pad(const Token& name, Expression& out) {
    expect("(");
    parse_read(expect_name("a read, as in pad(x[i - 1], 0)"), SyntaxOp::PaddedRead, out);
    if (!accept(",")) refuse_expecting("',' and the value outside the tensor, as in pad(x[i - 1], 0)");
    append_expression(out);
    accept(",");
    expect(")");
    out.code.push_back({SyntaxOp::EndPad, name.at});
  }

  void parse_reduction(const Token& name, Reducer reducer, Expression& out) {
    require_outside_size(name);
    const std::size_t outer_indices = scope_.size();
    const int id = static_cast<int>(tensor_.reductions.size());
    tensor_.reductions.push_back({reducer, {}});
    out.code.push_back({SyntaxOp::BeginReduction, name.at, id});
    expect("[");
    const auto parse_index = [&] {
      const int index = declare_reduced_index(out);
      tensor_.reductions[id].indices.push_back(index);
    };
    if (parse_list("]", parse_index) == 0) {
      source().refuse_at(name.at, "'{0}' needs the indices that it reduces over: {0}[k](...)", name.text);
    }
    expect("(");
    append_expression(out);
    expect(")");
    out.code.push_back({SyntaxOp::EndReduction, name.at, id});
    close_indices(outer_indices);
  }

  void parse_read(const Token& name, SyntaxOp step, Expression& out) {
    const int tensor = find_tensor(name);
    require_outside_size(name);
    out.code.push_back({SyntaxOp::BeginSubscripts, name.at});
    int dimension = 0;
    u64 indirect = 0;
    u64 listed = 0;
    const auto parse_subscript = [&] {
      const std::size_t start = out.code.size();
      const std::size_t earlier_reads = read_count_;
      append_expression(out);
      if (read_count_ != earlier_reads && dimension < max_rank) indirect |= u64{1} << dimension;
      const auto converts = [](const Instruction& instruction) {
        return instruction.step == SyntaxOp::Convert;
      };
      const SyntaxOp outermost = std::find_if_not(out.code.rbegin(), out.code.rend(), converts)->step;
      if ((outermost == SyntaxOp::Read || outermost == SyntaxOp::EndPad) && dimension < max_rank)
        listed |= u64{1} << dimension;
      const Instruction& last = out.code.back();
      if (out.code.size() == start + 1 && last.step == SyntaxOp::Index) {
        tensor_.indices[last.id].subscripts.push_back({tensor, dimension, last.at});
      }
      ++dimension;
    };
    const std::size_t given = accept("[") ? parse_list("]", parse_subscript) : 0;
    tensor < std::ssize(tree().tensors) ? check_rank(name, tensor, given)
                                        : early_reads_.push_back({name, tensor, given});
    tensor_.last_read = std::max(tensor_.last_read, tensor);
    out.code.push_back({step, name.at, tensor, nullptr, indirect, listed});
    ++read_count_;
  }

  void check_rank(const Token& name, int tensor, std::size_t given) const {
    if (const std::size_t rank = tree().tensors[tensor].rank; given != rank) {
      source().refuse_at(name.at, "'{}' has {}, but is read with {}", name.text, counted(rank, "dimension"),
                         counted(given, "subscript"));
    }
  }

  [[nodiscard]] int find_tensor(const Token& name) const {
    const Declared* symbol = find_symbol(name.text);
    if (symbol != nullptr && !symbol->is_size) return symbol->id;
    if (symbol != nullptr || find_index(name.text)) {
      source().refuse_at(name.at, "'{}' is {}, not a tensor", name.text,
                         symbol != nullptr ? "a size" : "an index");
    }
    if (const auto result = results_.find(name.text); result != results_.end() && !is_in_size_)
      return result->second;
    std::vector<std::string_view> known;
    for (const SizeSyntax& size : tree().sizes) known.push_back(size.name);
    for (const TensorSyntax& tensor : tree().tensors) known.push_back(tensor.name);
    std::string fix = suggest(name.text, known);
    if (fix.empty() && is_in_size_) fix = fmt::format("; add 'size {} = ...' above", name.text);
    if (fix.empty() && peek().text != "[" && name.text.size() <= 2) {
      fix = fmt::format("; an index stands on the left of '=', or in a reduction such as sum[{}](...)",
                        name.text);
    }
    source().refuse_at(name.at, "'{}' is not declared{}", name.text, fix);
  }

  std::unordered_map<std::string_view, Declared> symbols_;
  std::unordered_map<std::string_view, int> results_;  // The numbers of all lets and outputs.
  std::vector<std::tuple<Token, int, std::size_t>> early_reads_;
  int operand_count_ = 0;
  int dynamic_count_ = 0;
  std::size_t read_count_ = 0;
  TensorSyntax tensor_;     // The statement being parsed,
  std::vector<int> scope_;  // and those of its indices that can be named here.
  bool is_in_size_ = false;
};

}  // namespace

void parse_program(SyntaxTree& tree) { ProgramParser(tree).parse(); }

}  // namespace kirsch::core

#include "front/kir.h"

#include "front/define_program.h"
#include "front/sizes.h"

namespace kirsch::core {

KirProgram::KirProgram(std::string source, std::string file_name) {
  auto tree = std::make_shared<SyntaxTree>(SourceText(std::move(source), std::move(file_name)));
  parse_program(*tree);
  tree_ = std::move(tree);
}

const std::string& KirProgram::source() const { return tree_->source.text(); }

std::vector<Declaration> KirProgram::declarations() const {
  std::vector<Declaration> declarations;
  for (const TensorSyntax& tensor : tree_->tensors) {
    if (tensor.role == Role::Intermediate) continue;
    declarations.push_back({std::string(tensor.name), tensor.role,
                            tensor.is_computed() ? std::nullopt : std::optional(tensor.type),
                            static_cast<int>(tensor.rank)});
  }
  return declarations;
}

std::vector<std::string> KirProgram::size_names() const {
  std::vector<std::string> names;
  for (const SizeSyntax& size : tree_->sizes) names.emplace_back(size.name);
  return names;
}

StatementLines KirProgram::statement_lines() const {
  StatementLines lines;
  for (const TensorSyntax& tensor : tree_->tensors) {
    if (tensor.is_computed())
      lines.emplace(tensor.name,
                    StatementLine{tree_->source.line_label(tensor.at), tree_->source.line_at(tensor.at)});
  }
  return lines;
}

SizeValues KirProgram::infer_sizes(const ShapesByName& shapes, SizeValues given) const {
  return sizes_for_shapes(*tree_, shapes, std::move(given));
}

bool KirProgram::is_dynamic(std::size_t size) const { return tree_->sizes[size].is_dynamic; }

SizeSettings KirProgram::settings_for(const SizeValues& sizes) const {
  return settings_for_values(*tree_, sizes);
}

Graph KirProgram::elaborate(const SizeValues& sizes) const {
  SizeSettings settings = settings_for(sizes);
  // What is wrong at the typical values is best told in numbers.
  Graph typical = elaborate_with(settings);
  int count = 0;
  for (std::size_t number = 0; number < settings.size(); ++number) {
    const SizeSyntax& size = tree_->sizes[number];
    if (!size.is_dynamic) continue;
    const i64 value = settings[number].value_or(0).fixed();
    if (value < 0)
      tree_->source.refuse_at(size.value.at, "a dynamic size cannot be negative, and '{}' is {}", size.name,
                              value);
    settings[number] = Size::of({.number = count++, .typical = value, .name = std::string(size.name)});
  }
  return count == 0 ? std::move(typical) : elaborate_with(settings);
}

Graph KirProgram::elaborate_with(const SizeSettings& settings) const {
  const auto define_all = [&](LiteralLets::Names stored_as_f64) {
    ProgramContext context{*tree_, evaluate_sizes(*tree_, settings), LiteralLets(std::move(stored_as_f64))};
    define_program(context);
    return context;
  };
  ProgramContext first = define_all({});
  Graph graph = first.literal_lets.in_f64().empty()
                    ? std::move(first.graph).finish()
                    : std::move(define_all(first.literal_lets.in_f64()).graph).finish();
  for (const std::optional<Size>& setting : settings) {
    if (const Symbol* symbol = setting ? setting->symbol() : nullptr) graph.symbols.push_back(*symbol);
  }
  return graph;
}

}  // namespace kirsch::core

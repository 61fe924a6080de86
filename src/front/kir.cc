#include "front/kir.h"

#include "front/define_tensor.h"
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

SizeValues KirProgram::infer_sizes(const ShapesByName& shapes, SizeValues given) const {
  return sizes_for_shapes(*tree_, shapes, std::move(given));
}

Graph KirProgram::elaborate(const SizeValues& sizes) const {
  const auto define_all = [&](LiteralLets::Names stored_as_f64) {
    ProgramContext context{*tree_, evaluate_sizes(*tree_, sizes), LiteralLets(std::move(stored_as_f64))};
    for (const TensorSyntax& tensor : tree_->tensors)
      context.tensors.push_back(define_tensor(context, tensor));
    return context;
  };
  ProgramContext first = define_all({});
  if (first.literal_lets.in_f64().empty()) return std::move(first.graph).finish();
  return std::move(define_all(first.literal_lets.in_f64()).graph).finish();
}

}  // namespace kirsch::core

#include <kirsch/program.hpp>

#include "arrays/views.h"
#include "driver/source.h"

namespace kirsch {

Program Program::kir(std::string source, std::map<std::string, std::int64_t> sizes, std::string file_name) {
  return Program(core::make_source({.kind = core::Source::Kind::Kir,
                                    .text = std::move(source),
                                    .file_name = std::move(file_name),
                                    .sizes = {sizes.begin(), sizes.end()}}));
}

Program Program::einsum(std::string subscripts, std::vector<Tensor> operands, std::optional<DType> type) {
  return Program(core::make_source({.kind = core::Source::Kind::Einsum,
                                    .text = std::move(subscripts),
                                    .operands = std::move(operands),
                                    .type = type}));
}

Program Program::expression(std::string text, std::vector<Tensor> variables) {
  return Program(core::make_source(
      {.kind = core::Source::Kind::Expression, .text = std::move(text), .operands = std::move(variables)}));
}

std::vector<Tensor> Program::inputs() const {
  return core::describe_tensors(core::declared_graph(*source_), core::Role::Input);
}

std::vector<Tensor> Program::constants() const {
  return core::describe_tensors(core::declared_graph(*source_), core::Role::Constant);
}

std::vector<Tensor> Program::outputs() const {
  return core::describe_tensors(core::declared_graph(*source_), core::Role::Output);
}

}  // namespace kirsch

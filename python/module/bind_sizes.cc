// The arithmetic of run-time sizes, for the graph builder.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "graph/size.h"

namespace kirsch::python {
namespace {

// Each product as its coefficient, the rest, and the factors of that, each a kind and two operands. A
// symbol's first operand is itself.
nb::list products_of(core::Size size) {
  constexpr std::array kinds = {"symbol", "//", "minimum", "maximum"};
  nb::list products;
  for (const core::Product& product : size.products()) {
    nb::list factors;
    for (const core::Factor* factor : product.factors) {
      const char* const kind = kinds.at(static_cast<std::size_t>(factor->kind));
      const bool is_symbol = factor->kind == core::Factor::Kind::Symbol;
      factors.append(nb::make_tuple(kind, is_symbol ? core::Size::of(factor->symbol) : factor->a,
                                    core::Size(factor->b)));
    }
    products.append(
        nb::make_tuple(product.coefficient, core::Size::of(core::Product{1, product.factors}), factors));
  }
  return products;
}

}  // namespace

void bind_sizes(nb::module_& module) {
  using core::i64;
  using core::Size;
  // No dimension of an array is larger, and sums of such have bounds.
  constexpr i64 most_extent = i64{1} << 48;
  nb::class_<Size>(module, "Formula")
      .def(nb::init_implicit<i64>())
      .def_static("symbol",
                  [](int number, i64 typical, const std::string& name) {
                    if (number < 0 || number >= core::max_program_symbols)
                      core::refuse("there is no symbol number {}", number);
                    return Size::of({number, typical, 0, most_extent, name});
                  })
      .def_ro_static("most_symbols", &core::max_program_symbols)
      .def_prop_ro("symbols", &Size::symbols)
      .def_prop_ro("typical", &Size::typical)
      .def_prop_ro("constant", &Size::constant)
      .def_prop_ro("products", products_of)
      .def("__add__", [](Size a, Size b) { return a + b; })
      .def("__sub__", [](Size a, Size b) { return a - b; })
      .def("__mul__", [](Size a, Size b) { return a * b; })
      .def("__floordiv__",
           [](Size a, i64 b) {
             if (b <= 0) core::refuse("a size is divided by {}", b);
             return core::floor_div(a, b);
           })
      .def(
          "__eq__", [](Size a, Size b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](Size a) { return static_cast<i64>(a.hash() >> 1); })
      .def("__str__", core::size_text)
      .def("minimum", core::minimum)
      .def("is_at_most", core::is_at_most)
      .def("exact_quotient", core::exact_quotient)
      .def("substitute",
           [](Size a, int number, Size value) {
             return core::substitute(a, core::SymbolSet{1} << (number & 63),
                                     [&](const core::Symbol& /*symbol*/) { return value; });
           })
      .def("evaluate", [](Size a, std::vector<i64> values) {
        values.resize(core::max_symbols);
        return core::evaluate(a, values);
      });
}

}  // namespace kirsch::python

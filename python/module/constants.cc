#include "constants.h"

#include "api/internals.h"
#include "arrays.h"
#include "driver/source.h"
#include "values.h"

namespace kirsch::python {
namespace {

using TypesByName = std::map<std::string, std::optional<DType>>;

TypesByName declared_types(const Program& program) {
  const core::Source& source = *core::Internals::source(program);
  TypesByName types;
  if (source.kir) {
    for (const core::Declaration& declared : source.kir->declarations()) types[declared.name] = declared.type;
  } else {
    for (const Tensor& constant : program.constants()) types[constant.name] = constant.type;
  }
  return types;
}

}  // namespace

Constants constants_from(nb::handle mapping, const Program& program) {
  Constants constants;
  if (mapping.is_none()) return constants;
  if (!nb::hasattr(mapping, "items")) core::refuse("`constants` must be a mapping from names to arrays");
  TypesByName types = declared_types(program);
  for (const nb::handle item : mapping.attr("items")()) {
    const std::string name(text_of(item[0], "a constant's name"));
    Array array = read_array(item[1], name, types[name]);
    const std::shared_ptr<const void> owner(array.owner.release().ptr(), [](PyObject* object) {
      if (!nb::is_alive()) return;
      const HeldGil locked;
      Py_DECREF(object);
    });
    constants.emplace(name, Constant{array.view, owner});
  }
  return constants;
}

}  // namespace kirsch::python

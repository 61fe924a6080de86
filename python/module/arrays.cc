#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include "arrays/views.h"
#include "dlpack.h"
#include "errors.h"
#include "gil.h"

namespace kirsch::python {
namespace {

using core::i64;
using core::refuse;

DType dtype_of_descr(PyArray_Descr* descr, std::string_view name) {
  if (descr->type_num < NPY_USERDEF) {
    if (const auto type = dtype_of_kind(descr->kind, PyDataType_ELSIZE(descr))) return *type;
  } else if (std::string_view(descr->typeobj->tp_name).ends_with("bfloat16")) {
    return DType::BF16;
  }
  refuse_type(
      "'{}' has the type {}, but Kirsch takes only bools, integers and floats of up to 64 bits, and complex "
      "numbers made of those floats",
      name, nb::str(nb::handle(reinterpret_cast<PyObject*>(descr))).c_str());
}

// A new reference.
PyArray_Descr* descr_of(DType type) {
  constexpr std::array numbers = {NPY_BOOL,   NPY_INT8,    NPY_INT16,   NPY_INT32,     NPY_INT64,
                                  NPY_UINT8,  NPY_UINT16,  NPY_UINT32,  NPY_UINT64,    NPY_HALF,
                                  NPY_NOTYPE, NPY_FLOAT32, NPY_FLOAT64, NPY_COMPLEX64, NPY_COMPLEX128};
  if (type != DType::BF16) return PyArray_DescrFromType(numbers[static_cast<int>(type)]);
  const nb::object module = nb::steal(PyImport_ImportModule("ml_dtypes"));
  if (!module.is_valid())
    refuse_pending("NumPy has no bf16, so pass a DLPack tensor as `out`, or install ml_dtypes");
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(module.attr("bfloat16").ptr(), &descr) == NPY_FAIL) nb::raise_python_error();
  return descr;
}

PyArrayObject* as_numpy(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

Array numpy_array(nb::object object, std::string_view name) {
  PyArrayObject* const array = as_numpy(object);
  const std::size_t rank = PyArray_NDIM(array);
  return {
      view_with(PyArray_DATA(array), PyArray_ISWRITEABLE(array), dtype_of_descr(PyArray_DESCR(array), name),
                {PyArray_DIMS(array), rank}, {PyArray_STRIDES(array), rank}),
      std::move(object)};
}

// Steals `descr`, which may be null.
nb::object convert_to_numpy(nb::handle object, std::string_view name, PyArray_Descr* descr = nullptr) {
  nb::object array =
      nb::steal(parking_at_exit([&] { return PyArray_FromAny(object.ptr(), descr, 0, 0, 0, nullptr); }));
  if (!array.is_valid()) refuse_pending(fmt::format("cannot read '{}' as an array", name));
  return array;
}

// Its memory holds values that are not meant to count.
void refuse_if_masked(nb::handle array, std::string_view name) {
  if (PyArray_CheckExact(array.ptr()) || !nb::hasattr(array, "_mask")) return;
  if (!nb::cast<bool>(call_method(nb::module_::import_("numpy.ma"), "is_masked", array))) return;
  refuse("'{}' is a masked array with masked values; pass its .filled(value), or its .data to use them all",
         name);
}

// Null if the object has no buffer. A bytes object would otherwise become one string.
nb::object buffer_as_numpy(nb::handle object, std::string_view name) {
  if (PyArray_Check(object.ptr())) {
    refuse_if_masked(object, name);
    return nb::borrow(object);
  }
  if (PyObject_CheckBuffer(object.ptr()) == 0 || PyArray_IsScalar(object.ptr(), Generic)) return {};
  const nb::object memory = nb::steal(PyMemoryView_FromObject(object.ptr()));
  if (memory.is_valid()) return convert_to_numpy(memory, name);
  if (!nb::hasattr(object.type(), "__dlpack__"))
    refuse_pending(fmt::format("cannot read '{}' as an array", name));
  PyErr_Clear();
  return {};
}

}  // namespace

std::optional<DType> dtype_of_kind(char kind, i64 bytes) {
  if (kind == 'c' && (bytes == 8 || bytes == 16)) return bytes == 8 ? DType::C64 : DType::C128;
  if (bytes != 1 && bytes != 2 && bytes != 4 && bytes != 8) return std::nullopt;
  const int step = __builtin_ctzll(bytes);
  if (kind == 'b' && bytes == 1) return DType::Bool;
  if (kind == 'i' || kind == 'u')
    return static_cast<DType>(static_cast<int>(kind == 'i' ? DType::I8 : DType::U8) + step);
  if (kind == 'f' && bytes > 1) return bytes == 2 ? DType::F16 : bytes == 4 ? DType::F32 : DType::F64;
  return std::nullopt;
}

View view_with(void* data, bool is_writable, DType type, View::Numbers shape, View::Numbers byte_strides) {
  return is_writable ? View(data, type, shape, byte_strides)
                     : View(static_cast<const void*>(data), type, shape, byte_strides);
}

void import_numpy() {
  if (_import_array() < 0) nb::raise_python_error();
}

Array read_array(nb::handle object, std::string_view name, std::optional<DType> wanted) {
  nb::object array = buffer_as_numpy(object, name);
  if (!array.is_valid()) {
    if (std::optional<Array> imported = read_dlpack(object, name)) return std::move(*imported);
    array = convert_to_numpy(object, name);
    refuse_if_masked(array, name);
    if (wanted && (PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) ||
                   PyFloat_CheckExact(object.ptr()) || PyLong_Check(object.ptr()))) {
      const DType type = dtype_of_descr(PyArray_DESCR(as_numpy(array)), name);
      if (core::is_complex(*wanted) || (core::is_float(*wanted) && !core::is_complex(type)) ||
          (core::is_integer(*wanted) && core::is_integer(type))) {
        array = convert_to_numpy(object, name, descr_of(*wanted));
      }
    }
  }
  if (PyArray_ISBYTESWAPPED(as_numpy(array))) {
    array = convert_to_numpy(array, name, descr_of(dtype_of_descr(PyArray_DESCR(as_numpy(array)), name)));
  }
  return numpy_array(std::move(array), name);
}

Array written_array(nb::handle object, std::string_view name) {
  nb::object array = buffer_as_numpy(object, name);
  if (!array.is_valid()) {
    if (nb::hasattr(object, "__dlpack__")) return written_dlpack(object, name);
    refuse_type("output '{}' must be an array, not {}", name, Py_TYPE(object.ptr())->tp_name);
  }
  if (PyArray_ISBYTESWAPPED(as_numpy(array))) refuse("output '{}' is not in this machine's byte order", name);
  return numpy_array(std::move(array), name);
}

bool needs_conversion(nb::handle out, const Tensor& result) {
  if (!PyArray_Check(out.ptr())) return false;
  PyArrayObject* const array = as_numpy(out);
  const PyArray_Descr* const descr = PyArray_DESCR(array);
  const bool has_type = descr->type_num >= NPY_USERDEF
                            ? result.type == DType::BF16
                            : dtype_of_kind(descr->kind, PyDataType_ELSIZE(descr)) == result.type;
  return !has_type || PyArray_ISBYTESWAPPED(array) ||
         !std::ranges::equal(std::span(PyArray_DIMS(array), PyArray_NDIM(array)), result.shape);
}

void convert_into(nb::handle out, nb::handle result, nb::handle casting) {
  refuse_if_masked(out, "out");
  try {
    call_method(nb::module_::import_("numpy"), "copyto", out, result,
                casting.is_none() ? nb::object(nb::str("same_kind")) : nb::borrow(casting));
  } catch (nb::python_error& error) {
    error.restore();
    refuse_pending("cannot write the result to `out`");
  }
}

// It is a view of an array of bytes, so that NumPy's allocator, with its cache of small blocks and its huge
// pages, serves it as it would any array.
Array new_array(const View& like, bool has_padding) {
  const core::OffsetRange range = core::byte_range(like);
  const i64 span = range.end - range.begin;
  const npy_intp bytes = core::checked_add(span, 63);
  const bool has_gaps =
      span / core::bytes_of(like.type()) != core::element_count(core::to_sizes(like.shape()));
  nb::object memory = nb::steal(parking_at_exit([&] {
    return has_padding || has_gaps ? PyArray_ZEROS(1, &bytes, NPY_UINT8, 0)
                                   : PyArray_SimpleNew(1, &bytes, NPY_UINT8);
  }));
  if (!memory.is_valid())
    refuse_pending(
        fmt::format("out of memory for an output of the shape {}", core::shape_text(like.shape())));
  char* first = PyArray_BYTES(as_numpy(memory)) - range.begin;
  first += -reinterpret_cast<core::u64>(first) % 64;
  nb::object array = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, descr_of(like.type()), static_cast<int>(like.shape().size()), like.shape().data(),
      like.byte_strides().data(), first, NPY_ARRAY_WRITEABLE, nullptr));
  if (!array.is_valid() || PyArray_SetBaseObject(as_numpy(array), memory.release().ptr()) < 0) {
    refuse_pending("cannot make the output");
  }
  return {View(static_cast<void*>(first), like.type(), like.shape(), like.byte_strides()), std::move(array)};
}

void write_scalar(nb::handle number, DType type, std::string_view name, core::u64* words) {
  PyObject* const object = number.ptr();
  if (core::is_complex(type)) {
    const Py_complex value = PyComplex_AsCComplex(object);
    const DType part = core::part_type_of(type);
    words[1] = core::bits_of(value.imag, part);
    words[0] = core::bits_of(value.real, part) | (type == DType::C64 ? words[1] << 32 : 0);
    if (PyErr_Occurred() == nullptr) return;
  } else if (core::is_float(type)) {
    *words = core::bits_of(PyFloat_AsDouble(object), type);
    if (PyErr_Occurred() == nullptr) return;
  } else if (type == DType::Bool) {
    *words = object == Py_True ? 1 : 0;
    if (PyBool_Check(object)) return;
  } else if (PyLong_Check(object)) {
    const i64 value =
        type == DType::U64 ? static_cast<i64>(PyLong_AsUnsignedLongLong(object)) : PyLong_AsLongLong(object);
    *words = core::bits_of_integer(value, type);
    if (PyErr_Occurred() == nullptr && core::to_integer(*words, type) == value) return;
  }
  PyErr_Clear();
  const nb::object text = nb::steal(PyObject_Repr(object));
  PyErr_Clear();
  refuse("'{}' is {:.40}, which {} cannot hold", name,
         text.is_valid() ? nb::str(text).c_str() : "a huge number", core::name_of(type));
}

DType dtype_from(nb::handle type) {
  if (PyUnicode_Check(type.ptr())) {
    if (const std::optional<DType> named = core::dtype_named(nb::str(type).c_str())) return *named;
  }
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(type.ptr(), &descr) == NPY_FAIL) refuse_pending("dtype");
  const nb::object held = nb::steal(reinterpret_cast<PyObject*>(descr));
  return dtype_of_descr(descr, "dtype");
}

}  // namespace kirsch::python

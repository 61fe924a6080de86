// nanobind's own import shows neither a tensor's version nor whether it is a copy.

#include "dlpack.h"

#include <nanobind/ndarray.h>

#include "arrays/views.h"
#include "errors.h"
#include "gil.h"

namespace kirsch::python {
namespace {

using core::refuse;

// The standard's DLManagedTensor and DLManagedTensorVersioned.
struct LegacyTensor {
  static constexpr const char* fresh = "dltensor";
  static constexpr const char* used = "used_dltensor";
  nb::dlpack::dltensor tensor;
  void* context;
  void (*deleter)(LegacyTensor*);
};
struct VersionedTensor {
  static constexpr const char* fresh = "dltensor_versioned";
  static constexpr const char* used = "used_dltensor_versioned";
  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};
constexpr std::uint64_t read_only_flag = 1;
constexpr std::uint64_t copied_flag = 2;
// Ordinary memory, and the pinned host memory of CUDA and of ROCm.
constexpr std::array host_devices = {1, 3, 11};

enum class Purpose : std::uint8_t { Read, Write };

// Null, with an exception pending, if the object declines. An older producer takes fewer keywords.
nb::object export_capsule(nb::handle object, Purpose purpose) {
  nb::dict keywords;
  keywords["max_version"] = nb::make_tuple(1, 0);
  if (purpose == Purpose::Write) keywords["copy"] = false;
  const nb::object method = object.attr("__dlpack__");
  const nb::tuple none;
  while (true) {
    PyObject* const capsule =
        parking_at_exit([&] { return PyObject_Call(method.ptr(), none.ptr(), keywords.ptr()); });
    if (capsule != nullptr || keywords.empty() || PyErr_ExceptionMatches(PyExc_TypeError) == 0)
      return nb::steal(capsule);
    PyErr_Clear();
    keywords.attr("popitem")();
  }
}

// Takes the tensor out of its capsule, if it is of this kind. It lasts as long as `owner`.
template <class Managed>
const Managed* take_tensor(nb::handle capsule, nb::object& owner) {
  if (PyCapsule_IsValid(capsule.ptr(), Managed::fresh) == 0) return nullptr;
  auto* const managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::fresh));
  owner = nb::capsule(managed, [](void* held) noexcept {
    auto* const self = static_cast<Managed*>(held);
    const nb::error_scope pending;
    if (self->deleter != nullptr) parking_at_exit([self] { self->deleter(self); });
  });
  PyCapsule_SetName(capsule.ptr(), Managed::used);
  return managed;
}

View view_of(const nb::dlpack::dltensor& tensor, bool is_writable, std::string_view name) {
  const auto [code, bits, lanes] = tensor.dtype;
  constexpr std::string_view kinds = "iuf?Bcb";  // By DLPack's type code.
  const char kind = code < kinds.size() && lanes == 1 && bits % 8 == 0 ? kinds[code] : '?';
  const std::optional<DType> type = kind == 'B' && bits == 16 ? DType::BF16 : dtype_of_kind(kind, bits / 8);
  if (!type) refuse_type("'{}' has a type that Kirsch lacks: DLPack's code {}, of {} bits", name, code, bits);
  if (tensor.ndim < 0) refuse("'{}' gives a DLPack tensor of {} dimensions", name, tensor.ndim);
  core::Sizes strides;
  for (int d = 0; d < tensor.ndim && tensor.strides != nullptr; ++d)
    strides.push_back(core::checked_multiply(tensor.strides[d], core::bytes_of(*type)));
  return view_with(static_cast<std::byte*>(tensor.data) + tensor.byte_offset, is_writable, *type,
                   {tensor.shape, static_cast<std::size_t>(tensor.ndim)}, core::to_numbers(strides));
}

std::optional<Array> import_tensor(nb::handle object, Purpose purpose, std::string_view name) {
  const auto has_other_way = [&] { return purpose == Purpose::Read && nb::hasattr(object, "__array__"); };
  const nb::object capsule = export_capsule(object, purpose);
  if (!capsule.is_valid()) {
    nb::python_error declined;
    if (declined.matches(PyExc_Exception) && has_other_way()) return std::nullopt;
    declined.restore();
    refuse_pending(fmt::format("'{}' gives no DLPack tensor", name));
  }
  nb::object owner;
  const nb::dlpack::dltensor* tensor = nullptr;
  std::uint64_t flags = 0;
  if (const auto* versioned = take_tensor<VersionedTensor>(capsule, owner)) {
    if (versioned->major > 1)
      refuse("'{}' is in version {} of DLPack, and Kirsch reads version 1", name, versioned->major);
    tensor = &versioned->tensor;
    flags = versioned->flags;
  } else if (const auto* legacy = take_tensor<LegacyTensor>(capsule, owner)) {
    tensor = &legacy->tensor;
  } else {
    refuse("'{}' gives no DLPack tensor, or one that has been used", name);
  }
  if (std::ranges::find(host_devices, tensor->device.device_type) == host_devices.end()) {
    if (has_other_way()) return std::nullopt;
    refuse("'{}' gives no DLPack tensor in the processor's memory", name);
  }
  if (purpose == Purpose::Write && (flags & copied_flag) != 0)
    refuse("output '{}' is exported as a copy, so nothing written would reach it", name);
  return Array{view_of(*tensor, (flags & read_only_flag) == 0, name), std::move(owner)};
}

// A PyTorch tensor may stand for the negation or the conjugate of its memory, and may have a gradient.
// DLPack shows none of that.
bool is_torch_tensor(nb::handle object) { return nb::hasattr(object.type(), "resolve_neg"); }

}  // namespace

std::optional<Array> read_dlpack(nb::handle object, std::string_view name) {
  if (!nb::hasattr(object, "__dlpack__")) return std::nullopt;
  if (!is_torch_tensor(object)) return import_tensor(object, Purpose::Read, name);
  const nb::object plain =
      call_method(call_method(call_method(object, "detach"), "resolve_neg"), "resolve_conj");
  return import_tensor(plain, Purpose::Read, name);
}

View view_of_capsule(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), LegacyTensor::fresh) == 0) refuse("this is no unused DLPack capsule");
  const auto& tensor =
      static_cast<const LegacyTensor*>(PyCapsule_GetPointer(capsule.ptr(), LegacyTensor::fresh))->tensor;
  if (std::ranges::find(host_devices, tensor.device.device_type) == host_devices.end())
    refuse("a tensor is not in the processor's memory");
  return view_of(tensor, true, "a tensor");
}

Array written_dlpack(nb::handle object, std::string_view name) {
  if (is_torch_tensor(object)) {
    if (nb::cast<bool>(object.attr("requires_grad")))
      refuse("output '{}' requires grad, and Kirsch records none; pass a tensor that does not", name);
    if (nb::cast<bool>(call_method(object, "is_neg")))
      refuse("output '{}' is a negated view; pass its .resolve_neg()", name);
    if (nb::cast<bool>(call_method(object, "is_conj")))
      refuse("output '{}' is a conjugated view; pass its .resolve_conj()", name);
  }
  Array array = *import_tensor(object, Purpose::Write, name);
  // As any change in place does, so that a backward pass that saved the old values fails. Those of inference
  // mode have no count.
  if (is_torch_tensor(object) && !nb::cast<bool>(call_method(object, "is_inference")))
    call_method(nb::module_::import_("torch.autograd.graph"), "increment_version", object);
  return array;
}

}  // namespace kirsch::python

#pragma once

#include "arrays.h"
#include "call/prepared_call.h"
#include "call/scalar_arithmetic.h"
#include "gil.h"

namespace kirsch::python {

// The views of one call, and the objects whose memory they are.
class Arguments {
 public:
  explicit Arguments(std::size_t input_count) { scalars_.resize(input_count * core::words_per_scalar); }
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() {
    for (PyObject* owner : owners_) Py_DECREF(owner);
  }

  [[nodiscard]] std::span<const View> views() const { return {views_.data(), views_.size()}; }
  [[nodiscard]] nb::handle owner(std::size_t n) const { return owners_[n]; }

  void add(Array array) {
    views_.push_back(array.view);
    owners_.push_back(array.owner.release().ptr());
  }
  // Its value is set by `convert_scalar`.
  void add_scalar(nb::handle number, DType type) {
    add({scalar_view(views_.size(), type), nb::borrow(number)});
  }
  void convert_scalar(std::size_t n, DType type, std::string_view name) {
    write_scalar(owners_[n], type, name, &scalars_[n * core::words_per_scalar]);
    views_[n] = scalar_view(n, type);
  }
  // The inputs that the instance computes from the converted scalars.
  void add_computed_scalars(const core::Instance& instance) {
    if (instance.variant->scalar_arithmetic.nodes.empty()) return;
    computed_ = core::compute_scalars(instance.variant->scalar_arithmetic, scalars_);
    for (const core::u64& bits : computed_) {
      add({View(static_cast<const void*>(&bits), instance.tensors[views_.size()].type, {}), nb::none()});
    }
  }

  // `out`, or if that is None a new array like `like`.
  void add_output(nb::handle out, const View& like, const core::TensorInfo& tensor) {
    add(out.is_none() ? new_array(like, like.shape().size() > tensor.shape.size())
                      : written_array(out, tensor.name));
  }

  void call(const core::KernelState& kernel, const core::Instance& instance) const {
    const ReleasedGil unlocked;
    core::call_kernel(kernel, instance, views());
  }

 private:
  [[nodiscard]] View scalar_view(std::size_t n, DType type) const {
    return {static_cast<const void*>(&scalars_[n * core::words_per_scalar]), type, {}};
  }

  core::SmallVector<View, 8> views_;
  core::SmallVector<PyObject*, 8> owners_;
  core::ScalarBits scalars_;  // For each input that the caller gives.
  core::ScalarBits computed_;
};

inline View layout_as_declared(const Tensor& tensor) { return {static_cast<void*>(nullptr), tensor}; }

}  // namespace kirsch::python

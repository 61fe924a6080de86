// What kirsch._torch does at every call, for hundreds of tensors.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>

#include "api/internals.h"
#include "bindings.h"
#include "call/prepared_call.h"
#include "dlpack.h"
#include "gil.h"
#include "openmp_team.h"

namespace kirsch::python {
namespace {

using core::u64;

void call_with_capsules(const Kernel& kernel, const nb::list& capsules, OpenMpTeam* team) {
  const std::size_t input_count = kernel.inputs().size();
  if (capsules.size() != input_count + kernel.outputs().size())
    core::refuse("there must be a capsule for each input and each output");
  std::vector<View> views;
  views.reserve(capsules.size());
  for (const nb::handle capsule : capsules) views.push_back(view_of_capsule(capsule));
  const core::KernelState& state = core::Internals::state(kernel);
  const auto instance = state.instance_for(std::span(views).first(input_count));
  const ReleasedGil unlocked;
  core::call_kernel(state, *instance, views, {.pool = team});
}

// Reading these takes a few hundred nanoseconds, however large the array.
constexpr u64 sampled_runs = 32;
constexpr u64 run_bytes = 64;

class Digest {
 public:
  explicit Digest(u64 address) : address_(address) {}

  void take(u64 start, u64 bytes) {
    const u64 end = start + bytes;
    for (; start + 8 <= end; start += 8) take_word(start, 8);
    if (start < end) take_word(start, end - start);
  }
  [[nodiscard]] u64 value() const { return core::mix_hash(sum_, core::mix_hash(sum_of_sums_, 0)); }

 private:
  void take_word(u64 start, u64 bytes) {
    u64 word = 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    std::memcpy(&word, reinterpret_cast<const void*>(address_ + start), bytes);
    sum_ += word ^ (word >> 29);
    sum_of_sums_ += sum_;
  }

  u64 address_;
  u64 sum_ = 0;
  u64 sum_of_sums_ = 0;
};

u64 digest_whole(u64 address, u64 bytes) {
  Digest digest(address);
  if (address != 0) digest.take(0, bytes);
  return digest.value();
}

u64 digest_sample(u64 address, u64 bytes) {
  if (address == 0 || bytes <= sampled_runs * run_bytes) return digest_whole(address, bytes);
  Digest digest(address);
  for (u64 run = 0; run < sampled_runs; ++run)
    digest.take((bytes / run_bytes - 1) * run / (sampled_runs - 1) * run_bytes, run_bytes);
  return digest.value();
}

std::vector<u64> digest_samples(std::vector<u64> addresses, const std::vector<u64>& lengths) {
  if (addresses.size() != lengths.size()) core::refuse("there must be a length for each address");
  std::ranges::transform(addresses, lengths, addresses.begin(), digest_sample);
  return addresses;
}

}  // namespace

void bind_torch(nb::module_& module) {
  nb::class_<OpenMpTeam>(module, "OpenMpTeam").def_static("of_library", OpenMpTeam::of_library);
  module.def(
      "call_with_capsules", call_with_capsules, nb::arg("kernel"), nb::arg("capsules"),
      nb::arg("team").none(),
      "Calls a kernel on DLPack capsules, of its inputs and then its outputs, with the team's threads.");
  module.def("digest", digest_whole, "A hash of the array at this address, of so many bytes.");
  module.def("digest_samples", digest_samples,
             "For each array, given by its address and its bytes, a hash of 2 KiB that are spread over it.");
}

}  // namespace kirsch::python

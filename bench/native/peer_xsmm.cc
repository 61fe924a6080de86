#include "peers.h"

#ifndef KIRSCH_HAS_XSMM

bench::Peer bench::load_xsmm() { return {"libxsmm"}; }

#else

#include <libxsmm.h>

#include "machine.h"

namespace bench {
namespace {

// libxsmm's kernels run on one thread and do no cache blocking. It hands shapes above 64^3 to a BLAS; this
// bound is far above that, and only saves the time of races that it cannot win.
constexpr double most_xsmm_flops = 2.0 * 400 * 400 * 400;

// libxsmm is column-major, so it computes the transpose: right x left.
template <class T, class Dispatch>
std::vector<Contender> enter_dispatched(const Problem& problem, Dispatch dispatch) {
  const auto [m, k, n] = std::get<Matmul>(problem.shape);
  const T alpha = 1, beta = 0;
  const int flags = LIBXSMM_GEMM_FLAG_NONE, prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
  const auto kernel = dispatch(n, m, k, nullptr, nullptr, nullptr, &alpha, &beta, &flags, &prefetch);
  if (kernel == nullptr) return {};
  const auto* left = static_cast<T*>(problem.left.data());
  const auto* right = static_cast<T*>(problem.right.data());
  auto* output = static_cast<T*>(problem.output.data());
  return {make_contender("libxsmm", Side::Peer, [=] { kernel(right, left, output); })};
}

}  // namespace

Peer load_xsmm() {
  libxsmm_init();
  if (held_to_avx2()) libxsmm_set_target_archid(LIBXSMM_X86_AVX2);
  return {"libxsmm", LIBXSMM_CONFIG_VERSION, [](const Problem& problem) -> std::vector<Contender> {
            if (!std::holds_alternative<Matmul>(problem.shape) || problem.flops() > most_xsmm_flops)
              return {};
            return problem.precision == Precision::F32
                       ? enter_dispatched<float>(problem, libxsmm_smmdispatch)
                       : enter_dispatched<double>(problem, libxsmm_dmmdispatch);
          }};
}

}  // namespace bench

#endif

#include "machine.h"

#include <algorithm>
#include <barrier>
#include <cstring>
#include <string_view>
#include <thread>

#include "race.h"

namespace bench {
namespace {

// The shortest of several runs of work(thread) on all threads at once.
double best_seconds(int threads, int runs, const std::function<void(int)>& work) {
  std::barrier line(threads);
  const auto run_once = [&](int thread) {
    work(thread);
    line.arrive_and_wait();
  };
  std::vector<std::jthread> others;
  for (int thread = 1; thread < threads; ++thread) {
    others.emplace_back([&, thread] {
      for (int run = 0; run <= runs; ++run) run_once(thread);
    });
  }
  run_once(0);
  double best = 1e9;
  for (int run = 0; run < runs; ++run) best = std::min(best, seconds_of([&] { run_once(0); }));
  return best;
}

double measure_f32_flops([[maybe_unused]] int threads, [[maybe_unused]] int runs) {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2")) return 0;
  // Twelve chains cover a latency of six cycles on two ports.
#define KIRSCH_FMA_LOOP(vector)                                                                            \
  asm volatile("vzeroall\n1:\n.irp i,0,1,2,3,4,5,6,7,8,9,10,11\nvfmadd231ps %%" vector "14, %%" vector     \
               "15, %%" vector "\\i\n.endr\ndec %0\njnz 1b\nvzeroupper"                                    \
               : "+r"(left)::"cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                 "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")
  constexpr std::int64_t trips = 200'000;
  const int lanes = __builtin_cpu_supports("avx512f") && !held_to_avx2() ? 16 : 8;
  const double seconds = best_seconds(threads, runs, [&](int) {
    std::int64_t left = trips;
    if (lanes == 16) {
      KIRSCH_FMA_LOOP("zmm");
    } else {
      KIRSCH_FMA_LOOP("ymm");
    }
  });
#undef KIRSCH_FMA_LOOP
  return 2.0 * 12 * lanes * trips * threads / seconds;
#else
  return 0;
#endif
}

// The better of one large memcpy, which libc streams past the caches, and many small ones, which it does not.
double measure_copy_bytes(int threads) {
  constexpr std::size_t piece = 1 << 16;
  const std::size_t share = (std::size_t{128} << 20) / threads / piece * piece;
  std::vector<char> from(share * threads, 1);
  std::vector<char> to(share * threads, 2);
  double seconds = 1e9;
  for (const std::size_t step : {share, piece}) {
    seconds = std::min(seconds, best_seconds(threads, 3, [&](int thread) {
                         for (std::size_t at = thread * share; at < (thread + 1) * share; at += step) {
                           std::memcpy(&to[at], &from[at], step);
                         }
                       }));
  }
  return 2.0 * static_cast<double>(from.size()) / seconds;
}

}  // namespace

bool held_to_avx2() {
  const char* isa = std::getenv("KIRSCH_ISA");
  return isa != nullptr && std::string_view(isa) == "avx2";
}

Limits measure_limits(int threads) { return {measure_f32_flops(threads, 200), measure_copy_bytes(threads)}; }

void revisit_peak(Limits& limits, int threads) {
  limits.f32_flops = std::max(limits.f32_flops, measure_f32_flops(threads, 10));
}

}  // namespace bench

#include "target/features.h"

#if defined(__x86_64__)
#include <xbyak/xbyak_util.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace kirsch::core {

std::vector<std::string> read_features() {
  std::vector<std::string> features;
  [[maybe_unused]] const auto note = [&](const char* name, bool is_present) {
    if (is_present) features.emplace_back(name);
  };
#if defined(__x86_64__)
  using Cpu = Xbyak::util::Cpu;
  const Cpu cpu;
  // These two bits say nothing of whether the system saves the registers, as tAVX does.
  note("avx2", cpu.has(Cpu::tAVX) && cpu.has(Cpu::tAVX2));
  note("f16c", cpu.has(Cpu::tAVX) && cpu.has(Cpu::tF16C));
  note("fma", cpu.has(Cpu::tFMA));
  note("bmi2", cpu.has(Cpu::tBMI2));
  note("avx_vnni", cpu.has(Cpu::tAVX_VNNI));
  note("avx512f", cpu.has(Cpu::tAVX512F));
  note("avx512vl", cpu.has(Cpu::tAVX512VL));
  note("avx512dq", cpu.has(Cpu::tAVX512DQ));
  note("avx512bw", cpu.has(Cpu::tAVX512BW));
  note("avx512_vnni", cpu.has(Cpu::tAVX512_VNNI));
  note("avx512_bf16", cpu.has(Cpu::tAVX512_BF16));
#elif defined(__aarch64__)
  note("asimd", (getauxval(AT_HWCAP) & HWCAP_ASIMD) != 0);
  note("asimddp", (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0);
#endif
  return features;
}

Fit nearest_fit() {
#if defined(__x86_64__)
  constexpr int zen5_family = 0x1a;
  const Xbyak::util::Cpu cpu;
  if (cpu.has(Xbyak::util::Cpu::tAMD)) return cpu.displayFamily >= zen5_family ? Fit::Zen5 : Fit::Zen3;
#endif
  return Fit::IceLake;
}

}  // namespace kirsch::core

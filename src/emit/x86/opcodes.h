#pragma once

#include <array>
#include <cstdint>

namespace kirsch::core::x86 {

// Instructions that are one call to Xbyak, as X(mnemonic, form, bytes of an embedded broadcast or 0).
// A form names the operands: r is the result, a and b are inputs, /m may be memory, and i is the immediate.
//   Unary: r, a/m          UnaryImmediate: r, a/m, i       Register: r, a      RegisterImmediate: r, a, i
//   Binary: r, a, b/m      BinaryImmediate: r, a, b/m, i   Commutative: as Binary, with either in memory
//   Load: r, m             Store: m, a                     StoreImmediate: m, a, i
//   ToMask: k, a, b/m, i   Masks: k, k, k
// Some passes test for a range of opcodes, so a new one goes beside those like it.
// clang-format off
#define KIRSCH_X86_INSTRUCTIONS(X)                                                                           \
  X(vaddps, Commutative, 4) X(vaddpd, Commutative, 8) X(vmulps, Commutative, 4) X(vmulpd, Commutative, 8)    \
  X(vsubps, Binary, 4) X(vsubpd, Binary, 8) X(vdivps, Binary, 4) X(vdivpd, Binary, 8)                        \
  X(vminps, Binary, 4) X(vminpd, Binary, 8) X(vmaxps, Binary, 4) X(vmaxpd, Binary, 8)                        \
  X(vsqrtps, Unary, 4) X(vsqrtpd, Unary, 8) X(vscalefps, Binary, 4) X(vscalefpd, Binary, 8)                  \
  X(vroundps, UnaryImmediate, 0) X(vroundpd, UnaryImmediate, 0)                                              \
  X(vrndscaleps, UnaryImmediate, 4) X(vrndscalepd, UnaryImmediate, 8)                                        \
  X(vandps, Commutative, 4) X(vandpd, Commutative, 8) X(vorps, Commutative, 4) X(vorpd, Commutative, 8)      \
  X(vxorps, Commutative, 4) X(vxorpd, Commutative, 8) X(vandnps, Binary, 4)                                  \
  X(vpaddd, Commutative, 4) X(vpaddq, Commutative, 8) X(vpsubd, Binary, 4) X(vpsubq, Binary, 8)              \
  X(vpmulld, Commutative, 4) X(vpmullq, Commutative, 8) X(vpmuludq, Commutative, 8)                          \
  X(vpabsd, Unary, 4) X(vpabsq, Unary, 8)                                                                    \
  X(vpminsd, Commutative, 4) X(vpminsq, Commutative, 8) X(vpminud, Commutative, 4)                           \
  X(vpminuq, Commutative, 8) X(vpmaxsd, Commutative, 4) X(vpmaxsq, Commutative, 8)                           \
  X(vpmaxud, Commutative, 4) X(vpmaxuq, Commutative, 8)                                                      \
  X(vpsllvd, Binary, 4) X(vpsllvq, Binary, 8) X(vpsrlvd, Binary, 4) X(vpsrlvq, Binary, 8)                    \
  X(vpsravd, Binary, 4) X(vpsravq, Binary, 8)                                                                \
  X(vpslld, RegisterImmediate, 0) X(vpsllq, RegisterImmediate, 0) X(vpsrld, RegisterImmediate, 0)            \
  X(vpsrlq, RegisterImmediate, 0) X(vpsrad, RegisterImmediate, 0) X(vpsraq, RegisterImmediate, 0)            \
  X(vpaddb, Commutative, 0) X(vpaddw, Commutative, 0) X(vpsubb, Binary, 0) X(vpsubw, Binary, 0)              \
  X(vpmullw, Commutative, 0) X(vpmulhuw, Commutative, 0) X(vpabsb, Unary, 0) X(vpabsw, Unary, 0)             \
  X(vpmaddwd, Commutative, 0) X(vpmaddubsw, Binary, 0)                                                       \
  X(vpminsb, Commutative, 0) X(vpminsw, Commutative, 0) X(vpminub, Commutative, 0)                           \
  X(vpminuw, Commutative, 0) X(vpmaxsb, Commutative, 0) X(vpmaxsw, Commutative, 0)                           \
  X(vpmaxub, Commutative, 0) X(vpmaxuw, Commutative, 0)                                                      \
  X(vpsllw, RegisterImmediate, 0) X(vpsrlw, RegisterImmediate, 0) X(vpsraw, RegisterImmediate, 0)            \
  X(vpcmpeqb, Commutative, 0) X(vpcmpeqw, Commutative, 0) X(vpcmpgtb, Binary, 0) X(vpcmpgtw, Binary, 0)      \
  X(vpcmpb, ToMask, 0) X(vpcmpw, ToMask, 0) X(vpcmpub, ToMask, 0) X(vpcmpuw, ToMask, 0)                      \
  X(vcmpps, BinaryImmediate, 0) X(vcmppd, BinaryImmediate, 0)                                                \
  X(vpcmpeqd, Commutative, 0) X(vpcmpeqq, Commutative, 0) X(vpcmpgtd, Binary, 0) X(vpcmpgtq, Binary, 0)      \
  X(vpcmpd, ToMask, 4) X(vpcmpq, ToMask, 8) X(vpcmpud, ToMask, 4) X(vpcmpuq, ToMask, 8)                      \
  X(kandw, Masks, 0) X(kandnw, Masks, 0) X(korw, Masks, 0) X(kxorw, Masks, 0)                                \
  X(kandq, Masks, 0) X(kandnq, Masks, 0) X(korq, Masks, 0) X(kxorq, Masks, 0)                                \
  X(vpblendmb, Binary, 0) X(vpblendmw, Binary, 0)                                                            \
  X(vblendmps, Binary, 4) X(vblendmpd, Binary, 8) X(vblendps, BinaryImmediate, 0)                            \
  X(vcvtdq2ps, Unary, 4) X(vcvtudq2ps, Unary, 4) X(vcvtdq2pd, Unary, 4) X(vcvtudq2pd, Unary, 4)              \
  X(vcvtqq2ps, Unary, 8) X(vcvtuqq2ps, Unary, 8) X(vcvtqq2pd, Unary, 8) X(vcvtuqq2pd, Unary, 8)              \
  X(vcvttps2dq, Unary, 4) X(vcvttps2udq, Unary, 4) X(vcvttpd2dq, Unary, 8) X(vcvttpd2udq, Unary, 8)          \
  X(vcvttpd2qq, Unary, 8) X(vcvttpd2uqq, Unary, 8) X(vcvtps2pd, Unary, 4) X(vcvtpd2ps, Unary, 8)             \
  X(vcvtph2ps, Unary, 0) X(vcvtps2ph, RegisterImmediate, 0)                                                  \
  X(vpmovsxbd, Unary, 0) X(vpmovzxbd, Unary, 0) X(vpmovsxwd, Unary, 0) X(vpmovzxwd, Unary, 0)                \
  X(vpmovsxbw, Unary, 0) X(vpmovzxbw, Unary, 0) X(vpmovsxdq, Unary, 0) X(vpmovzxdq, Unary, 0)                \
  X(vpmovwb, Register, 0) X(vpmovdb, Register, 0) X(vpmovdw, Register, 0) X(vpmovqd, Register, 0)            \
  X(vpackssdw, Binary, 0) X(vpackusdw, Binary, 0) X(vpacksswb, Binary, 0) X(vpackuswb, Binary, 0)            \
  X(vpbroadcastb, Unary, 0) X(vpbroadcastw, Unary, 0) X(vbroadcastss, Unary, 0) X(vpbroadcastq, Unary, 0)    \
  X(vbroadcastf128, Load, 0)                                                                                 \
  X(vmovsldup, Unary, 0) X(vmovshdup, Unary, 0) X(vunpcklpd, Binary, 8) X(vunpckhpd, Binary, 8)              \
  X(vpunpcklbw, Binary, 0) X(vpunpckhbw, Binary, 0) X(vpunpcklwd, Binary, 0) X(vpunpckhwd, Binary, 0)        \
  X(vunpcklps, Binary, 4) X(vunpckhps, Binary, 4) X(vpshufb, Binary, 0)                                      \
  X(vshufps, BinaryImmediate, 4) X(vpermilps, UnaryImmediate, 4) X(vpermpd, UnaryImmediate, 8)               \
  X(vpermps, Binary, 4) X(vperm2f128, BinaryImmediate, 0) X(vshuff32x4, BinaryImmediate, 4)                  \
  X(valignd, BinaryImmediate, 4)                                                                             \
  X(vextractf128, RegisterImmediate, 0) X(vextractf32x4, RegisterImmediate, 0)                               \
  X(vextractf32x8, RegisterImmediate, 0) X(vinsertf128, BinaryImmediate, 0)                                  \
  X(vinsertf32x4, BinaryImmediate, 0) X(vinsertf32x8, BinaryImmediate, 0)                                    \
  X(vpinsrb, BinaryImmediate, 0) X(vpinsrw, BinaryImmediate, 0) X(vpinsrd, BinaryImmediate, 0)               \
  X(vpinsrq, BinaryImmediate, 0) X(vpextrb, StoreImmediate, 0) X(vpextrw, StoreImmediate, 0)                 \
  X(vpextrd, StoreImmediate, 0) X(vpextrq, StoreImmediate, 0) X(vmovntps, Store, 0)                          \
  X(vmovups, Unary, 0) X(vmovupd, Unary, 0) X(vmovdqu8, Unary, 0) X(vmovdqu16, Unary, 0)                     \
  X(vmovss, Load, 0) X(vmovsd, Load, 0)

// The rest, which the encoder spells out, as X(name, inputs that may be memory, inputs of which one must
// have the result's register, broadcast bytes). Inputs are bits: 1 is a, 2 is b and 4 is c.
#define KIRSCH_X86_SPECIALS(X)                                                                               \
  X(Nothing, 0, 0, 0)                                                                                        \
  X(Entry, 0, 0, 0)           /* r is the address of the Arguments. */                                       \
  X(Move, 1, 0, 0)            /* A copy, load or store, in any bank. */                                      \
  X(FusedSingle, 7, 7, 4)     /* a * b + c, with the signs that `Negation` bits in i ask for. */             \
  X(FusedDouble, 7, 7, 8)                                                                                    \
  X(DotWords, 3, 4, 4)        /* vpdpwssd, into c. */                                                        \
  X(DotBytes, 2, 4, 4)        /* vpdpbusd, into c. */                                                        \
  X(TernarySingles, 7, 7, 4)  /* vpternlog; i is its truth table, with the inputs as `truth_columns`. */     \
  X(TernaryDoubles, 7, 7, 8)                                                                                 \
  X(CompareSingles, 2, 0, 4)  /* vcmpps into a mask register. */                                             \
  X(CompareDoubles, 2, 0, 8)                                                                                 \
  X(NotMask, 0, 0, 0)                                                                                        \
  X(BlendBySign, 2, 0, 0)     /* c ? b : a, in lanes of i bytes. */                                          \
  X(PermuteTwo, 2, 4, 4)      /* vpermt2ps: the lanes of c and b that a picks. */                            \
  X(LoadBySign, 0, 0, 0)      /* vmaskmovps, with the mask in a. */                                          \
  X(StoreBySign, 0, 0, 0)     /* vmaskmovps, with the mask in b. */                                          \
  X(StoreElements, 0, 0, 0)   /* Under the mask register; elements have i bytes. */                          \
  X(StoreLow, 0, 0, 0)        /* The first i bytes: 4 or 8. */                                               \
  X(Gather, 0, 4, 0)          /* Into c, as `GatherKind` i says. Destroys its mask; that is b on AVX2. */    \
  X(Scatter, 0, 0, 0)         /* Destroys its mask. */                                                       \
  X(Prefetch, 0, 0, 0)        /* To level i. */                                                              \
  X(ToVector, 0, 0, 0)        /* From a general register. */                                                 \
  X(ToMask, 0, 0, 0)                                                                                         \
  X(ToGeneral, 0, 0, 0)       /* Quadword i of an xmm register. */                                           \
  X(LoadExtended, 0, 0, 0)    /* An integer of the memory operand's size, with its sign if i is 1. */        \
  X(Add, 3, 3, 0) X(Multiply, 3, 3, 0) X(And, 3, 3, 0) X(Minimum, 3, 3, 0) X(Maximum, 3, 3, 0)               \
  X(Subtract, 2, 1, 0)                                                                                       \
  X(AddImmediate, 0, 0, 0) X(MultiplyImmediate, 1, 0, 0) X(AndImmediate, 0, 1, 0) X(ShiftRight, 0, 1, 0)     \
  X(MultiplyHigh, 0, 1, 0)    /* The upper half of the unsigned product of a and i. */                       \
  X(KeepLowBits, 1, 0, 0)     /* bzhi: the first b bits of a. */                                             \
  X(IsEqual, 2, 0, 0) X(IsLess, 2, 0, 0) X(IsBelow, 2, 0, 0)                                                 \
  X(CompareTwo, 2, 0, 0)      /* Sets the flags by a - b. */                                                 \
  X(Compare, 1, 0, 0)         /* Sets the flags by a - i. */                                                 \
  X(TestMasks, 0, 0, 0)       /* Sets the flags by a & b. */                                                 \
  X(TestSigns, 2, 0, 0)                                                                                      \
  X(Call, 0, 0, 0)            /* Function i; the memory operand is its Arguments. */                         \
  X(CallParallel, 0, 0, 0)                                                                                   \
  X(CallLanes, 0, 0, 0)       /* Runs the LaneCall at the frame's start, and keeps every register. */        \
  X(If, 0, 0, 0)              /* On the `Condition` i of the flags. */                                       \
  X(IfRarely, 0, 0, 0)        /* Likewise, with no Else; its body is placed out of line. */                  \
  X(Else, 0, 0, 0) X(EndIf, 0, 0, 0)                                                                         \
  X(Loop, 0, 0, 0)            /* Runs at least once. */                                                      \
  X(EndLoop, 1, 0, 0)         /* Decrements a, and repeats unless it is 0. */

enum class Opcode : std::uint8_t {
#define KIRSCH_X86_NAME(name, ...) name,
  KIRSCH_X86_SPECIALS(KIRSCH_X86_NAME)
  KIRSCH_X86_INSTRUCTIONS(KIRSCH_X86_NAME)
#undef KIRSCH_X86_NAME
};
// clang-format on

enum class Condition : std::uint8_t { Zero, NotZero, Less, NotLess, Greater, NotGreater, Below, NotBelow };
constexpr Condition opposite_of(Condition condition) {
  return static_cast<Condition>(static_cast<int>(condition) ^ 1);
}

enum class GatherKind : std::uint8_t { SinglesByInt32, DoublesByInt32, SinglesByInt64, DoublesByInt64 };
enum Negation : std::uint8_t { NegatedProduct = 1, NegatedAddend = 2 };
constexpr std::array<int, 3> truth_columns = {0xf0, 0xcc, 0xaa};

// What the register allocator may do with an instruction's inputs; see KIRSCH_X86_SPECIALS.
struct Traits {
  std::uint8_t memory_inputs;
  std::uint8_t tied_inputs;
  std::uint8_t broadcast_bytes;
};

Traits traits_of(Opcode opcode);

}  // namespace kirsch::core::x86

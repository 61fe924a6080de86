#include <gtest/gtest.h>

#include <set>

#include "ir/dots_in.h"
#include "ir/fingerprint.h"
#include "ir/fold_increments.h"
#include "ir/print.h"
#include "ir/verify.h"

namespace kirsch::core::ir {
namespace {

using Kind = Arithmetic::Kind;

constexpr Reg source{0};
constexpr Reg target{1};
constexpr Reg length{2};
constexpr Reg spare{3};
constexpr Vec x{0};
constexpr Vec y{1};
constexpr Vec half{2};
constexpr Vec flags{3};
constexpr Vec doubles{4};
constexpr Vec words{5};
constexpr Vec sums{6};
constexpr Vec too_many{7};
constexpr Lanes all{0, {{}, 8}};

Module module_of(Block body) {
  const std::vector<VectorInfo> vectors = {
      {DType::F32, 8},  {DType::F32, 8}, {DType::F32, 8, bits_of(0.5, DType::F32)},
      {DType::Bool, 8}, {DType::F64, 4}, {DType::I32, 8, 7},
      {DType::I32, 8},  {DType::F16, 32}};
  return {{{{"source", "target", "length"}, 4, vectors, std::move(body)}}};
}

Module halving(i64 step = 32) {
  const Block body = {{Load{x, {source, 0, step}, 4, all}},
                      {Compute{y, Op::Multiply, {x, half}}},
                      {Store{y, {target, -8}, 8, {0, {length, -1}}}}};
  return module_of({{Origin{2}}, {Loop{{length, 0}, body}}, {If{length, {}, {{Prefetch{{source, 64}, 2}}}}}});
}

std::string complaint_about(const Module& module) {
  try {
    verify(module);
  } catch (const std::logic_error& error) {
    return error.what();
  }
  return "";
}

TEST(Print, NamesParametersAndConstants) {
  EXPECT_EQ(print(halving()), R"(function f0(source, target, length):
  # line 3
  loop length:
    v0: f32x8 = load [source] += 32
    v1: f32x8 = multiply v0, 0.5
    store v1, [target - 8] stride 8 lanes 0..(length - 1)
  if length:
  else:
    prefetch [source + 64] to L2
)");
}

TEST(Verify, NamesTheRuleAndTheStatement) {
  EXPECT_EQ(complaint_about(halving()), "");
  const std::vector<std::pair<Statement, std::string>> cases = {
      {{Compute{y, Op::Abs, {x}}}, "a vector is read before it is assigned: v1: f32x8 = abs v0"},
      {{Compute{half, Op::Abs, {half}}}, "a constant is assigned"},
      {{Compute{y, Op::Exp, {half}}}, "the operation is no primitive"},
      {{Compute{y, Op::Add, {half}}}, "a vector does not exist"},
      {{Compute{y, Op::And, {half, half}}}, "the operation does not exist for this type"},
      {{Compute{y, Op::Select, {half, half, half}}}, "an argument has the wrong type"},
      {{Compute{y, Op::Less, {half, half}}}, "the types do not fit a comparison"},
      {{Compute{doubles, Op::Convert, {half}}}, "the vectors differ in lanes"},
      {{Load{x, {spare}, 4, all}}, "a register is read before it is assigned"},
      {{Load{x, {source}, 4, {1, {length, 0}}}}, "the range of lanes is malformed"},
      {{Store{half, {target}, 8, all, true}}, "a streaming store is not whole and contiguous"},
      {{Zip{x, half, half, 8}}, "the group is no power of two below the number of lanes"},
      {{Blend{flags, half, half, all}}, "the vectors differ in type"},
      {{Arithmetic{spare, Kind::Divide, {length, 0}, {length, 0}}}, "the divisor is no positive constant"},
      {{StoreInterleaved{{half}, {target}}}, "there are not 2 to 4 vectors: store_interleaved 0.5, [target]"},
      {{StoreInterleaved{{half, words}, {target}}}, "the vectors differ in type"},
      {{Ramp{x, {}, 1}}, "it is no integer"},
      {{Compute{sums, Op::Dot, {words, words}, static_cast<u64>(Dot::Sdot)}},
       "the number of arguments is wrong: v6: i32x8 = dot sdot 7, 7"},
      {{Compute{sums, Op::Dot, {words, half}}}, "a word is not i32"},
      {{Compute{sums, Op::Dot, {words, words}, dot_table.size()}}, "there is no such dot product"},
      {{Compute{sums, Op::WidenBytes, {words}}}, "the types do not fit a widening"},
      {{Compute{sums, Op::MultiplyHigh, {words, words}}}, "the operation does not exist for this type"},
      {{Fold{x, Op::AddHalves, half}}, "the operation cannot combine this type"},
      {{BroadcastLoad{too_many, {source}}}, "a vector has an impossible number of lanes"},
      {{Call{0, {}}}, "the function called does not come earlier"},
  };
  for (const auto& [statement, words] : cases) {
    const std::string complaint = complaint_about(module_of({{Loop{{{}, 2}, {statement}}}}));
    EXPECT_NE(complaint.find("bad vector IR in f0: " + words), std::string::npos) << complaint;
  }
}

TEST(DotsIn, FindsEachOnceInLoopsAndBranches) {
  const auto dot = [](Dot kind) {
    return Statement{Compute{sums, Op::Dot, {words, words}, static_cast<u64>(kind)}};
  };
  EXPECT_EQ(dots_in(halving()), std::vector<Dot>());
  const Statement branch = {If{length, {dot(Dot::Vpmaddubsw)}, {dot(Dot::Vpmaddwd), dot(Dot::Vpmaddubsw)}}};
  EXPECT_EQ(dots_in(module_of({{Loop{{length, 0}, {branch}}}})),
            (std::vector{Dot::Vpmaddwd, Dot::Vpmaddubsw}));
}

TEST(Fingerprint, IgnoresOriginsAndNamesAlone) {
  Module same = halving();
  same.functions[0].body.erase(same.functions[0].body.begin());
  same.functions[0].parameters[0] = "other";
  EXPECT_EQ(fingerprint(same), fingerprint(halving()));

  Module other_constant = halving();
  other_constant.functions[0].vectors[half.id].constant = 0;
  const Statement step = {Arithmetic{length, Kind::Add, {length, 0}, {{}, 1}}};
  const std::vector<Module> distinct = {halving(),
                                        halving(-32),
                                        halving(32 + (i64{1} << 32)),
                                        other_constant,
                                        module_of({{If{length, {step}, {}}}}),
                                        module_of({{If{length, {}, {step}}}}),
                                        module_of({{If{length, {}, {}}}, step})};
  std::set<std::string> keys;
  for (const Module& module : distinct) keys.insert(fingerprint(module));
  EXPECT_EQ(keys.size(), distinct.size());
}

TEST(FoldIncrements, LeavesDisplacementsAndOneAdd) {
  Module module = module_of({{Load{x, {source, 0, 32}, 4, all}},
                             {Arithmetic{source, Kind::Subtract, {source, 0}, {{}, 4}}},
                             {Store{x, {target, 0, 32}, 4, all}},
                             {Load{y, {source, 8, 32}, 4, all}},
                             {Arithmetic{target, Kind::Copy, {source, 1}}},
                             {Loop{{length, 0}, {{BroadcastLoad{y, {target, 0, 4}}}}}}});
  module.functions[0] = fold_increments(module.functions[0]);
  EXPECT_EQ(print(module), R"(function f0(source, target, length):
  v0: f32x8 = load [source]
  store v0, [target]
  v1: f32x8 = load [source + 36]
  target = source + 61
  source = source + 60
  loop length:
    v1: f32x8 = broadcast_load [target]
    target = target + 4
)");
}

}  // namespace
}  // namespace kirsch::core::ir

#include <gmock/gmock.h>
#include <functional>

#include "spec/buffering.h"
#include "spec/fold.h"
#include "spec/footprint.h"
#include "spec/merge.h"
#include "support/scheduled.h"

namespace kirsch::core {
namespace {

Spec spec_of(const std::string& source) { return scheduled(source, "").root->spec; }

const std::string padded_sum = "input x: f32[40]\noutput y[i < 40] = sum[r < 3](pad(x[i + r - 1], 0))";

TEST(Spec, IsEqualWhateverItsNames) {
  const Spec renamed =
      spec_of("input p: f32[4, 5]\ninput q: f32[5, 6]\noutput r[i, j] = sum[l](p[i, l] * q[l, j])");
  EXPECT_EQ(spec_of(matmul_source(4, 5, 6)), renamed);
  EXPECT_EQ(hash_of(spec_of(matmul_source(4, 5, 6))), hash_of(renamed));
  EXPECT_EQ(spec_of("input x: f32[9]\nlet t = sum[k](x[k])\noutput y[i] = x[i] / t"),
            spec_of("input a: f32[9]\nlet b = sum[j](a[j])\noutput c[n] = a[n] / b"));
}

TEST(Spec, DiffersInAnyField) {
  const Spec spec = spec_of(padded_sum);
  const std::vector<std::function<void(Spec&)>> changes = {
      [](Spec& s) { ++s.sizes[0]; },
      [](Spec& s) { s.placements[0].level = 2; },
      [](Spec& s) { s.placements[0].alignment_bytes = 1; },
      [](Spec& s) { s.placements[0].is_held = true; },
      [](Spec& s) { s.axes[0].stride += 1; },
      [](Spec& s) { ++s.overhangs[0].after; },
      [](Spec& s) { s.set_extent(0, Size::of({.typical = s.sizes[0]})); },
      [](Spec& s) { s.overhangs[0].guard_after = 1; },
      [](Spec& s) { ++s.threads; },
      [](Spec& s) { s.is_partial = true; },
      [](Spec& s) { s.accumulators = 2; }};
  for (const auto& change : changes) {
    Spec other = spec;
    change(other);
    EXPECT_NE(other, spec) << &change - changes.data();
  }
}

TEST(Spec, DiffersEvenWhereTheHashesAgree) {
  const Spec spec = spec_of(padded_sum);
  Operation operation = *spec.operation;
  operation.formula.reduction->combine = Op::Maximum;
  Spec other = spec;
  other.operation = Shared(std::move(operation));
  ASSERT_EQ(hash_of(other), hash_of(spec));
  EXPECT_EQ((SpecSet{spec, other, spec}).size(), 2);
}

TEST(Spec, KeepsOnlyTheOverhangThatATileReaches) {
  const auto overhang_at = [](i64 origin) {
    Spec tile = spec_of(padded_sum);
    narrow(tile, 0, origin, 10);
    return tile.overhang_of(0, 0);
  };
  EXPECT_EQ(overhang_at(0), (Overhang{1, 0}));
  EXPECT_EQ(overhang_at(10), (Overhang{0, 0}));
  EXPECT_EQ(overhang_at(30), (Overhang{0, 1}));
}

TEST(Footprint, CountsRunsAndLines) {
  Spec tile = spec_of(matmul_source(64, 64, 64));
  EXPECT_EQ(footprint_of(tile, 1, 64).runs, 1);
  EXPECT_EQ(footprint_of(tile, 1, 64).lines, 256);
  narrow(tile, 1, 16, 32);
  const Footprint columns = footprint_of(tile, 1, 64);
  EXPECT_EQ(std::tuple(columns.runs, columns.run_bytes, columns.run_stride_bytes, columns.lines),
            std::tuple(64, 128, 256, 128));
}

TEST(Merge, JoinsOnlyWhatIsContiguousInEveryOperand) {
  EXPECT_EQ(
      merge_indices(spec_of("input x: f32[3, 4, 5]\noutput y[i, j, k] = x[i, j, k] + 1"), {}).spec.sizes,
      Sizes{60});
  EXPECT_EQ(merge_indices(
                spec_of("input x: f32[3, 4, 5]\ninput b: f32[5]\noutput y[i, j, k] = x[i, j, k] + b[k]"), {})
                .spec.sizes,
            (Sizes{12, 5}));
}

TEST(Compose, GivesAnEarlierStageItsHalo) {
  Spec tile = spec_of("input x: f32[50]\nlet t[i] = exp(x[i])\noutput y[i < 48] = sum[r < 3](t[i + r])");
  narrow(tile, 0, 0, 8);
  EXPECT_EQ(unfold(tile).placed.graph.stages.at(0).indices.at(0).size, 10);
}

TEST(Buffering, WritesThePaddingIntoTheBuffer) {
  const Spec spec = spec_of(padded_sum);
  const BufferPlace buffer{row_major({42}), {.level = 1}};
  EXPECT_FALSE(overhangs(with_buffer(spec, 0, buffer), 0));
  EXPECT_EQ(copy_spec(spec, 0, buffer).sizes, Sizes{42});
  EXPECT_EQ(copy_spec(spec, 0, buffer).overhang_of(0, 0), (Overhang{1, 1}));
}

TEST(TermPlan, FusesOnlyASumOfFloatProducts) {
  const auto plan_of = [](const char* type, const char* combine) {
    return spec_of(
               fmt::format("input a: {0}[9]\ninput b: {0}[9]\noutput y = {1}[k](a[k] * b[k])", type, combine))
        .operation->plan();
  };
  const auto is_fused = [](const TermPlan& plan) { return plan.levels[0][0].kind == Addend::Kind::Product; };
  EXPECT_TRUE(is_fused(plan_of("f32", "sum")));
  EXPECT_EQ(plan_of("f32", "sum").operations, 1);
  EXPECT_FALSE(is_fused(plan_of("i64", "sum")));
  EXPECT_FALSE(is_fused(plan_of("f32", "max")));
  EXPECT_EQ(plan_of("f32", "max").operations, 2);
}

}  // namespace
}  // namespace kirsch::core

#include <gmock/gmock.h>

#include "schedule/table.h"
#include "steps/steps_of.h"
#include "support/scheduled.h"

namespace kirsch::core {
namespace {

const std::string tensors = "size N = 64\ninput a: f32[N, N]\ninput x: f32[N]\ninput key: i32[N]\n";
const char* const border = "output y[i < N] = where(i > 0, x[i - 1], 7)";
const char* const filter = "output y[i] = x[i] + pad(y[i - 1], 0)";
const char* const heat =
    "let u[t < 9, i < N] = where(t == 0, x[i], pad(u[t - 1, i - 1], 0) + u[t - 1, i])\noutput y[i] = u[8, i]";
const char* const histogram = "output y[b < 9] = sum[i](key[i] == b)";
const char* const two_passes = "let t[i] = sum[j](a[i, j] * x[j])\noutput y[j] = sum[r](a[r, j] * t[r])";
const char* const softmax = "let top[i] = max[j](a[i, j])\noutput y[i] = sum[k](exp(a[i, k] - top[i]))";

Schedule after_steps(const char* statements, const std::string& chain) {
  return scheduled(tensors + statements, chain, typical_target(Isa::Avx2), 2);
}

TEST(SweepSteps, PrintAsTheyWereGiven) {
  for (const auto& [statements, chain] :
       std::vector<std::pair<const char*, std::string>>{{border, "regions()"},
                                                        {border, "expose().regions()"},
                                                        {filter, "recur()"},
                                                        {heat, "recur(steps=4, wave=8)"},
                                                        {heat, "recur(steps=4, wave=8, parallel=True)"},
                                                        {histogram, "scatter()"},
                                                        {histogram, "scatter(parallel=True)"},
                                                        {two_passes, "sweep(r=8, parallel=True)"},
                                                        {two_passes, R"(sweep("t", i=8))"},
                                                        {softmax, "sweep(k=16)"}}) {
    const Schedule schedule = after_steps(statements, chain + ".complete()");
    EXPECT_THAT(print_chain(steps_of(schedule)), testing::StartsWith(chain));
    EXPECT_THAT(print_table(schedule), testing::HasSubstr(print_step(parse_chain(chain).back())));
  }
}

TEST(SweepSteps, ShareAShortLastBlockAmongThreads) {
  const auto cost_of = [](const char* chain, int threads) {
    const char* const columns = "input x: f64[1000, 1000]\noutput y[i, j] = x[i, j] + pad(y[i - 1, j], 0)";
    return static_cast<double>(
        summarize(search(scheduled(columns, chain, typical_target(Isa::Avx2), threads))).cost);
  };
  // The busier thread has one of two blocks, and two of three.
  for (const auto& [chain, share] :
       {std::pair("sweep(j=504, parallel=True)", 0.5), {"sweep(j=336, parallel=True)", 0.67}})
    EXPECT_NEAR(cost_of(chain, 2) / cost_of(chain, 1), share, 0.1) << chain;
}

TEST(SweepSteps, SayWhyTheyAreRefused) {
  struct Refusal {
    const char* statements;
    const char* chain;
    const char* message;
  };
  const char* const no_wave = "recur: steps= and wave= go together, and strip= and parallel= with them";
  for (const Refusal& refusal : std::vector<Refusal>{
           {border, "tile(i=8).regions()",
            "regions: it takes a Compose; to keep a stage one, start with expose()"},
           {border, "regions(parallel=True)", "regions: parallel= goes with rows=True"},
           {two_passes, "regions()", "regions: it takes one stage; expose() and pipeline() first"},
           {two_passes, "scatter()", "scatter: it takes one stage; expose() and pipeline() first"},
           {filter, "regions()", "regions: these stages have a recurrence; recur() first"},
           {filter, "scatter()", "scatter: these stages have a recurrence; recur() first"},
           {filter, "fuse()", "fuse: these stages have a recurrence; recur() first"},
           {filter, "pipeline()", "pipeline: these stages have a recurrence; recur() first"},
           {border, "scatter()",
            "scatter: this is no reduction whose terms count only where an index of the result equals some "
            "data"},
           {border, "recur()", "recur: these stages have no recurrence"},
           {heat, "recur(steps=4)", no_wave},
           {heat, "recur(wave=4)", no_wave},
           {heat, "recur(parallel=True)", no_wave},
           {heat, "recur(steps=2000, wave=4)", "1024"},
           {filter, "recur(steps=2, wave=4)",
            "recur: waves need one recurrence, whose steps read only nearby rows of each other"},
           {filter, "sweep(i=8)",
            "sweep: a recurrence or a blocked layout ties the positions of that index together"},
           {two_passes, "sweep()", "sweep: it needs an index and a size, as in sweep(i=64)"},
           {two_passes, "sweep(i=0)", "from 1 to"},
           {two_passes, "sweep(q=8)", "sweep: this Compose has no index 'q'"},
           {two_passes, R"(sweep("t", r=8))", "sweep: 't' has no index 'r'"},
           {two_passes, R"(sweep("nothing", i=8))", "'nothing'"},
           {softmax, "sweep(k=16, parallel=True)",
            "sweep: blocks that hand on a running maximum or minimum cannot be parallel"},
           {border, "scan()", "expose, regions, sweep, recur, scatter"}}) {
    EXPECT_THAT([&] { after_steps(refusal.statements, refusal.chain); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(refusal.message)))
        << refusal.chain;
  }
}

TEST(Ladders, HaveABoundedNumberOfRungs) {
  const auto split = [](i64 size) {
    return scheduled("dynamic N = 9\ninput x: f32[N]\noutput y = sum[k](x[k])",
                     fmt::format(R"(move_output(0, lanes="k").split(k={}))", size),
                     typical_target(Isa::Avx2));
  };
  EXPECT_TRUE(split(512).root->has_hole);
  EXPECT_THAT([&] { split(520); }, testing::ThrowsMessage<Error>(testing::HasSubstr("make 520 at most 512")));
}

TEST(Scatters, TakeOnePassHoweverLargeTheirResults) {
  const Schedule schedule = scheduled(
      "input l: i32[20000]\ninput w: f64[20000]\n"
      "output c[k < 4000000] = sum[i](where(l[i] == k, w[i], 0) + where(l[i] + 1 == k, 1 - w[i], 0))",
      "search()", typical_target(Isa::Avx2));
  EXPECT_THAT(print_chain(steps_of(schedule)), testing::ContainsRegex("scatter\\(.*scatter\\("));
}

}  // namespace
}  // namespace kirsch::core

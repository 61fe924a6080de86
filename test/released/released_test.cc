// What each release stored or printed; python/tests/test_released.py has the rest of 0.2's. The samples are
// never made again.

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "code/bind.h"
#include "driver/answers.h"
#include "front/builders.h"
#include "schedule/table.h"
#include "steps/steps_of.h"
#include "support/scheduled.h"
#include "support/scratch_folder.h"
#include "target/host.h"
#include "target/target_file.h"
#include "tune/workload.h"

namespace kirsch::core {
namespace {

using nlohmann::json;

std::string sample_path(const std::string& name) {
  return KIRSCH_SOURCE_DIR "/test/released/samples/" + name;
}
json sample_json(const std::string& name) { return json::parse(contents_of(sample_path(name))); }

Schedule start_of(const json& record, const Target& target) {
  Graph graph = KirProgram(contents_of(sample_path("programs/" + record.at("program").get<std::string>())))
                    .elaborate(record.value("sizes", SizeValues{}));
  return unscheduled(std::move(graph), target, record.value("threads", 1));
}

void expect_right_result(const Schedule& schedule) {
  if (!can_run(schedule.target->isa)) return;
  Workload workload(*schedule.graph);
  workload.generate_inputs();
  workload.spoil_outputs();
  bind_schedule(schedule, workload.addresses())();
  const Workload::Check check = workload.check_outputs(0.05);
  EXPECT_GT(check.elements, 0);
  EXPECT_EQ(check.mismatch, std::nullopt);
}

TEST(Released, ChainsStillMakeWholeSchedules) {
  for (const char* file : {"chains.json", "example_chains.json"}) {
    for (const json& record : sample_json(file)) {
      SCOPED_TRACE(record.dump());
      const std::string chain = record.at("chain");
      const Schedule schedule =
          apply_steps(start_of(record, load_target(record.at("target"))), parse_chain(chain));
      ASSERT_FALSE(schedule.root->has_hole);
      // A stored key holds the printed form of the steps that were taken by hand.
      EXPECT_EQ(print_chain(steps_of(schedule)), chain);
      expect_right_result(schedule);
    }
  }
}

TEST(Released, EachDepthOfPaddingIsStillABody) {
  const std::string body =
      R"(.move("y", "reg", lanes="i").split(k=1).move("w", "reg").move("x", "reg").leaf())";
  const Schedule schedule =
      scheduled("input x: f32[96]\ninput w: f32[40]\noutput y[i < 96] = sum[k](w[k] * pad(x[i - k], 0))",
                "tile(i=32, apart=True)" + body + body + body, typical_target(Isa::Avx2));
  ASSERT_FALSE(schedule.root->has_hole);
  expect_right_result(schedule);
}

TEST(Released, FuseMakesTheSameStages) {
  for (const json& record : sample_json("fused.json")) {
    const Schedule schedule =
        scheduled(record.at("source"), record.at("chain").get<std::string>(), toy_target());
    std::vector<std::string> lines;
    for (const Line& line : lines_of(schedule))
      lines.push_back(line.text + " " + describe(line.impl->spec, *schedule.target));
    EXPECT_EQ(json(lines), record.at("table")) << record.at("source").get<std::string>();
  }
}

TEST(Released, ATargetFileKeepsEveryNumber) {
  const json released = sample_json("target.json");
  const Target target = load_target(sample_path("target.json"));
  json printed = json::parse(print_target_file(target));
  printed.erase("weights");
  for (const char* later : {"fork_thread_cycles", "late_share", "shared_core_speed", "slow_core_speed"})
    printed["core"].erase(later);
  printed["version"] = 1;
  EXPECT_EQ(printed, released);
  EXPECT_EQ(target.weights, typical_target(Isa::Avx2, Fit::Zen3).weights);
}

TEST(Released, ATargetFileOfVersion2KeepsEveryNumber) {
  const json printed = json::parse(print_target_file(load_target(sample_path("0.2/target.json")))).flatten();
  const json released = sample_json("0.2/target.json").flatten();
  for (const auto& [field, value] : released.items()) EXPECT_EQ(printed.value(field, json()), value) << field;
}

class ReleasedDatabase : public testing::Test {
 protected:
  Store copy_of(const std::string& name) {
    return {folder.write(name, contents_of(sample_path(name))),
            [](const std::string& warning) { ADD_FAILURE() << warning; }};
  }

  ScratchFolder folder;
  Target target = load_target(sample_path("target.json"));
};

TEST_F(ReleasedDatabase, ATunedMatmulIsFoundAndCanBeTunedAgain) {
  const Store store = copy_of("tuned.db");
  const std::vector<Entry> entries = all_entries(store);
  ASSERT_EQ(entries.size(), 2);
  const Schedule start = unscheduled(matmul_graph(MatmulSizes{96, 80, 72}), target, 1);
  EXPECT_EQ(print_chain(steps_of(find_tuned(store, start).value())), entries[0].chain);
  const Schedule later = apply_steps(start, parse_chain("tile(m=3).search()"));
  ASSERT_TRUE(store_tuned(store, start, later, 1));
  EXPECT_TRUE(SameImpl()(find_tuned(store, start).value().root, later.root));
}

TEST_F(ReleasedDatabase, EveryTunedExampleIsFound) {
  const Store store = copy_of("tuned_examples.db");
  for (const json& record : sample_json("tuned_examples.json")) {
    SCOPED_TRACE(record.dump());
    const std::optional<Schedule> tuned = find_tuned(
        store, apply_steps(start_of(record, target), parse_chain(record.at("steps").get<std::string>())));
    ASSERT_TRUE(tuned);
    EXPECT_EQ(print_chain(steps_of(*tuned)), record.at("chain").get<std::string>());
  }
}

}  // namespace
}  // namespace kirsch::core

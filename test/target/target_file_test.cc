#include "target/target_file.h"

#include <gmock/gmock.h>

#include "support/scratch_folder.h"

namespace kirsch::core {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const std::string target_samples = KIRSCH_SOURCE_DIR "/test/target/samples/";

TEST(TargetFile, ReadsBackWhatItPrints) {
  for (const char* name : {"toy", "host", "avx512", "avx2", "neon", "generic"}) {
    const Target target = load_target(name);
    EXPECT_EQ(parse_target_file(print_target_file(target), "t.json"), target) << name;
  }
}

TEST(TargetFile, OpensVersion1) {
  const Target cpu = load_target(target_samples + "cpu_v1.json");
  EXPECT_EQ(cpu.name, "laptop");
  EXPECT_EQ(cpu.isa, Isa::Avx2);
  EXPECT_EQ(cpu.levels[l1_level].ways, 12);
  EXPECT_EQ(cpu.levels[l2_level].line_cost, 2.25);
  EXPECT_EQ(cpu.core.prefetch_streams, 32);

  const Target toy = load_target(target_samples + "toy_v1.json");
  EXPECT_EQ(toy.model, Model::Toy);
  EXPECT_EQ(toy.line, 2);
  EXPECT_EQ(toy.levels.at(1), (Level{.name = "cache", .capacity = 256, .line_cost = 1}));
}

TEST(TargetFile, OpensVersion2) {
  const Target cpu = load_target(target_samples + "cpu_v2.json");
  EXPECT_EQ(cpu.weights.hiding, 0.625);
  EXPECT_EQ(cpu.weights.tile_cycles, 31);
  EXPECT_EQ(cpu.levels[l3_level].line_cost, 7.5);
}

TEST(TargetFile, MissingFieldsAreTypical) {
  Target expected = typical_target(Isa::Neon);
  expected.core.fork_cycles = 7;
  EXPECT_EQ(parse_target_file("\xef\xbb\xbf{\"format\": \"kirsch-target\", \"version\": 1, // A comment.\r\n"
                              R"("model": "cpu", "isa": "neon", "core": {"fork_cycles": 7}})",
                              "t.json"),
            expected);
  const Target zen = typical_target(Isa::Avx2, Fit::Zen3);
  EXPECT_EQ(parse_target_file(R"({"format": "kirsch-target", "version": 1, "model": "cpu", "isa": "avx2",)"
                              R"("fitted_on": "zen3"})",
                              "t.json"),
            zen);
  EXPECT_EQ(parse_target_file(print_target_file(zen), "t.json"), zen);
}

TEST(TargetFile, RefusalsNameTheField) {
  struct Edit {
    std::string sample, before, after, words;
  };
  for (const Edit& edit : std::vector<Edit>{
           {"cpu", "\"version\": 1", "\"version\": 3",
            "its version is 3, and this Kirsch reads versions 1 to 2"},
           {"cpu", "\"line\": 64", "\"weights\": {\"hiding\": 2}",
            "weights.hiding must be a number from 0 to 1"},
           {"cpu", "kirsch-target", "other", "it is not a target file"},
           {"cpu", "\"avx2\"", "\"sse\"", "isa must be avx512, avx2, neon or generic"},
           {"cpu", "\"line\"", "\"fitted_on\": \"zen\", \"line\"", "fitted_on must be icelake, zen3 or zen5"},
           {"cpu", "\"laptop\"", "\"*/ <b>\"", "name must be a string of 1 to 64 ASCII letters"},
           {"cpu", "fork_cycles", "fork", "unknown field \"fork\" in core; the fields there are arith"},
           {"cpu", "\"loads_per_cycle\": 3", "\"loads_per_cycle\": 0",
            "core.loads_per_cycle must be a number"},
           {"cpu", "\"ways\": 12", "\"ways\": 1.5", "levels[1].ways must be a whole number"},
           {"cpu", "\"ways\": 12", "\"ways\": 0", "levels[1].ways must be at least 1"},
           {"cpu", "49152", "\"48K\"", "levels[1].capacity must be a whole number"},
           {"cpu", "524288", "8192", "levels[2].capacity is 8192 bytes, and must be at least 49152"},
           {"cpu", "512,", "64,", "levels[0].capacity must be 512"},
           {"cpu", "\"line\": 64", "\"line\": 48", "must be powers of two"},
           {"cpu", "\"line\": 64", "\"line\": 64, \"line\": 32", "the field \"line\" is given twice"},
           {"cpu", "\"line\": 64", "\"line\": 1e999", "not valid JSON"},
           {"cpu", "\"line\": 64,", "\"line\": 64", "not valid JSON: parse error at line 8"},
           {"cpu", "\"line\": 64", "\"line\": " + std::string(100000, '['), "too deep"},
           {"toy", "[", "[{}, {},", "levels must be a list of 2 to 4 levels"},
           {"toy", "24", "2", "levels[0].capacity must be at least 3"},
           {"toy", "\"capacity\": 0", "\"capacity\": 999", "the last level is unbounded"},
           {"toy", "\"cache\"", "\"reg\"", "two levels are named \"reg\""},
           {"toy", "\"line\": 2", "\"line\": 0", "line must be a whole number from 1"},
           {"toy", "\"line\": 2", "\"core\": {}", "unknown field \"core\""},
       }) {
    std::string text = contents_of(target_samples + edit.sample + "_v1.json");
    text.replace(text.find(edit.before), edit.before.size(), edit.after);
    EXPECT_THAT([&] { parse_target_file(text, "t.json"); },
                ThrowsMessage<Error>(testing::AllOf(testing::StartsWith("t.json: "), HasSubstr(edit.words))));
  }
  EXPECT_THAT([] { load_target("avx3"); }, ThrowsMessage<Error>(HasSubstr("unknown target 'avx3'")));
  EXPECT_THAT([] { load_target("/dev/zero"); }, ThrowsMessage<Error>(HasSubstr("limit of 1 MiB")));
}

}  // namespace
}  // namespace kirsch::core

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "front/builders.h"
#include "schedule/search.h"
#include "schedule/table.h"
#include "support/scratch_folder.h"

namespace kirsch::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

template <class T>
std::string bytes_of_values(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// Written without the product's own code.
std::string npy_file(std::string_view type, std::string_view shape, const std::string& data, int version = 1,
                     std::string_view is_fortran = "False") {
  std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}", type, is_fortran, shape);
  header.resize(version == 1 ? 117 : 115, ' ');
  const std::string length =
      bytes_of_values<std::size_t>({header.size() + 1}).substr(0, version == 1 ? 2 : 4);
  return std::string("\x93NUMPY") + static_cast<char>(version) + '\0' + length + header + '\n' + data;
}

class CommandLine : public testing::Test {
 protected:
  // Runs a shell script in the folder, in which `kirsch` is the program. Returns its status.
  int run(const std::string& script) {
    const int status = std::system(
        fmt::format(
            "cd '{}' && export KIRSCH_CACHE=off PATH=\"$(dirname '{}'):$PATH\" && {{ {}\n}} >'{}' 2>'{}'",
            folder.path(), KIRSCH_PROGRAM, script, streams.path("out"), streams.path("err"))
            .c_str());
    out = streams.read("out");
    err = streams.read("err");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }
  nlohmann::json json_of(const std::string& script) {
    EXPECT_EQ(run(script + " --json"), 0) << script << ": " << err;
    return nlohmann::json::parse(out);
  }
  void expect_failure(const std::string& script, int status, const std::string& words) {
    EXPECT_EQ(run(script), status) << script;
    EXPECT_THAT(err, HasSubstr(words)) << script;
  }
  void write_factors() {
    folder.write("a.npy", npy_file("<f4", "2, 3", left));
    folder.write("b.npy", npy_file("<f4", "3, 2", bytes_of_values<float>({1, 0, 0, 1, 1, 1})));
  }

  const std::string left = bytes_of_values<float>({1, 2, 3, 4, 5, 6});
  const std::string product = npy_file("<f4", "2, 2", bytes_of_values<float>({4, 5, 10, 11}));
  const std::string multiply = "kirsch run matmul 2 3 2 --in left=a.npy --in right=b.npy --out output=c.npy";
  ScratchFolder folder;
  ScratchFolder streams;
  std::string out;
  std::string err;
};

TEST_F(CommandLine, PrintsTheToyTableWithOptionsAnywhere) {
  const std::string table =
      print_table(search(unscheduled(matmul_graph(MatmulSizes{8, 4, 8}), toy_target(), 1)));
  for (const char* script : {"kirsch matmul 8 4 8 --target toy", "kirsch --target=toy schedule matmul 8 4 8",
                             "kirsch matmul 8 --target toy 4 --threads 3 8"}) {
    EXPECT_EQ(run(script), 0) << err;
    EXPECT_EQ(out + err, table);
  }
  EXPECT_EQ(json_of("kirsch matmul 16 16 16 --target toy --tile-sizes all")["cost"], 29600);
  EXPECT_EQ(json_of("kirsch matmul 8 4 8 --target toy")["peak"], nlohmann::json({128, 0}));
}

TEST_F(CommandLine, AChainReplaysAndAnUnfinishedOneIsShown) {
  for (const std::string program : {"matmul 50 60 70", "conv 9 9 3 3 4", "convnet --target toy"}) {
    const nlohmann::json searched = json_of("kirsch " + program);
    folder.write("chain", searched["schedule"]);
    EXPECT_EQ(json_of("kirsch " + program + " --schedule \"$(cat chain)\"")["cost"], searched["cost"]);
  }
  EXPECT_EQ(run("kirsch matmul 8 4 8 --target toy --schedule 'tile(2, 2)'"), 1);
  EXPECT_THAT(out, HasSubstr("tile ("));
  expect_failure("kirsch bench matmul 8 4 8 --schedule 'tile(2, 2)'", 1, "end the chain with .search()");
}

TEST_F(CommandLine, WrongCallsHaveStatus2) {
  folder.write("p.kir", "input x: f32[4]\noutput y[i] = x[i]");
  for (const auto& [arguments, words] : std::vector<std::pair<std::string, std::string>>{
           {"", "Usage: kirsch"},
           {"bnech matmul 1 1 1", "did you mean 'bench'?"},
           {"bench", "a program is needed"},
           {"matmul 8 4", "matmul takes 3 sizes, not 2: matmul M K N"},
           {"matmul 8 -4 8", "matmul's K must be a whole number, 0 or more, not '-4'"},
           {"matmul 8 4 99999999999999999999", "does not fit in 64 bits"},
           {"matmul 8 4 8 --thread 2", "unknown option '--thread'; did you mean '--threads'?"},
           {"matmul 8 4 8 --threads 0", "--threads must be a whole number from 1 to 1024"},
           {"matmul 8 4 8 --threads", "--threads needs a value"},
           {"matmul 8 4 8 --dtype float", "--dtype must be"},
           {"matmul 8 4 8 --target gpu", "--target must be host"},
           {"matmul 8 4 8 --format asm", "`schedule` has no option --format; it is for emit"},
           {"bench matmul 8 4 8 --wide", "`bench` has no option --wide; it is for schedule"},
           {"tune matmul 8 4 8 --budget nan", "--budget must be a number of seconds"},
           {"explain matmul 8 4 8", "add -o report.html"},
           {"run matmul 8 4 8 --in left=a right=b", "'right=b' needs a -D, --in or --out of its own"},
           {"p.kir -DN", "-D takes NAME=VALUE"},
           {"p.kir --dtype f64", "a .kir program declares its types"},
           {"run p.kir --out y=y.npy", "'x' needs a file of f32[4]: --in x=FILE.npy"},
           {"run p.kir --in z=z.npy", "the program's inputs are: x"},
           {"cache purge", "takes list, merge or clear"},
       }) {
    expect_failure("kirsch " + arguments, 2, words);
    EXPECT_EQ(out, "");
  }
}

TEST_F(CommandLine, RefusedInputsHaveStatus1) {
  expect_failure("kirsch nowhere.kir", 1, "cannot read 'nowhere.kir': No such file");
  expect_failure("echo 'output y = z' | kirsch -", 1, "<stdin>:1:12:");
  expect_failure("kirsch /dev/zero", 1, "past the limit of 16 MiB");
  expect_failure("kirsch bench matmul 9999999 9999999 9", 1, "MiB of memory");
  expect_failure("kirsch matmul 8 4 8 >/dev/full", 1, "cannot write to standard output");
  EXPECT_EQ(run("kirsch --json nowhere.kir"), 1);
  EXPECT_THAT(nlohmann::json::parse(out)["error"].get<std::string>(), HasSubstr("nowhere.kir"));
}

TEST_F(CommandLine, HelpIsForTheCommand) {
  EXPECT_EQ(run("kirsch tune --help"), 0);
  EXPECT_THAT(out, testing::AllOf(StartsWith("Usage: kirsch tune"), HasSubstr("--budget")));
  EXPECT_EQ(run("kirsch --help"), 0);
  EXPECT_THAT(out, HasSubstr("conv H W FH FW COUNT"));
}

TEST_F(CommandLine, RunReadsEveryKindOfNpyFile) {
  write_factors();
  std::string swapped = left;
  for (auto at = swapped.begin(); at != swapped.end(); at += 4) std::reverse(at, at + 4);
  for (const std::string& file :
       {npy_file("<f4", "2, 3", left), npy_file("<f4", "2, 3", left, 2), npy_file("<f4", "2L, 3L", left, 3),
        npy_file(">f4", "2, 3", swapped),
        npy_file("<f4", "2, 3", bytes_of_values<float>({1, 4, 2, 5, 3, 6}), 1, "True")}) {
    folder.write("a.npy", file);
    folder.write("c.npy", "stale");
    EXPECT_EQ(run(multiply), 0) << err;
    EXPECT_EQ(folder.read("c.npy"), product);
  }
}

TEST_F(CommandLine, RunNamesWhatABadFileHasAndNeeds) {
  write_factors();
  folder.write("c.npy", "earlier");
  for (const auto& [file, words] : std::vector<std::pair<std::string, std::string>>{
           {npy_file("<f8", "2, 3", left + left), "'a.npy' holds f64[2, 3], and 'left' needs f32[2, 3]"},
           {npy_file("<U2", "2, 3", left + left), "'a.npy' holds <U2[2, 3]"},
           {npy_file("<f4", "3, 2", left), "'a.npy' holds f32[3, 2], and 'left' needs f32[2, 3]"},
           {npy_file("<f4", "2, 3", left.substr(4)), "it has 20 bytes of data, and f32[2, 3] needs 24"},
           {npy_file("<f4", "2, 3", left).substr(0, 40), "'a.npy' is cut short, inside its header"},
           {npy_file("<f4", "2, x", left), "'a.npy' has a damaged .npy header"},
           {npy_file("<f4", "2, 3", left, 4), "version 4"},
           {"1,2,3\n4,5,6\n", "'a.npy' is not a .npy file"},
           {"", "'a.npy' is empty"},
       }) {
    folder.write("a.npy", file);
    expect_failure(multiply, 1, words);
  }
  EXPECT_EQ(folder.read("c.npy"), "earlier");
}

TEST_F(CommandLine, RunTakesEveryTypeAndLayout) {
  for (const auto& [type, code] : std::vector<std::pair<std::string, std::string>>{{"bool", "|b1"},
                                                                                   {"i8", "|i1"},
                                                                                   {"u8", "|u1"},
                                                                                   {"i16", "<i2"},
                                                                                   {"u16", "<u2"},
                                                                                   {"i32", "<i4"},
                                                                                   {"u32", "<u4"},
                                                                                   {"i64", "<i8"},
                                                                                   {"u64", "<u8"},
                                                                                   {"f16", "<f2"},
                                                                                   {"bf16", "<V2"},
                                                                                   {"f32", "<f4"},
                                                                                   {"f64", "<f8"}}) {
    std::string data;
    for (int n = 0; n < 6; ++n)
      data.append(code[2] - '0', static_cast<char>(type == "bool" ? n % 2 : 32 + n));
    folder.write("p.kir", fmt::format("size N = 9\nconst x: {}[2, N] blocked(1, 2)\n"
                                      "output y[i, j]: col_major = x[i, j]",
                                      type));
    folder.write("x.npy", npy_file(code, "2, 3", data));
    EXPECT_EQ(run("kirsch run p.kir -DN=3 --in x=x.npy --out y=y.npy"), 0) << err;
    EXPECT_EQ(folder.read("y.npy"), folder.read("x.npy")) << type;
  }
  expect_failure("kirsch run p.kir --in x=x.npy --out y=y.npy", 1, "to fit it, add -DN=3");
}

TEST_F(CommandLine, OutputsAreWrittenAllOrNone) {
  folder.write("p.kir", "input x: f32[]\noutput s = x + 1\noutput t[i < 9999] = x");
  folder.write("x.npy", npy_file("<f4", "", bytes_of_values<float>({2})));
  folder.write("s.npy", "earlier");
  const std::string command = "kirsch run p.kir --in x=x.npy --out s=s.npy --out t=";
  expect_failure(command + "nowhere/t.npy", 1, "cannot write 'nowhere/t.npy': its folder does not exist");
  expect_failure(command + "./s.npy", 1, "two outputs would be written to");
  expect_failure(command + "/dev/full", 1, "No space left");
  expect_failure("ulimit -f 8; " + command + "t.npy", 1, "cannot write 't.npy': File too large");
  EXPECT_EQ(folder.read("s.npy"), "earlier");
  EXPECT_THAT(folder.names(), ElementsAre("p.kir", "s.npy", "x.npy"));

  EXPECT_EQ(run("chmod 600 s.npy; ln -s real.npy t.npy; " + command + "t.npy; stat -c %a s.npy"), 0) << err;
  EXPECT_EQ(out, "600\n");
  EXPECT_EQ(folder.read("s.npy"), npy_file("<f4", "", bytes_of_values<float>({3})));
  EXPECT_THAT(folder.names(), ElementsAre("p.kir", "real.npy", "s.npy", "t.npy", "x.npy"));
}

TEST_F(CommandLine, AFailedCheckWritesNothing) {
  folder.write("p.kir", "input x: i32[2]\noutput y[i] = x[x[i]]");
  folder.write("x.npy", npy_file("<i4", "2,", bytes_of_values<int>({0, 2})));
  expect_failure("kirsch run p.kir --in x=x.npy --out y=y.npy", 1, "'x'");
  EXPECT_THAT(folder.names(), ElementsAre("p.kir", "x.npy"));
}

TEST_F(CommandLine, BenchChecksAndTimes) {
  const nlohmann::json result = json_of("kirsch bench matmul 20 30 40 --threads 2 --budget 0.01");
  EXPECT_EQ(result["checked_elements"], 800);
  EXPECT_NEAR(result["gflops"].get<double>() * result["seconds"].get<double>() * 1e9, 48000, 1);
  EXPECT_EQ(run("kirsch bench matmul 0 3 0 --budget 0.01"), 0) << err;
  EXPECT_THAT(out, HasSubstr("nothing to do"));
}

TEST_F(CommandLine, ProfileTimesEachStage) {
  const nlohmann::json result =
      json_of("kirsch profile convnet --schedule 'pipeline().search()' --budget 0.01");
  ASSERT_EQ(result["stages"].size(), 3);
  EXPECT_EQ(result["stages"][2]["statements"], nlohmann::json::array({"output"}));
  double seconds = 0;
  for (const nlohmann::json& stage : result["stages"]) seconds += stage["seconds"].get<double>();
  EXPECT_DOUBLE_EQ(result["seconds"].get<double>(), seconds);
  EXPECT_TRUE(result["model_seconds"].is_number());
  EXPECT_TRUE(json_of("kirsch profile matmul 8 4 8 --target toy --budget 0.01")["model_seconds"].is_null());
  EXPECT_EQ(run("kirsch profile matmul 0 3 0 --threads 1 --budget 0.01"), 0) << err;
  EXPECT_THAT(out, HasSubstr("1 thread\nstage  measured   share     model  statements\n"));
  expect_failure("kirsch profile matmul 8 4 8 --schedule 'tile(2, 2)'", 1, "end the chain with .search()");
}

TEST_F(CommandLine, EmitAndExplainWriteTheirFiles) {
  EXPECT_EQ(run("kirsch emit matmul 8 8 32 --target avx2 --format asm"), 0) << err;
  EXPECT_THAT(out, HasSubstr("vfmadd"));
  EXPECT_THAT(json_of("kirsch emit matmul 8 8 32 --format ir")["code"].get<std::string>(),
              HasSubstr("multiply_add"));
  EXPECT_EQ(run("kirsch explain matmul 8 8 32 -o r.html && kirsch emit matmul 8 8 32 --name mm -o k.c"), 0)
      << err;
  EXPECT_THAT(folder.read("r.html"), HasSubstr("<h1>matmul 8 8 32</h1>"));
  EXPECT_THAT(folder.read("k.h"), HasSubstr("mm_scratch_bytes"));
  folder.write("p.kir", "output y = 1");
  expect_failure("kirsch emit p.kir --format ir -o ./p.kir", 1, "would overwrite the program");
  expect_failure("kirsch emit p.kir --name 'a(){}' -o bad.c", 1, "a(){}");
  EXPECT_THAT(folder.names(), ElementsAre("k.c", "k.h", "p.kir", "r.html"));
}

TEST_F(CommandLine, EmitShowsEveryPassInOrder) {
  folder.write("p.kir", "input x: f32[8, 64]\nlet t[i, j] = x[i, j] + 1\noutput y[i] = sum[j](t[i, j])");
  ASSERT_EQ(run("kirsch emit p.kir --target avx2 --threads 1 --format passes"), 0) << err;
  std::size_t position = 0;
  for (const char* words : {"== Graph\n", "t[i, j] = %", "== Graph after inline_views (", "No change.",
                            "== Graph after merge_siblings", "== Impl", "1 fuse()", "== IR after lower (",
                            "# line ", "== IR after fold_increments", "== Assembly", "vaddps"}) {
    ASSERT_NE(position = out.find(words, position), std::string::npos) << words << " in\n" << out;
  }
}

TEST_F(CommandLine, CalibrateFitsWeightsIntoATargetFile) {
  ASSERT_EQ(run("kirsch target calibrate --fit --budget 0.1 --threads 1 -o mine.json"), 0) << err;
  EXPECT_THAT(out, HasSubstr("Fitted to "));
  EXPECT_TRUE(nlohmann::json::parse(folder.read("mine.json"))["weights"].contains("hiding"));
  EXPECT_GT(json_of("kirsch matmul 64 64 64 --target mine.json")["cost"], 0);
  expect_failure("kirsch target --fit", 2, "--fit is for `target calibrate`");
  expect_failure("kirsch target calibrate --fit --target toy", 1, "nothing to measure");
}

TEST_F(CommandLine, TheDatabaseKeepsSearchedAndTunedSchedules) {
  EXPECT_EQ(json_of("kirsch matmul --cache seed.db 8 4 8")["cached"], false);
  EXPECT_EQ(json_of("kirsch matmul --cache seed.db 8 4 8")["cached"], true);

  const std::string home = "KIRSCH_CACHE= XDG_CACHE_HOME= HOME=$PWD kirsch ";
  const nlohmann::json tuning = json_of(home + "tune matmul 24 8 48 --budget 0.2");
  EXPECT_GT(tuning["checked_elements"], 0);
  EXPECT_EQ(err, "");
  EXPECT_FALSE(tuning["candidates"].empty());
  EXPECT_EQ(json_of(home + "matmul 24 8 48")["tuned"], true);

  EXPECT_EQ(json_of("kirsch cache merge .cache/kirsch/schedules.db --cache seed.db")["merged"], 1);
  EXPECT_EQ(json_of("kirsch cache list --cache seed.db")["entries"][1]["schedule"], tuning["schedule"]);
  EXPECT_EQ(json_of("kirsch cache clear --cache seed.db")["removed"], 2);

  folder.write("notes.txt", "my notes");
  expect_failure("kirsch matmul 8 4 8 --cache notes.txt", 0,
                 "warning: cannot read schedules from 'notes.txt'");
}

TEST_F(CommandLine, CtrlCStopsTuning) {
  EXPECT_EQ(run("timeout --preserve-status -k 20 -s INT 0.3 env --default-signal=INT "
                "kirsch tune matmul 300 300 300 --budget 1000 --cache t.db"),
            130);
  EXPECT_THAT(folder.names(), testing::IsEmpty());
}

TEST_F(CommandLine, CtrlCStopsASearch) {
  EXPECT_EQ(run("timeout --preserve-status -k 20 -s INT 0.2 env --default-signal=INT "
                "kirsch emit matmul 200 1 200 --target toy --tile-sizes all --cache t.db -o k.c"),
            130);
  EXPECT_THAT(folder.names(), testing::IsEmpty());
}

TEST_F(CommandLine, ATargetFileIsPrintedEditedAndUsed) {
  EXPECT_EQ(run("kirsch target --target toy --json | sed 's/10.0/20/' >t.json"), 0);
  EXPECT_EQ(json_of("kirsch matmul 8 4 8 --target t.json")["cost"], 6400);
  EXPECT_EQ(run("kirsch target show --target avx2"), 0);
  EXPECT_THAT(out, HasSubstr("16 registers of 32 bytes"));
}

}  // namespace
}  // namespace kirsch::core

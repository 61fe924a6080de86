#include <array>

#include "cli/call.h"

namespace kirsch::core {
namespace {

template <class... Verbs>
constexpr unsigned verb_set(Verbs... verbs) {
  return ((1U << static_cast<int>(verbs)) | ...);
}

constexpr unsigned program_verbs =
    verb_set(Verb::Schedule, Verb::Run, Verb::Bench, Verb::Profile, Verb::Emit, Verb::Explain, Verb::Tune);
constexpr unsigned every_verb = program_verbs | verb_set(Verb::Target, Verb::Cache);

constexpr auto verb_table = std::to_array<VerbInfo>({
    {Verb::Schedule, "schedule", "PROGRAM", "Find the best schedule, and print it as a table",
     R"(Each line of the table is a loop, a move between memory levels or a leaf. On a terminal
it fits the width, and remarks on the source follow it. With --wide or to a pipe, each
line has the problem it solves, its cost and its peak memory. The chain of steps under
the table gives the same schedule back through --schedule; end a shorter one with .search().

  kirsch matmul 8 4 8 --target toy
  kirsch matmul 512 512 512 --schedule 'tile(m=128).split(256).search()'
)"},
    {Verb::Run, "run", "PROGRAM --in NAME=FILE... --out NAME=FILE...", "Compute outputs from .npy files",
     R"(Every input and constant needs a file of its declared type and shape. Outputs that
no --out names are dropped. The files are written all together, or not at all.

  kirsch run matmul 64 32 16 --in left=a.npy --in right=b.npy --out output=c.npy
  kirsch run softmax.kir -DM=8 --in x=x.npy --out y=y.npy
)"},
    {Verb::Bench, "bench", "PROGRAM", "Check the result, then time it against this machine's limits",
     R"(The result is held against a reference interpreter. Rounds of the kernel then alternate
with rounds that measure the machine's multiply-add peak and its bandwidth. Inputs that
no --in supplies are generated.

  kirsch bench matmul 1024 1024 1024 --threads 1
  kirsch bench attention.kir -DS=2048 --json
)"},
    {Verb::Profile, "profile", "PROGRAM", "Time each stage, beside the cost model's time for it",
     R"(Each row is a stage that runs once in a call, with the statements that it computes.
Stages that share a loop are one row, and so is a recurrence. Inputs that no --in
supplies are generated.

  kirsch profile network.kir --threads 1
  kirsch profile network.kir -DN=64 --json
)"},
    {Verb::Emit, "emit", "PROGRAM", "Write the kernel as C, assembly or vector IR",
     R"(Without -o the code goes to standard output. C written to k.c gets a header, k.h.

  kirsch emit dense.kir --target avx2 --name dense -o dense.c
  kirsch emit matmul 64 64 64 --format asm
)"},
    {Verb::Explain, "explain", "PROGRAM -o FILE", "Write a web page that explains the schedule",
     R"(The page is one file: the cycles of each statement, remarks on the source, the schedule as
a tree, the tiles, the caches, a roofline and the assembly for each line.

  kirsch explain matmul 1024 1024 1024 -o report.html
)"},
    {Verb::Tune, "tune", "PROGRAM", "Time the best schedules, and keep the fastest",
     R"(The winner goes into the schedule database, where later commands and the APIs find it.
With --schedule, the holes that the chain leaves are tuned.

  kirsch tune matmul 1000 1000 1000 --budget 30
)"},
    {Verb::Target, "target", "[show|calibrate]", "Describe a target, or measure this machine",
     R"(`show --json` prints a target file, to edit and give to --target. `calibrate` measures the
cost model's constants into one, in a few seconds; the machine should be idle. With --fit
it then takes some minutes to time schedules, and fits the model's weights to them.

  kirsch target --target toy --json
  kirsch target calibrate --fit -o mine.json
  kirsch bench matmul 512 512 512 --target mine.json
)"},
    {Verb::Cache, "cache", "[list|merge FILE...|clear]", "Manage the schedule database",
     R"(`merge` adds the entries of other databases. `clear` removes all, tuned ones too.

  kirsch cache list
  kirsch cache merge laptop.db --cache team.db
)"},
});

constexpr auto option_table = std::to_array<OptionInfo>({
    {"-D", "NAME=VALUE", program_verbs, "Set a size of a .kir program"},
    {"--dtype", "TYPE", program_verbs, "The element type of matmul, conv and convnet (f32)"},
    {"--in", "NAME=FILE", program_verbs, "Read an input or a constant from a .npy file"},
    {"--out", "NAME=FILE", verb_set(Verb::Run), "Write an output to a .npy file"},
    {"--wide", "", verb_set(Verb::Schedule), "On a terminal, print the full table, as to a pipe"},
    {"--format", "FORMAT", verb_set(Verb::Emit),
     "What to write: c (default), asm, ir, or passes for every step on the way"},
    {"--name", "NAME", verb_set(Verb::Emit), "The C function's name (kernel)"},
    {"-o", "FILE", verb_set(Verb::Emit, Verb::Explain, Verb::Target), "Where to write"},
    {"--budget", "SECONDS", verb_set(Verb::Bench, Verb::Profile, Verb::Tune, Verb::Target),
     "How long to time (bench 0.5, profile 0.2, tune 10, calibrate 4, or 300 with --fit)"},
    {"--fit", "", verb_set(Verb::Target), "Also fit the model's weights to schedules timed here"},
    {"-v,--verbose", "", verb_set(Verb::Tune, Verb::Cache), "List every schedule, with its chain"},
    {"--target", "TARGET", every_verb,
     "host (default), avx512[+dot], avx2[+dot], neon[+dot], generic, toy or FILE.json"},
    {"--threads", "N", every_verb, "How many threads the kernel may use (all)"},
    {"--math", "MODE", program_verbs, "default; strict (NumPy's roundings); or fast (Winograd, no NaN)"},
    {"--schedule", "CHAIN", program_verbs, "Apply these steps in place of the search"},
    {"--cache", "FILE", every_verb, "The schedule database, or 'off'"},
    {"--tile-sizes", "pow2|all", every_verb, "What the search tries on a toy target (pow2)"},
    {"--json", "", every_verb, "Print one JSON object"},
    {"--version", "", every_verb, "Print Kirsch's version"},
    {"-h,--help", "", every_verb, "Print help; after a command, that command's"},
});

constexpr std::string_view program_help = R"(
PROGRAM is one of:
  matmul M K N             output[M,N] = left[M,K] x right[K,N]
  conv H W FH FW COUNT     An H×W `image` and COUNT `filters` of FH×FW, unpadded
  convnet                  A small pipeline: a convolution, a sum, another convolution
  FILE.kir                 A program of your own, or - to read it from standard input:
                               size M = 64, N = 1000
                               input x: f32[M, N]
                               output norm[i] = sqrt(sum[j](x[i, j] ** 2))
)";

constexpr std::string_view general_notes = R"(
Try:
  kirsch matmul 8 4 8 --target toy       A schedule that you can check by hand
  kirsch bench matmul 1024 1024 1024     How fast it runs here
  kirsch run --help                      More on one command

Environment: KIRSCH_NUM_THREADS or OMP_NUM_THREADS, KIRSCH_ISA, KIRSCH_CACHE (a path, or off).
Exit status: 0 on success, 1 for a refused input, 2 for a wrong call.
)";

// A command's options or, for the general help, those that all commands on programs take.
std::string options_help(std::optional<Verb> verb) {
  std::string text = "\nOptions, which may stand anywhere:\n";
  for (const OptionInfo& option : option_table) {
    if (verb ? !option.suits(*verb) : (option.verbs & program_verbs) != program_verbs) continue;
    std::string names(option.names);
    if (const std::size_t comma = names.find(','); comma != std::string::npos)
      names.insert(comma + 1, 1, ' ');
    text += fmt::format("  {:<24} {}\n", fmt::format("{} {}", names, option.value), option.help);
  }
  return text;
}

}  // namespace

std::span<const VerbInfo> all_verbs() { return verb_table; }
std::span<const OptionInfo> all_options() { return option_table; }

std::string help_text(std::optional<Verb> verb) {
  if (verb) {
    const VerbInfo& info = verb_table.at(static_cast<std::size_t>(*verb));
    return fmt::format("Usage: kirsch {} {}\n\n{}.\n\n{}{}{}", info.name, info.operands, info.summary,
                       info.details, info.operands.starts_with("PROGRAM") ? program_help : "",
                       options_help(verb));
  }
  std::string text =
      "Kirsch compiles tensor programs to fast CPU code, and shows the schedule that it chose.\n\n"
      "Usage: kirsch [COMMAND] PROGRAM [OPTIONS]\n\nCOMMAND is one of these, and `schedule` if left out:\n";
  for (const VerbInfo& info : verb_table) text += fmt::format("  {:<10} {}\n", info.name, info.summary);
  return fmt::format("{}{}{}{}", text, program_help, options_help(verb), general_notes);
}

}  // namespace kirsch::core

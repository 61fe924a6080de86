#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <regex>

#include "report/wrap.h"
#include "support/scratch_folder.h"

namespace kirsch::core {
namespace {

using testing::HasSubstr;
using testing::Not;

class OnATerminal : public testing::Test {
 protected:
  // What `kirsch ARGUMENTS` shows on a pseudo-terminal of that width.
  std::string shown(const std::string& arguments, unsigned short columns = 80) {
    const int screen = posix_openpt(O_RDWR | O_NOCTTY);
    const winsize size{.ws_row = 24, .ws_col = columns};
    if (screen < 0 || grantpt(screen) != 0 || unlockpt(screen) != 0 || ioctl(screen, TIOCSWINSZ, &size) != 0)
      throw std::runtime_error("no pseudo-terminal");
    // Reading ends once the shell, which holds the other side until it exits, is gone.
    FILE* shell =
        popen(fmt::format("exec 3>&1 >'{}' 2>&1; echo >&3; cd '{}' && '{}' --cache off --threads 2 {}",
                          ptsname(screen), folder.path(), KIRSCH_PROGRAM, arguments)
                  .c_str(),
              "r");
    std::fgetc(shell);
    std::string text;
    std::array<char, 4096> chunk{};
    for (ssize_t count = 0; (count = read(screen, chunk.data(), chunk.size())) > 0;)
      text.append(chunk.data(), count);
    pclose(shell);
    close(screen);
    std::erase(text, '\r');
    return text;
  }

  static std::size_t widest_line(const std::string& text) {
    std::size_t widest = 0;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) widest = std::max(widest, columns_of(line));
    return widest;
  }

  ScratchFolder folder;
};

TEST_F(OnATerminal, EveryExampleFitsWithItsOwnNames) {
  const std::regex tile_name(R"([a-z](:\d|R\b|L\d|_buffer))");
  for (const char* examples : {"/examples", "/bench/science"}) {
    for (const auto& file : std::filesystem::directory_iterator(std::string(KIRSCH_SOURCE_DIR) + examples)) {
      if (file.path().extension() != ".kir") continue;
      const std::string text = shown(fmt::format("--target avx512 '{}'", file.path().string()));
      EXPECT_LE(widest_line(text), 80) << text;
      EXPECT_THAT(text, HasSubstr(" cycles on avx512, 2 threads; searched in "));
      EXPECT_FALSE(std::regex_search(text.substr(0, text.find("\n\n")), tile_name)) << text;
    }
  }
}

TEST_F(OnATerminal, ANarrowOneLosesFiguresBeforeText) {
  const std::string program = "--target avx2 matmul 200 300 400";
  EXPECT_THAT(shown(program), HasSubstr("runs  share\n"));
  EXPECT_THAT(shown(program, 0), HasSubstr("runs  share\n"));
  EXPECT_THAT(shown(program, 50), testing::AllOf(HasSubstr("share\n"), Not(HasSubstr("runs"))));
  for (const unsigned short columns : {50, 30, 12}) {
    const std::string text = shown(program, columns);
    EXPECT_LE(widest_line(text), columns) << text;
    EXPECT_THAT(text, HasSubstr("+="));
  }
}

TEST_F(OnATerminal, RemarksGiveTheirLinesAndNoControlCharacters) {
  folder.write("a\x1b[2J.kir",
               "input x: f32[999]\ninput at: i32[9999]\n\noutput y[i] = x[at[i]]  # \x1b[2J\n");
  const std::string text = shown("--target avx2 a*.kir", 100);
  EXPECT_THAT(
      text, HasSubstr("\na?[2J.kir:4: 100%: 'y' gathers 'x' lane by lane: the subscript changes along i.\n"));
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
  EXPECT_THAT(shown("--target avx2 matmul 512 512 512"), Not(HasSubstr("Remarks")));
}

// A `console` block has a command, which may read a here-document, and then some of what that shows.
TEST_F(OnATerminal, TheManualsExamplesAreTrue) {
  std::ifstream page(KIRSCH_SOURCE_DIR "/docs/scheduling.md");
  int count = 0;
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with("$ kirsch ")) continue;
    std::string arguments = line.substr(line.find(' ', 2));
    // A named target has this machine's costs, and the manual's figures are Zen 3's.
    arguments.replace(arguments.find("avx2"), 4, "'" KIRSCH_SOURCE_DIR "/fits/zen3.json'");
    std::string expected;
    for (bool is_input = line.ends_with("<<END"); std::getline(page, line) && line != "```";
         is_input &= line != "END")
      is_input ? arguments += "\n" + line : expected += line + "\n";
    EXPECT_THAT(shown(arguments), HasSubstr(expected));
    ++count;
  }
  EXPECT_EQ(count, 2);
}

TEST_F(OnATerminal, WideAndAToyTargetGiveWhatAPipeGets) {
  const std::string program = "matmul 8 4 8 --schedule 'complete()' --target ";
  const std::string piped = shown(program + "avx2 | cat");
  EXPECT_THAT(piped, testing::StartsWith("Schedule\nInputs: left: Tensor(8×4)"));
  EXPECT_EQ(shown(program + "avx2 --wide"), piped);
  EXPECT_EQ(shown(program + "toy"), shown(program + "toy | cat"));
  EXPECT_EQ(shown(program + "avx2 --json"), shown(program + "avx2 --json | cat"));
}

TEST_F(OnATerminal, AWrappedChainReplaysAndAnUnfinishedOneIsShown) {
  const std::string program = "--target avx2 matmul 48 32 64 ";
  const std::string text = shown(program);
  const std::size_t start = text.find("Chain: ") + 7;
  const std::string chain = text.substr(start, text.rfind('\n', text.size() - 2) - start);
  EXPECT_THAT(chain, HasSubstr("\n  ."));
  EXPECT_THAT(shown(program + "--schedule '" + chain + "'"), testing::StartsWith(text.substr(0, start)));
  EXPECT_THAT(shown(program + "--schedule 'tile(m=6)'"),
              testing::AllOf(HasSubstr("for m in 48 by 6"), HasSubstr("unscheduled: m in 6"),
                             HasSubstr("still a hole")));
}

}  // namespace
}  // namespace kirsch::core

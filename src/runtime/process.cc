#include "runtime/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/interrupts.h"
#include "runtime/temporary_folder.h"

namespace kirsch::core {
namespace {

// A process that ignores SIGCHLD is told no status, and takes the program to have succeeded.
int await_child(pid_t child) {
  int status = 0;
  try {
    while (waitpid(child, &status, WNOHANG) == 0) {
      poll_for_interrupt();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  } catch (...) {
    kill(child, SIGTERM);
    waitpid(child, &status, 0);
    throw;
  }
  return status;
}

}  // namespace

std::optional<std::string> failure_of_program(std::vector<std::string> arguments) {
  constexpr std::size_t most_shown_bytes = 2000;
  const TemporaryFolder folder;
  const std::string log = folder.path_of("log");
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    return fmt::format("cannot run '{}': {}", arguments[0], std::generic_category().message(error));

  const int status = await_child(child);
  if (status == 0) return std::nullopt;
  return fmt::format("'{}' ended with {} {}\n{}", arguments[0], WIFEXITED(status) ? "status" : "signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                     folder.read("log").substr(0, most_shown_bytes));
}

}  // namespace kirsch::core

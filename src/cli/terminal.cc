#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "tune/timer.h"

namespace kirsch::core {
namespace {

std::atomic<int> pending_signal = 0;

void note_signal(int number) {
  pending_signal = number;
  std::signal(number, SIG_DFL);
}

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// 0 for a terminal that does not say.
std::size_t terminal_columns(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

}  // namespace

SignalScope::SignalScope(std::initializer_list<int> signals, void (*handler)(int)) {
  for (const int number : signals) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    saved_.emplace_back(number, action);
    action.sa_handler = handler;
    action.sa_flags = 0;
    sigaction(number, &action, nullptr);
  }
}

SignalScope::~SignalScope() {
  for (const auto& [number, action] : saved_) sigaction(number, &action, nullptr);
}

DeferredInterrupts::DeferredInterrupts() : scope_({SIGINT, SIGTERM, SIGHUP}, note_signal) {}

void DeferredInterrupts::check() {
  if (const int number = pending_signal.exchange(0); number != 0) throw Interrupted{number};
}

ProgressBar::ProgressBar() : is_visible_(can_redraw()) {}

ProgressBar::~ProgressBar() {
  if (is_visible_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::show(double fraction, std::string_view status) {
  DeferredInterrupts::check();
  if (!is_visible_ || now_seconds() - drawn_seconds_ < 0.1) return;
  drawn_seconds_ = now_seconds();
  constexpr int bar_columns = 24;
  const auto filled = static_cast<std::size_t>(fraction * bar_columns);
  std::string line =
      fmt::format("[{:<{}}] {:3.0f}%  {}", std::string(filled, '#'), bar_columns, 100 * fraction, status);
  // A line that wraps cannot be drawn over.
  if (const std::size_t columns = terminal_columns(STDERR_FILENO); columns > 1)
    line.resize(std::min(line.size(), columns - 1));
  std::fputs(fmt::format("\r{}\033[K", line).c_str(), stderr);
}

std::size_t output_columns() {
  constexpr std::size_t usual_columns = 80;
  if (isatty(STDOUT_FILENO) != 1) return 0;
  const std::size_t columns = terminal_columns(STDOUT_FILENO);
  return columns != 0 ? columns : usual_columns;
}

void print_notice(std::string_view label, std::string_view message) {
  const std::string line =
      fmt::format("kirsch: {}: {}{}", label, message, message.ends_with('\n') ? "" : "\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace kirsch::core

#pragma once

#include <csignal>
#include <string_view>
#include <vector>

namespace kirsch::core {

// Sets what some signals do, until it is destroyed. One that is being ignored stays so.
class SignalScope {
 public:
  SignalScope(std::initializer_list<int> signals, void (*handler)(int));
  SignalScope(const SignalScope&) = delete;
  SignalScope& operator=(const SignalScope&) = delete;
  ~SignalScope();

 private:
  std::vector<std::pair<int, struct sigaction>> saved_;
};

// Thrown so that a command can tidy up before the signal ends the process.
struct Interrupted {
  int signal = 0;
};

// While one lives, Ctrl-C and the like wait for `check`. A second one does not wait.
class DeferredInterrupts {
 public:
  DeferredInterrupts();
  // Throws Interrupted if one has come.
  static void check();

 private:
  SignalScope scope_;
};

// A line on standard error, if that is a terminal. It is wiped when this is destroyed.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Also checks for an interrupt.
  void show(double fraction, std::string_view status);

 private:
  DeferredInterrupts interrupts_;
  bool is_visible_;
  double drawn_seconds_ = 0;
};

// The width of standard output, or 0 if that is no terminal.
std::size_t output_columns();

// "kirsch: LABEL: message", on standard error.
void print_notice(std::string_view label, std::string_view message);

}  // namespace kirsch::core

#pragma once

#include <csignal>

namespace kirsch::core {

// While it lasts, a write by this thread past `ulimit -f` fails as on a full disk, and sends no SIGXFSZ. How
// the process handles that signal is left alone.
class QuietFileSizeLimit {
 public:
  QuietFileSizeLimit() {
    sigemptyset(&signal_);
    sigaddset(&signal_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signal_, &before_);
  }
  QuietFileSizeLimit(const QuietFileSizeLimit&) = delete;
  QuietFileSizeLimit& operator=(const QuietFileSizeLimit&) = delete;
  ~QuietFileSizeLimit() {
    const timespec at_once{};
    if (sigismember(&before_, SIGXFSZ) == 0) sigtimedwait(&signal_, nullptr, &at_once);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t signal_{};
  sigset_t before_{};
};

}  // namespace kirsch::core

#include "base/error.h"

#include <stdexcept>

namespace kirsch::core {

void fail_invariant(const char* condition, const char* file, int line) {
  throw std::logic_error(
      fmt::format("internal error in Kirsch at {}:{}: {}; please report it", file, line, condition));
}

}  // namespace kirsch::core

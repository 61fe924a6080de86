#pragma once

#include <functional>
#include <string>
#include <vector>

#include "problem.h"
#include "race.h"

namespace bench {

// A library that Kirsch is measured against.
struct Peer {
  std::string name;
  std::string version;  // Empty if the library is missing.
  // The library's ways to solve a problem; none if it has no routine for it. Unset if the library is missing.
  std::function<std::vector<Contender>(const Problem&)> enter;
};

Peer load_mkl();
Peer load_openblas();
Peer load_onednn();
Peer load_xsmm();

}  // namespace bench

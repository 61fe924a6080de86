#pragma once

#include <fstream>
#include <sstream>
#include <string>

#include "base/error.h"

namespace kirsch::core {

// The source of examples/NAME.kir.
inline std::string example_source(const std::string& name) {
  const std::ifstream file(KIRSCH_SOURCE_DIR "/examples/" + name + ".kir");
  KIRSCH_CHECK(file.is_open());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

}  // namespace kirsch::core

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kirsch::core {

// Something that reads untrusted bytes. It may refuse them with Error; anything else is a bug.
struct Reader {
  std::string_view name;
  void (*read)(std::string_view bytes);
  std::vector<std::string> seeds;  // Inputs that it accepts.
};

std::vector<Reader> all_readers();

}  // namespace kirsch::core

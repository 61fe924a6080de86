#include "runtime/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "base/error.h"
#include "runtime/file_size_limit.h"

namespace kirsch::core {

TemporaryFolder::TemporaryFolder() {
  const char* const variable = std::getenv("TMPDIR");
  const std::string parent = variable != nullptr && *variable != '\0' ? variable : "/tmp";
  path_ = std::filesystem::absolute(parent) / "kirsch-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) {
    refuse("cannot make a temporary folder in '{}': {}; set TMPDIR to another place", parent,
           std::generic_category().message(errno));
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryFolder::path_of(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

std::string TemporaryFolder::write(std::string_view name, std::string_view contents) const {
  std::string path = path_of(name);
  const QuietFileSizeLimit quiet;
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents).flush())
    refuse("cannot write '{}': {}", path, std::generic_category().message(errno));
  return path;
}

std::string TemporaryFolder::read(std::string_view name) const {
  std::ifstream file(path_of(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace kirsch::core

#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <string>

#include "base/error.h"

namespace kirsch::core {

inline std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  KIRSCH_CHECK(file.is_open());
  return {std::istreambuf_iterator<char>(file), {}};
}

// A new folder, removed with all that it holds when this is destroyed.
class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "kirsch-test-XXXXXX") {
    KIRSCH_CHECK(mkdtemp(path_.data()) != nullptr);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] std::string path(const std::string& name = ".") const { return path_ + "/" + name; }
  [[nodiscard]] std::string read(const std::string& name) const { return contents_of(path(name)); }
  // Returns the file's path.
  std::string write(const std::string& name, const std::string& contents) const {
    std::ofstream(path(name), std::ios::binary) << contents;
    return path(name);
  }
  [[nodiscard]] std::set<std::string> names() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(path_))
      names.insert(entry.path().filename());
    return names;
  }

 private:
  std::string path_;
};

}  // namespace kirsch::core

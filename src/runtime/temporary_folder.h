#pragma once

#include <string>
#include <string_view>

namespace kirsch::core {

// A new folder under $TMPDIR or /tmp that only this user can enter. It is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] std::string path_of(std::string_view name) const;
  // Returns the file's path.
  std::string write(std::string_view name, std::string_view contents) const;
  // Empty if there is no such file.
  [[nodiscard]] std::string read(std::string_view name) const;

 private:
  std::string path_;
};

}  // namespace kirsch::core

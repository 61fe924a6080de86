#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kirsch::core {

struct OutputFile {
  std::string path;
  std::vector<std::string_view> parts;  // Its contents, end to end.
};

// Refuses, before any work is spent, paths that cannot be written or that name one file.
void check_destinations(const std::vector<std::string>& paths);

// Writes all the files or changes none, even if the disk fills or Ctrl-C comes. A file keeps its permissions,
// and a link keeps pointing to it. A device or a pipe is written directly, once the files are ready.
void write_files(const std::vector<OutputFile>& files);

}  // namespace kirsch::core

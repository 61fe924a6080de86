#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "base/arithmetic.h"

namespace kirsch::core {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// These refuse, with the file's name and the system's reason.
File open_to_read(const std::string& path);
// Reads `bytes`, or fewer at the end of the file.
std::size_t read_bytes(std::FILE* file, const std::string& name, void* into, std::size_t bytes);
// All that is left of a text file. It stops reading at the limit, so an endless file is no trouble.
std::string read_text(std::FILE* file, const std::string& name, std::size_t max_mebibytes);

}  // namespace kirsch::core

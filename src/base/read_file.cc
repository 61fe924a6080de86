#include "base/read_file.h"

#include <array>
#include <cerrno>
#include <cstring>

namespace kirsch::core {

File open_to_read(const std::string& path) {
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) refuse("cannot read '{}': {}", path, std::strerror(errno));
  return file;
}

std::size_t read_bytes(std::FILE* file, const std::string& name, void* into, std::size_t bytes) {
  const std::size_t count = bytes == 0 ? 0 : std::fread(into, 1, bytes, file);
  if (std::ferror(file) != 0) refuse("cannot read '{}': {}", name, std::strerror(errno));
  return count;
}

std::string read_text(std::FILE* file, const std::string& name, std::size_t max_mebibytes) {
  std::string text;
  std::array<char, 16384> chunk{};
  while (const std::size_t count = read_bytes(file, name, chunk.data(), chunk.size())) {
    text.append(chunk.data(), count);
    if (text.size() > max_mebibytes << 20) refuse("'{}' is past the limit of {} MiB", name, max_mebibytes);
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    refuse("'{}' is in UTF-16; save it as UTF-8", name);
  }
  return text;
}

}  // namespace kirsch::core

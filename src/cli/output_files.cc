#include "cli/output_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <list>
#include <set>

#include "base/error.h"
#include "cli/terminal.h"

namespace kirsch::core {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_write(const std::string& path, int error = errno) {
  refuse("cannot write '{}': {}", path, std::strerror(error));
}

struct Destination {
  fs::path path;  // With links followed.
  bool exists = false;
  bool is_stream = false;
  mode_t mode = 0;
};

Destination inspect_destination(const std::string& path) {
  Destination destination{path};
  struct stat status{};
  destination.exists = stat(path.c_str(), &status) == 0;
  if (!destination.exists && errno != ENOENT) refuse_write(path);
  if (S_ISDIR(status.st_mode) || path.ends_with('/')) refuse_write(path, EISDIR);
  if (destination.exists && access(path.c_str(), W_OK) != 0) refuse_write(path);
  destination.mode = status.st_mode & 0777;
  // These two stand for open files, which replacing would cut off from whoever has them open.
  destination.is_stream = destination.exists &&
                          (!S_ISREG(status.st_mode) || path == "/dev/stdout" || path.starts_with("/dev/fd/"));
  if (destination.is_stream) return destination;

  std::error_code error;
  while (fs::is_symlink(destination.path, error)) {
    destination.path = destination.path.parent_path() / fs::read_symlink(destination.path, error);
    if (error) refuse_write(path, error.value());
  }
  const fs::path folder = fs::canonical(fs::absolute(destination.path, error).parent_path(), error);
  if (error == std::errc::no_such_file_or_directory)
    refuse("cannot write '{}': its folder does not exist", path);
  if (error) refuse_write(path, error.value());
  if (access(folder.c_str(), W_OK) != 0) refuse_write(path);
  destination.path = folder / destination.path.filename();
  return destination;
}

// Writes and closes.
void write_parts(int descriptor, const OutputFile& file, bool is_stream) {
  struct Closer {
    int descriptor;
    ~Closer() { close(descriptor); }
  } const closer{descriptor};
  for (std::string_view part : file.parts) {
    while (!part.empty()) {
      DeferredInterrupts::check();
      const ssize_t count = write(descriptor, part.data(), std::min(part.size(), std::size_t{16} << 20));
      if (count < 0 && errno != EINTR) refuse_write(file.path);
      if (count > 0) part.remove_prefix(count);
    }
  }
  if (!is_stream && fsync(descriptor) != 0 && errno != EINVAL) refuse_write(file.path);
}

// A file's new contents, beside it under another name until `commit`.
class Replacement {
 public:
  Replacement(const OutputFile& file, Destination destination)
      : file_(file), destination_(std::move(destination)) {}
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    if (!fresh_.empty()) unlink(fresh_.c_str());
    if (!former_.empty()) unlink(former_.c_str());
  }

  void stage() {
    for (int attempt = 0;; ++attempt) {
      const std::string path =
          destination_.path.parent_path() / fmt::format(".kirsch-{}-{}", getpid(), attempt);
      const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      if (descriptor < 0 && errno == EEXIST) continue;
      if (descriptor < 0) refuse_write(file_.path);
      fresh_ = path;
      if (destination_.exists) fchmod(descriptor, destination_.mode);
      write_parts(descriptor, file_, false);
      return;
    }
  }

  void commit() {
    // A second link keeps the former contents, in case a later file cannot be renamed.
    if (destination_.exists && link(destination_.path.c_str(), (fresh_ + ".old").c_str()) == 0) {
      former_ = fresh_ + ".old";
    }
    if (rename(fresh_.c_str(), destination_.path.c_str()) != 0) refuse_write(file_.path);
    fresh_.clear();
  }

  void undo() {
    if (!fresh_.empty()) return;
    if (!destination_.exists) unlink(destination_.path.c_str());
    if (!former_.empty()) rename(former_.c_str(), destination_.path.c_str());
    former_.clear();
  }

 private:
  const OutputFile& file_;
  Destination destination_;
  std::string fresh_;
  std::string former_;
};

}  // namespace

void check_destinations(const std::vector<std::string>& paths) {
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    const Destination destination = inspect_destination(path);
    if (!destination.is_stream && !seen.insert(destination.path).second) {
      refuse("two outputs would be written to '{}'", path);
    }
  }
}

void write_files(const std::vector<OutputFile>& files) {
  const DeferredInterrupts interrupts;
  // Ignored, these become errors from `write`, and leave time to tidy up.
  const SignalScope write_signals({SIGXFSZ, SIGPIPE}, SIG_IGN);
  std::list<Replacement> replacements;
  std::vector<const OutputFile*> streams;
  for (const OutputFile& file : files) {
    Destination destination = inspect_destination(file.path);
    if (destination.is_stream) {
      streams.push_back(&file);
    } else {
      replacements.emplace_back(file, std::move(destination)).stage();
    }
  }
  for (const OutputFile* stream : streams) {
    const int descriptor = open(stream->path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    DeferredInterrupts::check();
    if (descriptor < 0) refuse_write(stream->path);
    write_parts(descriptor, *stream, true);
  }
  DeferredInterrupts::check();
  try {
    for (Replacement& replacement : replacements) replacement.commit();
  } catch (const Error&) {
    for (Replacement& replacement : replacements) replacement.undo();
    throw;
  }
}

}  // namespace kirsch::core

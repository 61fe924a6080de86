#include "runtime/c_library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <sstream>

#include "base/error.h"
#include "runtime/process.h"
#include "runtime/temporary_folder.h"

namespace kirsch::core {

CLibrary::CLibrary(std::string_view source) {
  const char* const variable = std::getenv("CC");
  std::istringstream words(variable == nullptr ? "" : variable);
  std::vector<std::string> command;
  for (std::string word; words >> word;) command.push_back(word);
  if (command.empty()) command.emplace_back("cc");

  const TemporaryFolder folder;
  const std::string library = folder.path_of("kernel.so");
  command.insert(command.end(), {"-std=c11", "-O2", "-fno-math-errno", "-fPIC", "-shared", "-o", library,
                                 folder.write("kernel.c", source), "-lm"});
  if (const std::optional<std::string> failure = failure_of_program(command)) {
    refuse("kernels for this target need a working C compiler, as 'cc' or named by CC: {}", *failure);
  }
  handle_.reset(dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!handle_)
    refuse("cannot load a compiled kernel: {}; TMPDIR must be a place that programs can run from", dlerror());
}

void* CLibrary::symbol(const char* name) const {
  void* const address = dlsym(handle_.get(), name);
  KIRSCH_CHECK(address != nullptr);
  return address;
}

void CLibrary::Close::operator()(void* handle) const { dlclose(handle); }

}  // namespace kirsch::core

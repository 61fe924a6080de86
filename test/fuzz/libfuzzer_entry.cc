// libFuzzer's entry points, for the reader that KIRSCH_FUZZ_READER names. run.sh builds this.

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "base/error.h"
#include "fuzz/readers.h"

namespace {

void (*chosen_reader)(std::string_view) = nullptr;

}  // namespace

// Puts the seeds in the folder KIRSCH_FUZZ_CORPUS.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("KIRSCH_FUZZ_READER");
  const char* corpus = std::getenv("KIRSCH_FUZZ_CORPUS");
  for (const kirsch::core::Reader& reader : kirsch::core::all_readers()) {
    if (name == nullptr || reader.name != name) continue;
    chosen_reader = reader.read;
    for (std::size_t n = 0; corpus != nullptr && n < reader.seeds.size(); ++n) {
      std::ofstream(fmt::format("{}/seed{}", corpus, n), std::ios::binary) << reader.seeds[n];
    }
  }
  KIRSCH_CHECK(chosen_reader != nullptr);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    chosen_reader({reinterpret_cast<const char*>(data), size});
  } catch (const kirsch::Error&) {
    return 0;
  }
  return 0;
}

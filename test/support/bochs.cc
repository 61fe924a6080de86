#include "support/bochs.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <string>

#include "base/error.h"

namespace kirsch::core {
namespace {

const char* name_and_reason_of(BochsFault fault) {
  switch (fault) {
    case BochsFault::InsertByteDisplacement:
      return "InsertByteDisplacement: Bochs doubles the one-byte displacement of an EVEX vpinsrb";
    case BochsFault::ExtractWordDisplacement:
      return "ExtractWordDisplacement: Bochs halves the one-byte displacement of an EVEX vpextrw";
    case BochsFault::HighVectorIndex:
      return "HighVectorIndex: Bochs refuses a gather or a scatter indexed by registers 16 to 31";
    case BochsFault::ShiftRightBy64:
      return "ShiftRightBy64: in Bochs, vpsrlq and vpsravq by exactly 64 shift by 0";
    case BochsFault::HalfTie:
      return "HalfTie: in Bochs, vcvtps2ph rounds a tie away from zero, not to even";
    case BochsFault::LargeDoubleToU64:
      return "LargeDoubleToU64: in Bochs, vcvttpd2uqq takes numbers from 2^63 to 2^64 as out of range";
    case BochsFault::DiagonalArctan2:
      return "DiagonalArctan2: in Bochs, fpatan of y = 1 and x = -1 is pi / 4, which misleads the "
             "interpreter";
  }
  KIRSCH_UNREACHABLE();
}

class SkipReport : public testing::Environment {
 public:
  void TearDown() override {
    for (const auto& [fault, count] : counts)
      fmt::print("[ LEFT OUT ] {} x {}\n", count, name_and_reason_of(fault));
  }

  std::map<BochsFault, int> counts;
};

// GoogleTest owns it.
SkipReport* const skip_report = static_cast<SkipReport*>(testing::AddGlobalTestEnvironment(new SkipReport));

int number_at(std::string_view text, std::size_t at) { return std::stoi(std::string(text.substr(at))); }

// Only EVEX can name vector registers 16 to 31, and Xbyak prefers VEX where it will do.
bool names_high_register(std::string_view text) {
  for (std::size_t at = text.find("mm"); at != std::string_view::npos; at = text.find("mm", at + 2)) {
    if (number_at(text, at + 2) >= 16) return true;
  }
  return false;
}

std::string_view address_in(std::string_view instruction) {
  const std::size_t begin = instruction.find('[');
  return begin == std::string_view::npos ? "" : instruction.substr(begin, instruction.find(']') - begin);
}

// EVEX holds a displacement in one byte if that byte times the size of the element gives it.
bool has_scaled_displacement(std::string_view instruction, int element_bytes) {
  const std::string_view address = address_in(instruction);
  const std::size_t sign = address.find_last_of("+-");
  if (sign == std::string_view::npos || address[sign + 1] > '9') return false;
  const int bytes = number_at(address, sign);
  return names_high_register(instruction) && bytes % element_bytes == 0 && bytes >= -128 * element_bytes &&
         bytes < 128 * element_bytes;
}

}  // namespace

bool is_in_bochs() { return std::getenv("KIRSCH_TEST_IN_BOCHS") != nullptr; }

std::int64_t affordable_seeds(std::int64_t count) { return is_in_bochs() ? (count + 2) / 3 : count; }

std::optional<BochsFault> bochs_fault_of(std::string_view instruction) {
  instruction = instruction.substr(0, instruction.find(';'));
  const auto is = [&](std::string_view stem) { return instruction.find(stem) != std::string_view::npos; };
  if (is(" vpinsrb ") && has_scaled_displacement(instruction, 1)) return BochsFault::InsertByteDisplacement;
  if (is(" vpextrw ") && has_scaled_displacement(instruction, 2)) return BochsFault::ExtractWordDisplacement;
  if ((is(" vgather") || is(" vscatter")) && names_high_register(address_in(instruction)))
    return BochsFault::HighVectorIndex;
  if (is(" vpsrlq ") && is(", 64")) return BochsFault::ShiftRightBy64;
  return std::nullopt;
}

void count_skip(BochsFault fault) { ++skip_report->counts[fault]; }

}  // namespace kirsch::core

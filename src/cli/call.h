#pragma once

#include <kirsch/program.hpp>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/dtype.h"

namespace kirsch::core {

// The command was not called as its help says: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

template <class... Args>
[[noreturn]] void misuse(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

enum class Verb : std::uint8_t { Schedule, Run, Bench, Profile, Emit, Explain, Tune, Target, Cache };

struct VerbInfo {
  Verb verb;
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  std::string_view details;  // For its own help, with examples.
};
std::span<const VerbInfo> all_verbs();

struct OptionInfo {
  std::string_view names;  // "-v,--verbose"; the last is the one that messages use.
  std::string_view value;  // Empty for a flag.
  unsigned verbs;          // A bit for each Verb that takes it.
  std::string_view help;

  [[nodiscard]] bool suits(Verb verb) const { return ((verbs >> static_cast<int>(verb)) & 1) != 0; }
  [[nodiscard]] std::string_view name() const { return names.substr(names.rfind(',') + 1); }
};
std::span<const OptionInfo> all_options();

// The general help, or a command's own.
std::string help_text(std::optional<Verb> verb);

using PathsByName = std::map<std::string, std::string, std::less<>>;

// A command line, with every value checked that can be without reading a file.
struct Call {
  std::optional<Verb> verb;        // Absent if none was written.
  std::vector<std::string> words;  // What follows it, options aside.

  std::map<std::string, i64, std::less<>> sizes;
  std::optional<DType> dtype;
  PathsByName inputs;
  PathsByName outputs;
  std::string target = "host";
  std::optional<int> threads;
  Math math = Math::Default;
  std::optional<std::string> chain;
  std::optional<std::string> cache;
  bool tries_all_tile_sizes = false;
  std::string format = "c";
  std::string name = "kernel";
  std::optional<std::string> output_path;
  std::optional<double> budget_seconds;
  bool is_verbose = false;
  bool wants_fit = false;
  bool wants_wide = false;
  bool wants_json = false;
  bool wants_help = false;
  bool wants_version = false;
};

Call parse_call(const std::vector<std::string>& arguments);

// A whole number in [low, high], where `what` is wanted.
i64 parse_integer(std::string_view text, std::string_view what, i64 low, i64 high);

}  // namespace kirsch::core

#include "cli/call.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>

#include "driver/recipe.h"
#include "front/source_text.h"
#include "runtime/thread_pool.h"

namespace kirsch::core {
namespace {

// The values of each option that was given, by its name, and under "" the other words.
using Values = std::map<std::string_view, std::vector<std::string>>;

Values split_arguments(const std::vector<std::string>& arguments) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  std::vector<CLI::Option*> parsed;
  std::vector<std::string_view> names;
  for (const OptionInfo& option : all_options()) {
    const std::string spelling(option.names);
    parsed.push_back(option.value.empty() ? app.add_flag(spelling)->disable_flag_override()
                                          : app.add_option(spelling)->take_all());
    names.push_back(option.name());
  }
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    for (const OptionInfo& option : all_options()) {
      if (!std::string_view(error.what()).starts_with(fmt::format("{}:", option.name()))) continue;
      misuse("{} needs a value: {} {}", option.name(), option.name(), option.value);
    }
    misuse("{}", error.what());
  }

  Values values;
  for (std::size_t n = 0; n < parsed.size(); ++n) {
    if (parsed[n]->count() > 0) values[names[n]] = parsed[n]->results();
  }
  bool are_options_over = false;
  for (const std::string& word : app.remaining()) {
    if (word == "--" && !std::exchange(are_options_over, true)) continue;
    if (!are_options_over && word.size() > 1 && word[0] == '-' && (word[1] < '0' || word[1] > '9')) {
      const std::string name = word.substr(0, word.find('='));
      misuse("unknown option '{}'{}", name, suggest(name, names));
    }
    values[""].push_back(word);
  }
  return values;
}

PathsByName parse_pairs(const std::vector<std::string>& pairs, std::string_view option,
                        std::string_view form) {
  PathsByName values;
  for (const std::string& pair : pairs) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == pair.size()) {
      misuse("{} takes {}, not '{}'", option, form, pair);
    }
    if (!values.emplace(pair.substr(0, equals), pair.substr(equals + 1)).second) {
      misuse("{} gives '{}' twice", option, pair.substr(0, equals));
    }
  }
  return values;
}

double parse_budget(const std::string& text) {
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || end != text.data() + text.size() || !(seconds > 0 && seconds <= 86400)) {
    misuse("--budget must be a number of seconds, above 0 and at most 86400, not '{}'", text);
  }
  return seconds;
}

void read_values(Values& values, Call& call) {
  // As is usual, the last of a repeated option counts.
  const auto last = [&](std::string_view name) -> std::optional<std::string> {
    if (values[name].empty()) return std::nullopt;
    if (values[name].back().empty()) misuse("{} is given an empty value", name);
    return values[name].back();
  };
  for (const auto& [name, text] : parse_pairs(values["-D"], "-D", "NAME=VALUE")) {
    call.sizes[name] = parse_integer(text, fmt::format("the size {}", name), INT64_MIN, INT64_MAX);
  }
  call.inputs = parse_pairs(values["--in"], "--in", "NAME=FILE");
  call.outputs = parse_pairs(values["--out"], "--out", "NAME=FILE");
  if (const auto name = last("--dtype"); name && !(call.dtype = dtype_named(*name))) {
    misuse("--dtype must be f16, bf16, f32, f64, c64, c128, i8 to i64, u8 to u64 or bool, not '{}'", *name);
  }
  if (const auto count = last("--threads")) {
    call.threads = static_cast<int>(parse_integer(*count, "--threads", 1, max_pool_threads));
  }
  const std::string math = last("--math").value_or("default");
  try {
    call.math = math_named(math);
  } catch (const Error& error) {
    misuse("--{}", error.what());
  }
  if (const auto seconds = last("--budget")) call.budget_seconds = parse_budget(*seconds);
  const std::string tile_sizes = last("--tile-sizes").value_or("pow2");
  if (tile_sizes != "pow2" && tile_sizes != "all")
    misuse("--tile-sizes must be pow2 or all, not '{}'", tile_sizes);
  call.tries_all_tile_sizes = tile_sizes == "all";
  call.format = last("--format").value_or(call.format);
  if (call.format != "c" && call.format != "asm" && call.format != "ir" && call.format != "passes") {
    misuse("--format must be c, asm, ir or passes, not '{}'", call.format);
  }
  call.target = last("--target").value_or(call.target);
  call.name = last("--name").value_or(call.name);
  call.chain = last("--schedule");
  call.cache = last("--cache");
  call.output_path = last("-o");
}

void check_options_suit(const Values& values, Verb verb) {
  for (const OptionInfo& option : all_options()) {
    if (!values.contains(option.name()) || option.suits(verb)) continue;
    std::string takers;
    for (const VerbInfo& info : all_verbs()) {
      if (option.suits(info.verb)) takers += fmt::format("{}{}", takers.empty() ? "" : ", ", info.name);
    }
    misuse("`{}` has no option {}; it is for {}", all_verbs()[static_cast<std::size_t>(verb)].name,
           option.names.substr(0, option.names.find(',')), takers);
  }
}

}  // namespace

Call parse_call(const std::vector<std::string>& arguments) {
  Values values = split_arguments(arguments);
  Call call{.words = values[""],
            .is_verbose = values.contains("--verbose"),
            .wants_fit = values.contains("--fit"),
            .wants_wide = values.contains("--wide"),
            .wants_json = values.contains("--json"),
            .wants_help = values.contains("--help"),
            .wants_version = values.contains("--version")};
  const auto take_word = [&](std::string_view word) {
    const bool is_next = !call.words.empty() && call.words.front() == word;
    if (is_next) call.words.erase(call.words.begin());
    return is_next;
  };
  call.wants_help |= take_word("help");
  for (const VerbInfo& info : all_verbs()) {
    if (!call.verb && take_word(info.name)) call.verb = info.verb;
  }
  if (call.wants_help || call.wants_version) return call;
  check_options_suit(values, call.verb.value_or(Verb::Schedule));
  read_values(values, call);
  return call;
}

i64 parse_integer(std::string_view text, std::string_view what, i64 low, i64 high) {
  i64 value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && value >= low && value <= high) return value;
  if (high != INT64_MAX) misuse("{} must be a whole number from {} to {}, not '{}'", what, low, high, text);
  if (error == std::errc::result_out_of_range) misuse("{} is {}, which does not fit in 64 bits", what, text);
  misuse("{} must be a whole number{}, not '{}'", what, low == 0 ? ", 0 or more" : "", text);
}

}  // namespace kirsch::core

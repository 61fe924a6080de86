#include "target/target_file.h"

#include <array>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <variant>

#include "base/match.h"
#include "base/read_file.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

using Json = nlohmann::ordered_json;

// A number in a target file. The bounds are far from any real machine's values, and keep the cost models
// from dividing by zero or overflowing.
template <class Owner>
struct Field {
  std::string_view name;
  std::variant<double Owner::*, int Owner::*, i64 Owner::*> member;
  double low = 0;
  double high = 0;
};

constexpr auto core_fields = std::to_array<Field<CoreCosts>>({
    {"arithmetic_per_cycle", &CoreCosts::arithmetic_per_cycle, 0.05, 64},
    {"loads_per_cycle", &CoreCosts::loads_per_cycle, 0.05, 64},
    {"stores_per_cycle", &CoreCosts::stores_per_cycle, 0.05, 64},
    {"shuffles_per_cycle", &CoreCosts::shuffles_per_cycle, 0.05, 64},
    {"instructions_per_cycle", &CoreCosts::instructions_per_cycle, 0.05, 64},
    {"latency_cycles", &CoreCosts::latency_cycles, 1, 64},
    {"divide_cycles", &CoreCosts::divide_cycles, 0.1, 1000},
    {"gather_lane_cycles", &CoreCosts::gather_lane_cycles, 0.01, 100},
    {"mispredict_cycles", &CoreCosts::mispredict_cycles, 0, 1000},
    {"write_factor", &CoreCosts::write_factor, 0.1, 100},
    {"streaming_line_cycles", &CoreCosts::streaming_line_cycles, 0.01, 1e4},
    {"shared_line_cycles", &CoreCosts::shared_line_cycles, 0, 1e4},
    {"fork_cycles", &CoreCosts::fork_cycles, 0, 1e8},
    {"fork_thread_cycles", &CoreCosts::fork_thread_cycles, 0, 1e8},
    {"late_share", &CoreCosts::late_share, 0, 1},
    {"shared_core_speed", &CoreCosts::shared_core_speed, 1, 8},
    {"slow_core_speed", &CoreCosts::slow_core_speed, 0.05, 1},
    {"prefetch_streams", &CoreCosts::prefetch_streams, 1, 1024},
});
static_assert(sizeof(CoreCosts) <= sizeof(double) * core_fields.size(), "a new cost needs a row above");

constexpr auto weight_file_fields = [] {
  std::array<Field<Weights>, weight_fields.size()> fields;
  std::ranges::transform(weight_fields, fields.begin(), [](const WeightField& field) {
    return Field<Weights>{field.name, field.member, field.low, field.high};
  });
  return fields;
}();

constexpr auto cpu_fields = std::to_array<Field<Target>>({
    {"line", &Target::line, 16, 256},
    {"page_bytes", &Target::page_bytes, 1024, 1 << 30},
});
constexpr auto toy_fields = std::to_array<Field<Target>>({{"line", &Target::line, 1, 1 << 20}});

constexpr auto cpu_level_fields = std::to_array<Field<Level>>({
    {"capacity", &Level::capacity, 0, 0x1p40},
    {"ways", &Level::ways, 0, 1024},
    {"line_cost", &Level::line_cost, 0, 1e4},
    {"run_cycles", &Level::run_cycles, 0, 1e4},
});
constexpr auto toy_level_fields = std::to_array<Field<Level>>({
    {"capacity", &Level::capacity, 0, 0x1p40},
    {"line_cost", &Level::line_cost, 0, 1e6},
});

constexpr auto core_kind_fields = std::to_array<Field<CoreKind>>({
    {"count", &CoreKind::count, 1, 1 << 16},
    {"threads_per_core", &CoreKind::threads_per_core, 1, 64},
    {"cores_per_l2", &CoreKind::cores_per_l2, 1, 1 << 16},
    {"cores_per_l3", &CoreKind::cores_per_l3, 1, 1 << 16},
});

constexpr std::string_view format_name = "kirsch-target";
constexpr std::size_t max_toy_levels = 4;  // Each level makes the exhaustive search about ten times as long.
constexpr i64 least_cache_bytes = 4096;
constexpr i64 least_toy_registers = 3;  // One element of each operand of a matmul.

std::span<const Field<Target>> target_fields_of(const Target& target) {
  if (target.model == Model::Toy) return toy_fields;
  return cpu_fields;
}

std::span<const Field<Level>> level_fields_of(const Target& target) {
  if (target.model == Model::Toy) return toy_level_fields;
  return cpu_level_fields;
}

template <class Owner, class Fields>
void put_fields(Json& object, const Owner& owner, const Fields& fields) {
  for (const Field<Owner>& field : fields) {
    match(field.member, [&](auto member) { object[std::string(field.name)] = owner.*member; });
  }
}

// Short, and free of control characters.
std::string show_json(const Json& value) {
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  const std::string text = value.dump(-1, ' ', true);
  return text.size() > 40 ? text.substr(0, 37) + "..." : text;
}

// Names go into tables, schedules and generated C, so they are plain.
std::string read_name(const Json& value, std::string_view path) {
  const auto* text = value.get_ptr<const std::string*>();
  const auto is_plain = [](unsigned char c) {
    return c < 128 && (std::isalnum(c) != 0 || std::string_view("_-.+ ").find(c) != std::string_view::npos);
  };
  if (text == nullptr || text->empty() || text->size() > 64 || !std::ranges::all_of(*text, is_plain)) {
    refuse("{} must be a string of 1 to 64 ASCII letters, digits, spaces or '_-.+', not {}", path,
           show_json(value));
  }
  return *text;
}

// One object of the file. It knows which fields were asked for, and so which are unknown.
class ObjectReader {
 public:
  ObjectReader(const Json& object, std::string path) : object_(object), path_(std::move(path)) {
    if (!object.is_object()) {
      refuse("{} must be an object, not {}", path_.empty() ? "the file" : path_, show_json(object));
    }
  }

  const Json* find(std::string_view key) {
    known_.push_back(key);
    const auto found = object_.find(std::string(key));
    return found == object_.end() ? nullptr : &*found;
  }

  const Json& require(std::string_view key) {
    const Json* value = find(key);
    if (value == nullptr) refuse("{} is missing", path_of(key));
    return *value;
  }

  std::string name(std::string_view key, std::optional<std::string> fallback = std::nullopt) {
    const Json* value = fallback ? find(key) : &require(key);
    return value == nullptr ? *fallback : read_name(*value, path_of(key));
  }

  // A field that is absent keeps its value.
  template <class Owner, class Fields>
  void numbers(Owner& owner, const Fields& fields) {
    for (const Field<Owner>& field : fields) {
      const Json* value = find(field.name);
      if (value == nullptr) continue;
      const bool is_whole = !std::holds_alternative<double Owner::*>(field.member);
      const double number = value->is_number() ? value->get<double>() : std::nan("");
      if (!(number >= field.low && number <= field.high) || (is_whole && number != std::floor(number))) {
        refuse("{} must be a {}number from {} to {}, not {}", path_of(field.name), is_whole ? "whole " : "",
               field.low, field.high, show_json(*value));
      }
      match(field.member, [&]<class T>(T Owner::* member) { owner.*member = static_cast<T>(number); });
    }
  }

  void refuse_unknown_fields() const {
    for (auto item = object_.begin(); item != object_.end(); ++item) {
      if (std::ranges::find(known_, item.key()) != known_.end()) continue;
      std::string list;
      for (const std::string_view key : known_) list += fmt::format("{}{}", list.empty() ? "" : ", ", key);
      refuse("unknown field {}{}; the fields there are {}", show_json(item.key()),
             path_.empty() ? "" : " in " + path_, list);
    }
  }

 private:
  [[nodiscard]] std::string path_of(std::string_view key) const {
    return fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key);
  }

  const Json& object_;
  std::string path_;
  std::vector<std::string_view> known_;
};

Json parse_json(std::string_view text) {
  constexpr int max_depth = 8;
  constexpr int max_tokens = 4096;
  int tokens = 0;
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > max_depth || ++tokens > max_tokens) refuse("it is too deep or too long to be a target file");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second) {
      refuse("the field {} is given twice", show_json(parsed));
    }
    return true;
  };
  try {
    return Json::parse(text, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    // The library's text is "[its code] the place and the cause; last read: raw bytes".
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find("] ") + 2);
    refuse("it is not valid JSON: {}",
           cause.substr(0, std::min<std::size_t>(cause.find("; last read"), 200)));
  }
}

void read_levels(const Json& list, Target& target) {
  const bool is_toy = target.model == Model::Toy;
  const std::size_t count = list.is_array() ? list.size() : 0;
  if (is_toy ? count < 2 || count > max_toy_levels : count != max_levels) {
    refuse("levels must be a list of {}", is_toy ? "2 to 4 levels" : "5 levels: reg, l1, l2, l3 and mem");
  }
  if (is_toy) target.levels.assign(count, Level{});
  for (std::size_t number = 0; number < count; ++number) {
    Level& level = target.levels[number];
    ObjectReader reader(list[number], fmt::format("levels[{}]", number));
    const std::string name = reader.name("name", is_toy ? fmt::format("lvl{}", number) : level.name);
    if (!is_toy && name != level.name) refuse("levels[{}].name must be \"{}\" on a CPU", number, level.name);
    for (std::size_t earlier = 0; earlier < number; ++earlier) {
      if (target.levels[earlier].name == name) refuse("two levels are named \"{}\"", name);
    }
    level.name = name;
    reader.numbers(level, level_fields_of(target));
    reader.refuse_unknown_fields();
  }
}

void check_toy_levels(const Target& target) {
  for (int number = 0; number < target.last_level(); ++number) {
    if (target.levels[number].capacity < least_toy_registers) {
      refuse("levels[{}].capacity must be at least {} elements", number, least_toy_registers);
    }
  }
}

void check_cpu_levels(const Target& target) {
  if (!std::has_single_bit<u64>(target.line) || !std::has_single_bit<u64>(target.page_bytes)) {
    refuse("line and page_bytes must be powers of two, not {} and {}", target.line, target.page_bytes);
  }
  const i64 register_bytes = i64{vector_registers_of(target.isa)} * vector_bytes_of(target.isa);
  if (target.levels[register_level].capacity != register_bytes) {
    refuse("levels[0].capacity must be {}, the bytes of {}'s registers", register_bytes, name_of(target.isa));
  }
  for (int number = l1_level; number <= l3_level; ++number) {
    const Level& level = target.levels[number];
    if (level.ways < 1) refuse("levels[{}].ways must be at least 1", number);
    const i64 least =
        std::max({least_cache_bytes, i64{level.ways} * target.line, target.levels[number - 1].capacity});
    if (level.capacity < least) {
      refuse(
          "levels[{}].capacity is {} bytes, and must be at least {}: 4 KiB, a line for each way, and the "
          "level before",
          number, level.capacity, least);
    }
  }
}

template <class Owner, class Fields>
void read_numbers(ObjectReader& file, std::string_view key, Owner& owner, const Fields& fields) {
  const Json* object = file.find(key);
  if (object == nullptr) return;
  ObjectReader reader(*object, std::string(key));
  reader.numbers(owner, fields);
  reader.refuse_unknown_fields();
}

void read_processor(ObjectReader& file, Target& target) {
  const auto for_each_item = [&](std::string_view key, const auto& read) {
    const Json* list = file.find(key);
    if (list == nullptr) return;
    if (!list->is_array()) refuse("{} must be a list, not {}", key, show_json(*list));
    for (std::size_t n = 0; n < list->size(); ++n) read((*list)[n], fmt::format("{}[{}]", key, n));
  };
  for_each_item("features", [&](const Json& item, const std::string& path) {
    target.features.push_back(read_name(item, path));
  });
  for_each_item("cores", [&](const Json& item, const std::string& path) {
    ObjectReader reader(item, path);
    reader.numbers(target.cores.emplace_back(), core_kind_fields);
    reader.refuse_unknown_fields();
  });
}

Target read_target(const Json& file, Target (*defaults)(Isa, Fit)) {
  ObjectReader reader(file, "");
  const Json* format = reader.find("format");
  if (format == nullptr || *format != format_name) {
    refuse("it is not a target file, which has \"format\": \"{}\"; `kirsch target --json` prints one",
           format_name);
  }
  if (const Json& version = reader.require("version"); version != 1 && version != target_file_version) {
    if (!version.is_number()) refuse("version must be a number, not {}", show_json(version));
    refuse("its version is {}, and this Kirsch reads versions 1 to {}", show_json(version),
           target_file_version);
  }

  Target target = toy_target();
  if (const std::string model = reader.name("model"); model == "cpu") {
    const std::string isa_name = reader.name("isa");
    const std::optional<Isa> isa = isa_named(isa_name);
    if (!isa) refuse("isa must be avx512, avx2, neon or generic, not \"{}\"", isa_name);
    const std::string fit_name = reader.name("fitted_on", std::string(name_of(Fit::IceLake)));
    const std::optional<Fit> fit = fit_named(fit_name);
    if (!fit) refuse("fitted_on must be icelake, zen3 or zen5, not \"{}\"", fit_name);
    target = defaults(*isa, *fit);
  } else if (model != "toy") {
    refuse("model must be cpu or toy, not \"{}\"", model);
  }
  target.name = reader.name("name", target.name);
  reader.numbers(target, target_fields_of(target));
  if (const Json* levels = reader.find("levels")) read_levels(*levels, target);
  if (target.model == Model::Cpu) {
    read_numbers(reader, "core", target.core, core_fields);
    read_numbers(reader, "weights", target.weights, weight_file_fields);
    read_processor(reader, target);
  }
  reader.refuse_unknown_fields();

  if (target.levels.back().capacity != 0) {
    refuse("levels[{}].capacity must be 0, since the last level is unbounded", target.last_level());
  }
  target.model == Model::Toy ? check_toy_levels(target) : check_cpu_levels(target);
  return target;
}

}  // namespace

std::string print_target_file(const Target& target) {
  Json file;
  file["format"] = format_name;
  file["version"] = target_file_version;
  file["name"] = target.name;
  file["model"] = target.model == Model::Toy ? "toy" : "cpu";
  if (target.model == Model::Cpu) file["isa"] = name_of(target.isa);
  if (target.model == Model::Cpu) file["fitted_on"] = name_of(target.fit);
  put_fields(file, target, target_fields_of(target));
  for (const Level& level : target.levels) {
    Json object;
    object["name"] = level.name;
    put_fields(object, level, level_fields_of(target));
    file["levels"].push_back(std::move(object));
  }
  if (target.model == Model::Cpu) {
    put_fields(file["core"], target.core, core_fields);
    put_fields(file["weights"], target.weights, weight_file_fields);
  }
  if (!target.features.empty()) file["features"] = target.features;
  for (const CoreKind& kind : target.cores) put_fields(file["cores"].emplace_back(), kind, core_kind_fields);
  return file.dump(2) + "\n";
}

Target parse_target_file(std::string_view text, std::string_view file_name, Target (*defaults)(Isa, Fit)) {
  try {
    return read_target(parse_json(text), defaults);
  } catch (const Error& error) {
    refuse("{}: {}", file_name, error.what());
  }
}

Target load_target(const std::string& name_or_path) {
  if (std::optional<Target> named = target_named(name_or_path)) return *std::move(named);
  if (name_or_path.find_first_of("./") == std::string::npos) {
    refuse("unknown target '{}'; give host, avx512, avx2, neon, generic, toy or the path of a target file",
           name_or_path);
  }
  return parse_target_file(read_text(open_to_read(name_or_path).get(), name_or_path, 1), name_or_path);
}

std::vector<std::pair<std::string_view, double>> named_costs(const CoreCosts& core) {
  std::vector<std::pair<std::string_view, double>> costs;
  for (const Field<CoreCosts>& field : core_fields) {
    match(field.member,
          [&](auto member) { costs.emplace_back(field.name, static_cast<double>(core.*member)); });
  }
  return costs;
}

Target clamp_costs(Target target) {
  const auto clamp = []<class Owner>(Owner& owner, const auto& fields) {
    for (const Field<Owner>& field : fields) {
      match(field.member, [&]<class T>(T Owner::* member) {
        owner.*member = std::clamp(owner.*member, static_cast<T>(field.low), static_cast<T>(field.high));
      });
    }
  };
  clamp(target.core, core_fields);
  clamp(target.weights, weight_file_fields);
  for (Level& level : target.levels) clamp(level, level_fields_of(target));
  return target;
}

}  // namespace kirsch::core

#include "cli/problem.h"

#include <unistd.h>

#include <filesystem>

#include "arrays/constant_set.h"
#include "arrays/value_facts.h"
#include "base/read_file.h"
#include "cli/npy.h"
#include "cli/terminal.h"
#include "front/builders.h"
#include "front/source_text.h"
#include "graph/complex_tensor.h"
#include "runtime/thread_pool.h"
#include "target/host.h"
#include "target/target_file.h"

namespace kirsch::core {
namespace {

bool looks_like_path(const std::string& word) { return word.find_first_of("./") != std::string::npos; }

std::string join_words(const std::vector<std::string_view>& words, std::string_view separator) {
  std::string text;
  for (const std::string_view word : words) text += fmt::format("{}{}", text.empty() ? "" : separator, word);
  return text;
}

std::vector<i64> sizes_after(const std::vector<std::string>& words,
                             const std::vector<std::string_view>& names) {
  if (words.size() != names.size() + 1) {
    if (names.empty()) misuse("{} takes no sizes, and '{}' follows it", words[0], words[1]);
    misuse("{0} takes {1} sizes, not {2}: {0} {3}", words[0], names.size(), words.size() - 1,
           join_words(names, " "));
  }
  std::vector<i64> sizes;
  for (const std::string_view name : names) {
    sizes.push_back(
        parse_integer(words[sizes.size() + 1], fmt::format("{}'s {}", words[0], name), 0, INT64_MAX));
  }
  return sizes;
}

std::optional<Graph> built_in_graph(const std::vector<std::string>& words, DType type) {
  if (words[0] == "matmul") {
    const std::vector<i64> sizes = sizes_after(words, {"M", "K", "N"});
    return matmul_graph(MatmulSizes{sizes[0], sizes[1], sizes[2]}, type);
  }
  if (words[0] == "conv") {
    const std::vector<i64> sizes = sizes_after(words, {"H", "W", "FH", "FW", "COUNT"});
    return conv_graph({sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]}, type);
  }
  if (words[0] != "convnet") return std::nullopt;
  sizes_after(words, {});
  return convnet_graph(type);
}

// "; to fit it, add -DM=8", if sizes can.
std::string fitting_sizes(const KirProgram& program, const SizeValues& given, const std::string& tensor,
                          const Sizes& shape) {
  std::string options;
  try {
    for (const auto& [name, value] : program.infer_sizes({{tensor, shape}}, given)) {
      if (!given.contains(name)) options += fmt::format(" -D{}={}", name, value);
    }
  } catch (const Error&) {
    return "";
  }
  return options.empty() ? "" : "; to fit it, add" + options;
}

// The sizes of -D, and the dynamic ones that the files of --in decide. A pipe can be read only once, so it
// decides none.
SizeValues sizes_of_files(const KirProgram& program, const Call& call) {
  ShapesByName shapes;
  SizeValues sizes = call.sizes;
  try {
    for (const auto& [name, path] : call.inputs) {
      if (std::error_code error; std::filesystem::is_regular_file(path, error))
        shapes.emplace(name, read_npy_header(open_to_read(path).get(), path).shape);
    }
    const SizeValues found = program.infer_sizes(shapes, call.sizes);
    const std::vector<std::string> names = program.size_names();
    for (std::size_t n = 0; n < names.size(); ++n) {
      if (program.is_dynamic(n) && found.contains(names[n])) sizes.emplace(names[n], found.at(names[n]));
    }
  } catch (const Error&) {
    return call.sizes;  // Reading the files says what is wrong with them.
  }
  return sizes;
}

void print_warning(const std::string& message) { print_notice("warning", message); }

}  // namespace

Target target_of(const Call& call) {
  if (looks_like_path(call.target)) return load_target(call.target);
  std::optional<Target> target = target_named(call.target);
  if (!target)
    misuse("--target must be host, avx512, avx2, neon, generic, toy or FILE.json, not '{}'", call.target);
  return *std::move(target);
}

int threads_of(const Call& call) { return call.threads ? *call.threads : default_thread_count(); }

std::optional<Store> store_of(const Call& call) {
  return store_named(call.cache.value_or(""), print_warning);
}

Problem::Problem(const Call& call) : call_(call) {
  const std::vector<std::string>& words = call.words;
  if (words.empty()) misuse("a program is needed: matmul M K N, conv H W FH FW COUNT, convnet or FILE.kir");
  for (const std::string& word : std::span(words).subspan(1)) {
    if (word.find('=') != std::string::npos)
      misuse("'{}' needs a -D, --in or --out of its own before it", word);
  }
  title_ = join_words({words.begin(), words.end()}, " ");
  std::shared_ptr<const Source> source;
  if (std::optional<Graph> graph = built_in_graph(words, call.dtype.value_or(DType::F32))) {
    if (!call.sizes.empty()) misuse("-D sets the sizes of a .kir program, and {} has none by name", words[0]);
    if (call.dtype) title_ += fmt::format(" --dtype {}", name_of(*call.dtype));
    graph_ = *std::move(graph);
  } else {
    source = load_kir(words[0]);
    graph_ = declared_graph(*source);
    if (!graph_.symbols.empty() && !call.inputs.empty()) {
      source = make_source({.text = source->text,
                            .file_name = source->file_name,
                            .sizes = sizes_of_files(*source->kir, call)});
      graph_ = declared_graph(*source);
    }
  }
  const Options options{.threads = threads_of(call),
                        .schedule = call.chain.value_or("search()"),
                        .cache = call.cache.value_or(""),
                        .tile_sizes = call.tries_all_tile_sizes ? TileSizes::All : TileSizes::PowersOfTwo,
                        .math = call.math};
  recipe_ = make_recipe(std::move(source), options, target_of(call));
  recipe_.keeps_searches = true;
  recipe_.warn = print_warning;
}

std::shared_ptr<const Source> Problem::load_kir(const std::string& path) {
  if (path != "-" && !looks_like_path(path) && access(path.c_str(), F_OK) != 0) {
    std::vector<std::string_view> choices = {"matmul", "conv", "convnet"};
    for (const VerbInfo& info : all_verbs()) {
      if (!call_.verb) choices.push_back(info.name);
    }
    misuse("'{}' is not {}a program or a file{}", path, call_.verb ? "" : "a command, ",
           suggest(path, choices));
  }
  if (call_.words.size() > 1) {
    misuse("'{}' follows the program; the command comes first, and a size is -DNAME=VALUE", call_.words[1]);
  }
  if (call_.dtype) misuse("--dtype is for matmul, conv and convnet; a .kir program declares its types");
  const std::string name = path == "-" ? "<stdin>" : path;
  title_ = name.substr(name.rfind('/') + 1);
  for (const auto& [size, value] : call_.sizes) title_ += fmt::format(" -D{}={}", size, value);
  return make_source(
      {.text = read_text(path == "-" ? stdin : open_to_read(path).get(), name, max_source_mebibytes),
       .file_name = name,
       .sizes = call_.sizes});
}

int Problem::tensor_named(const std::string& name, std::string_view option,
                          std::initializer_list<Role> roles) const {
  std::vector<std::string_view> choices;
  for (int tensor = 0; tensor < std::ssize(graph_.tensors); ++tensor) {
    const TensorInfo& info = graph_.tensors[tensor];
    if (std::ranges::find(roles, info.role) == roles.end()) continue;
    if (info.name == name) return tensor;
    if (choices.size() <= 20) choices.emplace_back(choices.size() < 20 ? std::string_view(info.name) : "...");
  }
  misuse("{} names '{}', and the program's {} are: {}", option, name, option == "--in" ? "inputs" : "outputs",
         choices.empty() ? "none" : join_words(choices, ", "));
}

void Problem::read_input(int tensor, const std::string& path, void* first) const {
  const TensorInfo info = as_declared(at_sizes(graph_.tensors[tensor], typical_values(graph_)));
  const File file = open_to_read(path);
  const NpyHeader header = read_npy_header(file.get(), path);
  try {
    read_npy_data(file.get(), path, header, as_real(info), first);
  } catch (const Error& error) {
    std::string fix;
    if (kir() != nullptr && header.shape != fixed_sizes(info.shape))
      fix = fitting_sizes(*kir(), call_.sizes, info.name, header.shape);
    if (kir() == nullptr && header.type && header.type != info.type)
      fix = fmt::format("; try --dtype {}", name_of(*header.type));
    refuse("{}{}", error.what(), fix);
  }
}

Workload Problem::load_data(Rest rest) {
  std::vector<const std::string*> paths(graph_.tensors.size());
  for (const auto& [name, path] : call_.inputs) {
    paths[tensor_named(name, "--in", {Role::Input, Role::Constant})] = &path;
  }
  for (std::size_t t = 0; t < paths.size() && rest == Rest::Refuse; ++t) {
    const TensorInfo tensor = as_declared(graph_.tensors[t]);
    if (paths[t] != nullptr || (tensor.role != Role::Input && tensor.role != Role::Constant)) continue;
    misuse("'{0}' needs a file of {1}: --in {0}=FILE.npy", tensor.name,
           print_type(name_of(tensor.type), fixed_sizes(at_sizes(tensor, typical_values(graph_)).shape)));
  }

  Workload workload(graph_);
  if (rest == Rest::Generate) workload.generate_inputs();
  for (int t = 0; t < std::ssize(paths); ++t) {
    TensorInfo& tensor = graph_.tensors[t];
    void* const first = workload.addresses()[t];
    if (paths[t] != nullptr) read_input(t, *paths[t], first);
    if (tensor.role != Role::Constant) continue;
    tensor.is_finite = paths[t] == nullptr ? rest == Rest::Generate : is_all_finite(first, tensor);
    if (paths[t] != nullptr) tensor.values = value_facts_of(first, tensor);
  }
  return workload;
}

Schedule Problem::start() const { return start_of_search(recipe_, graph_, recipe_.threads()); }

Answer Problem::answer() const { return follow_recipe(recipe_, graph_, recipe_.threads()); }

Answer Problem::complete_answer() const {
  Answer found = answer();
  if (found.schedule.root->has_hole) {
    refuse("--schedule leaves part of the program unscheduled; end the chain with .search() or .complete()");
  }
  return found;
}

}  // namespace kirsch::core

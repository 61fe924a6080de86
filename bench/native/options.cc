#include "options.h"

#include <CLI/CLI.hpp>

namespace bench {
namespace {

struct Selection {
  std::vector<std::string> groups, shapes;
  int random = 0;
  std::uint64_t seed = 1;
};

std::vector<ListedShape> select_shapes(const std::string& suite, const Selection& selection) {
  std::vector<ListedShape> chosen = random_shapes(suite, selection.random, selection.seed);
  const std::vector<ListedShape> listed = listed_shapes(suite);
  for (const std::string& group : selection.groups) {
    if (std::ranges::count(listed, group, &ListedShape::group) == 0) {
      throw std::invalid_argument(suite + " has no group '" + group + "'");
    }
    std::ranges::copy_if(listed, std::back_inserter(chosen),
                         [&](const auto& row) { return row.group == group; });
  }
  for (const std::string& text : selection.shapes) {
    chosen.push_back({"given", parse_shape(text)});
    if (chosen.back().shape.index() != listed.front().shape.index()) {
      throw std::invalid_argument("'" + text + "' is no shape of the " + suite + " suite");
    }
  }
  return chosen.empty() ? listed : chosen;
}

}  // namespace

Options parse_options(int argc, char** argv) {
  Options options;
  Selection selection;
  std::vector<std::string> types{"f32"};
  bool quick = false;
  double row_seconds = 0;
  CLI::App app("Races Kirsch against vendor libraries. A ratio above 1 means that Kirsch is faster.");
  const auto add_list = [&](const char* name, auto& values, const char* help) {
    return app.add_option(name, values, help)->delimiter(',')->allow_extra_args(false);
  };
  app.add_option("suite", options.suite)
      ->check(CLI::IsMember({"matmul", "conv", "limits"}))
      ->capture_default_str();
  add_list("--group", selection.groups, "Groups of the suite's list");
  add_list("--shape", selection.shapes,
           "Any shapes: MxKxN, or CHANNELSxSIZExFILTERSxKERNELxSTRIDExPADxGROUPS");
  app.add_option("--random", selection.random, "Draw this many new shapes")->check(CLI::PositiveNumber);
  app.add_option("--seed", selection.seed, "The seed of --random");
  add_list("--dtype", types, "f32 by default")->check(CLI::IsMember({"f32", "f64"}));
  add_list("--threads", options.threads, "1 by default")->check(CLI::PositiveNumber);
  add_list("--peers", options.peers, "All by default")
      ->check(CLI::IsMember({"mkl", "onednn", "openblas", "libxsmm", "none"}));
  app.add_option("--schedule", options.schedules, "Race this chain too; may be repeated")
      ->allow_extra_args(false);
  app.add_option("--tuned", options.tune_seconds, "Race a kernel tuned for this many seconds too")
      ->check(CLI::PositiveNumber);
  app.add_flag("--quick", quick, "Fewer and shorter rounds");
  app.add_option("--seconds", row_seconds, "How long a row's rounds go on")->check(CLI::PositiveNumber);
  app.add_flag("--show", options.show_schedules, "Print each row's schedule, as a chain");
  app.add_flag("--json", options.json, "Print JSON lines instead of text");
  app.add_option("--output", options.output, "Append JSON lines to this file as well");
  try {
    app.parse(argc, argv);
    if (options.suite != "limits") options.shapes = select_shapes(options.suite, selection);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error) == 0 ? 0 : 2);
  } catch (const std::invalid_argument& error) {
    std::cerr << error.what() << '\n';
    std::exit(2);
  }
  for (const std::string& type : types)
    options.precisions.push_back(type == "f32" ? Precision::F32 : Precision::F64);
  if (quick)
    options.pace = {.turn_seconds = 0.003, .row_seconds = 0.15, .least_rounds = 3, .drop_factor = 1.25};
  if (row_seconds > 0) options.pace.row_seconds = row_seconds;
  return options;
}

}  // namespace bench

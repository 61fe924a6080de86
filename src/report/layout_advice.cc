#include "report/layout_advice.h"

#include "graph/complex_tensor.h"
#include "report/name_lists.h"
#include "schedule/search.h"
#include "schedule/table.h"

namespace kirsch::core {
namespace {

// These bound the searches to about a tenth of a second.
constexpr std::size_t most_advised_stages = 32;
constexpr std::size_t most_layout_trials = 3;
// A smaller gain is within the model's error.
constexpr double least_advised_gain = 0.15;

}  // namespace

std::string LayoutAdviser::advice_for(const std::vector<std::string>& tensors) {
  if (tensors.empty() || schedule_.graph->stages.size() > most_advised_stages) return "";
  Graph graph = *schedule_.graph;
  std::vector<std::string> to_columns;
  std::vector<std::string> to_rows;
  std::vector<std::string> changed;
  for (TensorInfo& tensor : graph.tensors) {
    if (tensor.role == Role::Intermediate || std::ranges::count(tensors, tensor.name) == 0) continue;
    TensorInfo declared = as_declared(tensor);
    const Layout rows = row_major(declared.shape);
    const Layout columns = column_major(declared.shape);
    if (rows == columns || (declared.layout != rows && declared.layout != columns)) continue;
    (declared.layout == rows ? to_columns : to_rows).push_back(tensor.name);
    declared.layout = declared.layout == rows ? columns : rows;
    tensor.layout = as_real(declared).layout;
    changed.push_back(tensor.name);
  }
  if (changed.empty() || tried_.size() == most_layout_trials || !tried_.insert(changed).second) return "";

  // A schedule by hand may be slow for other reasons than the layout.
  if (!cycles_) cycles_ = searched_cycles(*schedule_.graph);
  const double gain = 1 - (searched_cycles(std::move(graph)) / *cycles_);
  if (!(gain >= least_advised_gain)) return "";
  const auto declare = [](const std::vector<std::string>& names, std::string_view layout) {
    return names.empty() ? "" : fmt::format("{} {}", list_quoted(names), layout);
  };
  const bool is_far_from_best =
      *cycles_ < (1 - least_advised_gain) * static_cast<double>(summarize(schedule_).cost);
  return fmt::format("Declare {}{}{}, for {:.0f}% fewer cycles{}", declare(to_columns, "col_major"),
                     to_columns.empty() || to_rows.empty() ? "" : ", and ", declare(to_rows, "row_major"),
                     100 * gain, is_far_from_best ? " in a searched schedule" : "");
}

double LayoutAdviser::searched_cycles(Graph graph) const {
  const Schedule start = unscheduled(std::move(graph), *schedule_.target, schedule_.root->spec.threads);
  return static_cast<double>(summarize(search(start)).cost);
}

}  // namespace kirsch::core

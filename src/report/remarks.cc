#include "report/remarks.h"

#include "report/layout_advice.h"
#include "report/remark_rules.h"
#include "report/wrap.h"

namespace kirsch::core {
namespace {

constexpr double least_remarked_share = 0.05;
// Less than this is lost in the cost of a call.
constexpr double least_remarked_cycles = 500;
constexpr std::size_t most_remarks = 8;

}  // namespace

TensorsByName tensors_by_name(const Graph& graph) {
  TensorsByName tensors;
  for (const TensorInfo& tensor : graph.tensors) tensors[tensor.name].info = &tensor;
  for (const Stage& stage : graph.stages) {
    for (const Use& use : stage.outputs) tensors[graph.tensors[use.tensor].name].stage = &stage;
  }
  return tensors;
}

std::vector<Remark> remarks_on(const Schedule& schedule, const Effort& effort) {
  std::vector<Remark> remarks;
  if (!schedule.target->abilities().counts_cycles) return remarks;
  for (const auto rule : {remark_on_vectors, remark_on_recomputation, remark_on_fusion})
    rule(schedule, effort, remarks);
  std::erase_if(remarks, [&](const Remark& remark) {
    return remark.cycles < std::max(least_remarked_share * effort.cycles, least_remarked_cycles);
  });
  std::ranges::stable_sort(remarks, std::greater<>(), &Remark::cycles);
  remarks.resize(std::min(remarks.size(), most_remarks));
  LayoutAdviser adviser(schedule);
  for (Remark& remark : remarks) {
    remark.share = std::min(remark.cycles / effort.cycles, 1.0);
    if (remark.advice.empty()) remark.advice = adviser.advice_for(remark.misplaced);
  }
  std::erase_if(remarks, [](const Remark& remark) { return remark.needs_advice && remark.advice.empty(); });
  return remarks;
}

std::string print_remarks(const std::vector<Remark>& remarks, const StatementLines& lines,
                          std::size_t columns) {
  if (remarks.empty()) return "";
  std::string text =
      join_lines(wrap("Remarks, with the share of the cycles that each concerns:", columns, 0));
  for (const Remark& remark : remarks) {
    const auto line = lines.find(remark.statement);
    text += join_lines(wrap(
        fmt::format("{}{:.0f}%: {}.{}", line == lines.end() ? "" : line->second.label + ": ",
                    100 * remark.share, remark.text, remark.advice.empty() ? "" : " " + remark.advice + "."),
        columns, 2));
  }
  return text;
}

}  // namespace kirsch::core

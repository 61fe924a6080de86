#include "front/source_text.h"
#include "report/html.h"
#include "report/remarks.h"
#include "report/sections.h"
#include "report/units.h"

namespace kirsch::core {
namespace {

// Its line of the source, or just its name.
std::string statement_html(const Subject& subject, const std::string& name) {
  constexpr std::size_t most_shown_bytes = 160;
  const auto line = subject.statements.find(name);
  if (line == subject.statements.end()) return fmt::format("<div>{}</div>", escape_html(name));
  const std::string_view text = line->second.text;
  return fmt::format(
      R"(<div><span class="dim">{}</span> {}{}</div>)", escape_html(printable(line->second.label)),
      escape_html(printable(text.substr(0, most_shown_bytes))), text.size() > most_shown_bytes ? "…" : "");
}

std::string share_cells(double fraction) {
  return fmt::format(R"(<td class="right">{}<td class="gauge">{})", print_percent(fraction),
                     html_bar(fraction));
}

}  // namespace

std::string statements_section(const Subject& subject) {
  constexpr std::size_t most_groups = 20;
  constexpr std::size_t most_in_group = 6;
  const Effort& effort = subject.effort;
  if (effort.stages.empty() || !(effort.cycles > 0)) return "<p>No statement has a cost.</p>";
  struct Group {
    std::vector<std::string> statements;
    double cycles = 0;
  };
  std::map<std::string_view, Group> by_first;
  for (const StageEffort& stage : effort.stages) {
    Group& group = by_first[stage.statements[0]];
    if (stage.statements.size() > group.statements.size()) group.statements = stage.statements;
    group.cycles += stage.cycles;
  }
  std::vector<Group> groups;
  for (auto& [name, group] : by_first) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, std::greater<>(), &Group::cycles);

  std::string html = fmt::format(
      R"(<p>The cost model's estimate for each statement. Those that are computed as one formula share a row.</p>)"
      R"(<div class="card"><table><tr><th>Statement<th class="right">{}<th class="right">Share<th></tr>)",
      subject.schedule.target->abilities().counts_cycles ? "Cycles" : "Cost");
  const auto add_row = [&](const std::string& cell, double cycles) {
    html += fmt::format(R"(<tr><td class="code">{}<td class="right">{}{}</tr>)", cell, print_count(cycles),
                        share_cells(cycles / effort.cycles));
  };
  for (const Group& group : std::span(groups).first(std::min(groups.size(), most_groups))) {
    const std::size_t shown = std::min(group.statements.size(), most_in_group);
    std::string cell;
    for (const std::string& name : std::span(group.statements).first(shown))
      cell += statement_html(subject, name);
    if (shown < group.statements.size()) cell += fmt::format("and {} more", group.statements.size() - shown);
    add_row(cell, group.cycles);
  }
  if (groups.size() > most_groups) {
    double rest = 0;
    for (const Group& group : std::span(groups).subspan(most_groups)) rest += group.cycles;
    add_row(print_plural(std::ssize(groups) - i64{most_groups}, "other row"), rest);
  }
  return html + "</table></div>";
}

std::string remarks_section(const Subject& subject) {
  const std::vector<Remark> remarks = remarks_on(subject.schedule, subject.effort);
  if (remarks.empty()) return "<p>None.</p>";
  std::string html =
      R"(<p>What slows a statement down, with the share of the cycles that this concerns.</p><div class="card"><table>)";
  for (const Remark& remark : remarks) {
    html += fmt::format(R"(<tr><td class="prose"><div class="code">{}</div>{}.{}{}</tr>)",
                        statement_html(subject, remark.statement), escape_html(remark.text),
                        remark.advice.empty() ? "" : fmt::format(" <b>{}.</b>", escape_html(remark.advice)),
                        share_cells(remark.share));
  }
  return html + "</table></div>";
}

}  // namespace kirsch::core

#include "report/html_table.h"

#include "report/html.h"
#include "schedule/table.h"

namespace kirsch::core {
namespace {

// Notebooks drop style sheets, and align every cell to the right.
std::string table_cell(std::string_view tag, std::string_view text, std::string_view alignment,
                       int indent = 0) {
  return fmt::format(R"(<{0} style="text-align:{1};white-space:nowrap;padding:1px 1ch 1px {2}ch">{3}</{0}>)",
                     tag, alignment, 1 + (2 * indent), escape_html(text));
}

}  // namespace

std::string html_table(const Schedule& schedule) {
  const Target& target = *schedule.target;
  std::string html = R"(<table style="font-family:monospace;border-collapse:collapse"><thead><tr>)";
  html +=
      table_cell("th", "impl", "left") + table_cell("th", "spec", "left") + table_cell("th", "cost", "right");
  for (const Level& level : target.levels) html += table_cell("th", level.name, "right");
  html += "</tr></thead><tbody>\n";
  for (const Row& row : rows_of(schedule)) {
    const Line& line = row.line;
    html += "<tr>" + table_cell("td", line.text, "left", line.indent);
    html += table_cell("td", line.impl ? describe(line.impl->spec, target) : "", "left");
    html += table_cell("td", row.breakdown, "right");
    for (std::size_t level = 0; level < target.levels.size(); ++level) {
      html += table_cell("td", row.summary ? std::to_string(row.summary->peak[level]) : "", "right");
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table>";
}

}  // namespace kirsch::core

#include "report/compact_table.h"

#include "report/compact_lines.h"
#include "report/units.h"
#include "report/wrap.h"

namespace kirsch::core {
namespace {

// A figure is dropped where it would leave the text fewer columns than this.
constexpr std::size_t least_text_columns = 28;
constexpr std::size_t runs_columns = 8;
constexpr std::size_t share_columns = 7;
constexpr std::size_t wrapped_indent = 4;

// For each row, its own cycles and those of the rows that are indented under it.
std::vector<double> block_cycles(const std::vector<Row>& rows) {
  std::vector<double> cycles(rows.size());
  std::vector<std::size_t> open;
  for (std::size_t number = 0; number < rows.size(); ++number) {
    while (!open.empty() && rows[open.back()].line.indent >= rows[number].line.indent) open.pop_back();
    open.push_back(number);
    for (const std::size_t outer : open) cycles[outer] += rows[number].share;
  }
  return cycles;
}

struct TableColumns {
  std::size_t number = 0;
  std::size_t text = 0;
  std::size_t runs = 0;
  std::size_t share = 0;
  std::size_t indent_step = 2;
};

TableColumns divide_columns(const std::vector<Row>& rows, const std::vector<CompactLine>& lines,
                            std::size_t columns) {
  TableColumns table{.text = columns};
  const auto take = [&](std::size_t wanted, std::size_t least_left) {
    if (table.text < wanted + least_left) return std::size_t{0};
    table.text -= wanted;
    return wanted;
  };
  if (std::ranges::any_of(rows, [](const Row& row) { return row.line.same_as >= 0; }))
    table.number = take(std::to_string(rows.size()).size() + 1, least_text_columns / 2);
  if (rows[0].summary) table.share = take(share_columns, least_text_columns);
  table.runs = take(runs_columns, 2 * least_text_columns);
  std::size_t deepest = 0;
  for (const Row& row : rows) deepest = std::max<std::size_t>(deepest, row.line.indent);
  if (table.indent_step * deepest > table.text / 2) table.indent_step = 1;
  // On a wide terminal, the figures stay near their lines.
  std::size_t widest = 0;
  for (std::size_t number = 0; number < rows.size(); ++number)
    widest =
        std::max(widest, (table.indent_step * rows[number].line.indent) + columns_of(lines[number].text));
  table.text = std::min(table.text, std::max({widest, 2 * table.indent_step * deepest, least_text_columns}));
  return table;
}

std::string right_aligned(const std::string& cell, std::size_t columns) {
  return columns == 0 ? "" : fmt::format("{:>{}}", cell.size() < columns ? cell : "many", columns);
}

}  // namespace

std::string print_compact_table(const Schedule& schedule, std::size_t columns) {
  const std::vector<Row> rows = rows_of(schedule);
  const std::vector<CompactLine> lines = compact_lines(rows, *schedule.graph, *schedule.target);
  const std::vector<double> cycles = block_cycles(rows);
  const TableColumns table = divide_columns(rows, lines, columns);
  double total = 0;
  for (const Row& row : rows) total += row.share;

  std::vector<std::string> printed;
  const auto add_line = [&](const std::string& number, const std::string& text, const std::string& runs,
                            const std::string& share) {
    std::string line = table.number == 0 ? "" : fmt::format("{:>{}} ", number, table.number - 1);
    line += text + std::string(table.text - std::min(table.text, columns_of(text)), ' ');
    line += right_aligned(runs, table.runs) + right_aligned(share, table.share);
    line.erase(line.find_last_not_of(' ') + 1);
    if (!line.empty()) printed.push_back(std::move(line));
  };
  add_line("", "", "runs", "share");
  for (std::size_t number = 0; number < rows.size(); ++number) {
    const Line& line = rows[number].line;
    const std::string margin(std::min(table.indent_step * line.indent, table.text / 2), ' ');
    std::string marked = margin;
    if (lines[number].is_one_of_several && margin.size() >= table.indent_step)
      marked[margin.size() - table.indent_step] = '-';
    const std::vector<std::string> parts =
        wrap(lines[number].text, table.text - margin.size(), wrapped_indent);
    const double percent = total > 0 ? 100 * cycles[number] / total : 0;
    add_line(std::to_string(number + 1), marked + parts[0], line.impl ? print_count(line.executions) : "",
             percent >= 0.05 ? fmt::format("{:.1f}%", percent) : "");
    for (const std::string& part : std::span(parts).subspan(1)) add_line("", margin + part, "", "");
  }
  return join_lines(printed);
}

}  // namespace kirsch::core

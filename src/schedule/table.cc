#include "schedule/table.h"

#include <fmt/ranges.h>

#include <cmath>

#include "cost/pricer.h"
#include "graph/complex_tensor.h"
#include "impl/build.h"
#include "impl/describe.h"
#include "schedule/machine.h"
#include "spec/footprint.h"

namespace kirsch::core {
namespace {

// A node's cost less its children's. In a register tile they overlap, so it may be a little below zero.
double own_cost(const Pricer::Priced& priced) {
  double own = priced.cost.value;
  for (int child = 0; child < std::ssize(priced.counts); ++child) own -= priced.charged(child);
  return own;
}

std::string breakdown_of(const Impl& impl, const Pricer::Priced& priced, const Target& target) {
  const bool counts_cycles = target.abilities().counts_cycles;
  const auto shown = [&](double value) {
    return !counts_cycles || value >= 100 ? std::to_string(rounded_cost(value))
                                          : fmt::format("{:.3g}", value);
  };
  std::string total = shown(priced.cost.value);
  if (impl->children.empty()) return total;
  const bool is_loop = std::holds_alternative<Loop>(impl->node);
  const double own = own_cost(priced);
  std::vector<std::string> parts;
  if (own >= 0.05 || (!counts_cycles && std::holds_alternative<Move>(impl->node)))
    parts.push_back(shown(own));
  for (const double count : priced.counts) {
    if (count != 0) parts.push_back(is_loop || count != 1 ? fmt::format("{:.15g} * _", count) : "_");
  }
  constexpr std::size_t most_parts = 5;
  if (parts.size() > most_parts) {
    parts.resize(most_parts - 1);
    parts.emplace_back("...");
  }
  return fmt::format("{} {} {}", total, own <= -0.05 ? "<" : "=", fmt::join(parts, " + "));
}

// Gives each line its part of the whole cost. A line that stands for an earlier one has all of that one's.
void assign_shares(std::vector<Row>& rows, const std::vector<const Pricer::Priced*>& prices) {
  std::vector<double> below(rows.size());
  std::vector<double> weights(rows.size(), 1);
  for (std::size_t number = 0; number < rows.size(); ++number) {
    const Line& line = rows[number].line;
    if (!line.impl) continue;
    if (line.parent >= 0) {
      const Line& parent = rows[line.parent].line;
      const auto* loop = std::get_if<Loop>(&parent.impl->node);
      const bool is_shared =
          loop != nullptr && !(loop->partial_result_bytes != 0 && line.impl == parent.impl->children.back());
      weights[number] = weights[line.parent] / (is_shared ? loop->threads : 1);
    }
    const double total = weights[number] * line.executions * prices[number]->cost.value;
    rows[number].share = total;
    if (line.parent >= 0) below[line.parent] += total;
  }
  // Where a register tile's parts overlap, they are scaled down to what they take together.
  std::vector<double> scales(rows.size(), 1);
  for (std::size_t number = 0; number < rows.size(); ++number) {
    const int parent = rows[number].line.parent;
    const double total = rows[number].share;
    const double scale = parent >= 0 ? scales[parent] : 1;
    scales[number] = below[number] > total ? scale * total / below[number] : scale;
    rows[number].share = scale * std::max(0.0, total - below[number]);
  }
}

std::size_t display_width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (static_cast<unsigned char>(c) & 0xc0) != 0x80; });
}

std::string tensor_list(const Graph& graph, std::initializer_list<Role> roles) {
  std::vector<std::string> tensors;
  for (const TensorInfo& held : graph.tensors) {
    if (std::ranges::count(roles, held.role) == 0) continue;
    const TensorInfo tensor = as_declared(held);
    const std::string type = tensor.type == DType::F32 ? "" : fmt::format(", {}", name_of(tensor.type));
    const bool is_column_major =
        tensor.layout != row_major(tensor.shape) && tensor.layout == column_major(tensor.shape);
    tensors.push_back(fmt::format("{}: Tensor({}{}{}{})", tensor.name, describe_shape(tensor.shape), type,
                                  is_column_major ? ", col_major" : "",
                                  tensor.role == Role::Constant ? ", const" : ""));
  }
  return list_briefly(tensors);
}

using Cells = std::vector<std::string>;

// The first three columns are text, and the others numbers.
std::string align_columns(std::vector<Cells> table) {
  std::vector<std::size_t> widths(table[0].size());
  for (const Cells& cells : table) {
    for (std::size_t column = 0; column < cells.size(); ++column)
      widths[column] = std::max(widths[column], display_width(cells[column]));
  }
  Cells rule;
  for (const std::size_t width : widths) rule.emplace_back(width, '-');
  table.insert(table.begin() + 1, rule);
  std::string text;
  for (const Cells& cells : table) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      const std::string padding(widths[column] - display_width(cells[column]), ' ');
      text += (column < 3 ? cells[column] + padding : padding + cells[column]) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace

std::vector<Row> rows_of(const Schedule& schedule) {
  const Target& target = *schedule.target;
  const auto model = make_cost_model(target);
  Pricer pricer(*model);
  std::vector<Row> rows;
  std::vector<const Pricer::Priced*> prices;
  for (Line& line : lines_of(schedule)) {
    Row& row = rows.emplace_back(Row{std::move(line)});
    const Impl& impl = row.line.impl;
    const Pricer::Priced* priced = row.line.parent < 0
                                       ? &pricer.price(impl, model->first_residences(schedule))
                                       : prices[row.line.parent];
    for (const int child : row.line.path) priced = priced->children[child];
    prices.push_back(priced);
    if (!impl) continue;
    for (int number = 0; number < impl->spec.operand_count(); ++number) {
      const int line_bytes = target.line * target.unit_bytes(bytes_of(impl->spec.operand(number).type));
      row.footprint_bytes.push_back(footprint_of(impl->spec, number, line_bytes).lines * line_bytes);
    }
    if (impl->has_hole) continue;
    const Cost& cost = priced->cost;
    row.summary = {rounded_cost(cost.value),
                   {cost.peak.begin(), cost.peak.begin() + std::ssize(target.levels)}};
    row.breakdown = breakdown_of(impl, *priced, target);
  }
  if (!schedule.root->has_hole) assign_shares(rows, prices);
  return rows;
}

std::string print_table(const Schedule& schedule, LineNumbers numbers) {
  const Target& target = *schedule.target;
  const std::vector<Row> rows = rows_of(schedule);
  const bool is_numbered = numbers == LineNumbers::Always ||
                           std::ranges::any_of(rows, [](const Row& row) { return row.line.same_as >= 0; });
  std::vector<Cells> table = {{"", "spec", target.abilities().counts_cycles ? "cycles" : "cost"}};
  for (int level = 0; level <= target.last_level(); ++level)
    table[0].push_back(target.abilities().has_caches ? target.levels[level].name
                                                     : fmt::format("lvl{}", level));
  // Totals line up on their last digit.
  const auto total_width = [](const Row& row) {
    return std::min(row.breakdown.find(' '), row.breakdown.size());
  };
  std::size_t widest_total = 0;
  for (const Row& row : rows) widest_total = std::max(widest_total, total_width(row));
  for (const Row& row : rows) {
    const std::string number =
        is_numbered ? fmt::format("{:>{}} ", table.size(), std::to_string(rows.size()).size()) : "";
    Cells& cells = table.emplace_back(
        Cells{number + std::string(std::size_t{2} * row.line.indent, ' ') + row.line.text});
    if (row.line.impl) cells.push_back(describe(row.line.impl->spec, target));
    if (!row.summary) continue;
    cells.push_back(std::string(widest_total - total_width(row), ' ') + row.breakdown);
    for (const i64 amount : row.summary->peak) cells.push_back(std::to_string(amount));
  }
  return fmt::format("Schedule\nInputs: {}\nOutput: {}\n{}",
                     tensor_list(*schedule.graph, {Role::Input, Role::Constant}),
                     tensor_list(*schedule.graph, {Role::Output}), align_columns(std::move(table)));
}

}  // namespace kirsch::core

#include <numeric>

#include "report/html.h"
#include "report/sections.h"
#include "report/units.h"

namespace kirsch::core {
namespace {

double footprint_of(const Row& row) {
  return std::accumulate(row.footprint_bytes.begin(), row.footprint_bytes.end(), 0.0);
}

// Of the lines whose operands fit `capacity` while their parent's do not, the one with the most cost.
std::optional<std::size_t> resident_row(const Subject& subject, double capacity) {
  std::optional<std::size_t> best;
  for (std::size_t n = 0; n < subject.rows.size(); ++n) {
    const Row& row = subject.rows[n];
    if (!row.line.impl || footprint_of(row) > capacity) continue;
    if (row.line.parent >= 0 && footprint_of(subject.rows[row.line.parent]) <= capacity) continue;
    if (!best || subject.nested_fraction[n] > subject.nested_fraction[*best]) best = n;
  }
  return best;
}

std::string level_gauge(double amount, double capacity, const std::string& label, std::string_view kind) {
  const std::string bar = capacity > 0 ? html_bar(amount / capacity, amount > capacity ? "over" : kind) : "";
  return fmt::format(R"(<td class="gauge">{}</td><td>{}</td>)", bar, label);
}

}  // namespace

std::string cycles_section(const Subject& subject) {
  constexpr std::size_t max_listed = 10;
  std::vector<std::size_t> order(subject.rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t n) { return subject.own_fraction[n] <= 0; });
  if (order.empty()) return "<p>No line has a cost.</p>";
  std::ranges::stable_sort(order, std::greater<>(), [&](std::size_t n) { return subject.own_fraction[n]; });

  std::string html = fmt::format(
      R"(<p>The cost model's estimate for each line alone, over all the times that it runs.{}</p>)"
      R"(<div class="card"><table><tr><th class="right">Line<th><th class="right">{}<th class="right">Share<th></tr>)",
      !subject.schedule.target->abilities().counts_cycles
          ? ""
          : " A loop's own cost is its overhead, and the cache lines that it brings in again.",
      !subject.schedule.target->abilities().counts_cycles ? "Cost" : "Cycles");
  const auto add_row = [&](const std::string& link, const std::string& text, double cost, double fraction) {
    html +=
        fmt::format(R"(<tr><td class="right">{}<td class="code">{}<td class="right">{}<td class="right">{})"
                    R"(<td class="gauge">{}</tr>)",
                    link, escape_html(text), print_count(cost), print_percent(fraction), html_bar(fraction));
  };
  double other_cost = 0;
  double other_fraction = 0;
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    const std::size_t n = order[rank];
    if (rank < max_listed) {
      add_row(line_link(n), subject.rows[n].line.text, subject.rows[n].share, subject.own_fraction[n]);
    } else {
      other_cost += subject.rows[n].share;
      other_fraction += subject.own_fraction[n];
    }
  }
  if (order.size() > max_listed) {
    add_row("", print_plural(std::ssize(order) - i64{max_listed}, "other line"), other_cost, other_fraction);
  }
  return html + "</table></div>";
}

std::string levels_section(const Subject& subject) {
  const Target& target = *subject.schedule.target;
  const std::optional<Summary>& summary = subject.rows.front().summary;
  const auto print_amount = [&](double amount) {
    return !target.abilities().counts_bytes ? print_plural(static_cast<i64>(amount), "element")
                                            : print_bytes(amount);
  };
  std::string html = fmt::format(
      R"(<p>Buffers are what moves and pipelines hold in a level at their peak.{}</p>)"
      R"(<div class="card"><table><tr><th>Level<th class="right">Capacity<th colspan="2">Buffers{}</tr>)",
      !target.abilities().has_caches
          ? ""
          : " The working set is all that the outermost tile which fits a cache touches, "
            "whether or not it was moved there.",
      !target.abilities().has_caches ? "" : R"(<th colspan="2">Working set)");
  for (int number = 0; number <= target.last_level(); ++number) {
    const Level& level = target.levels[number];
    const auto capacity = static_cast<double>(level.capacity);
    html += fmt::format(R"(<tr><td class="code">{}<td class="right">{})", escape_html(level.name),
                        capacity > 0 ? print_amount(capacity) : "unbounded");
    const double peak = summary ? static_cast<double>(summary->peak[number]) : 0;
    html += level_gauge(peak, capacity, !summary ? "unknown" : peak > 0 ? print_amount(peak) : "none", "");
    if (target.abilities().has_caches && number != register_level) {
      if (const auto row = capacity > 0 ? resident_row(subject, capacity) : std::size_t{0}) {
        const double bytes = footprint_of(subject.rows[*row]);
        html += level_gauge(bytes, capacity, print_bytes(bytes) + ", line " + line_link(*row), "second");
      }
    }
    html += "</tr>";
  }
  return html + "</table></div>";
}

}  // namespace kirsch::core

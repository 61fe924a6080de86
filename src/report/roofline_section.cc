#include <cmath>

#include "report/demand.h"
#include "report/html.h"
#include "report/sections.h"
#include "report/units.h"

namespace kirsch::core {
namespace {

// A logarithmic axis between two powers of two.
struct LogAxis {
  int low = 0;
  int high = 1;
  double first_pixel = 0;
  double last_pixel = 0;

  [[nodiscard]] double at(double value) const {
    return first_pixel + ((std::log2(value) - low) / (high - low) * (last_pixel - first_pixel));
  }
};

LogAxis axis_around(double least, double greatest, double first_pixel, double last_pixel) {
  return {static_cast<int>(std::floor(std::log2(least))) - 1,
          static_cast<int>(std::ceil(std::log2(greatest))) + 1, first_pixel, last_pixel};
}

std::string svg_line(std::string_view kind, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", kind, x1, y1, x2, y2);
}

std::string svg_text(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     escape_html(text));
}

std::string roofline_frame(const LogAxis& x, const LogAxis& y) {
  std::string svg;
  const auto ticks = [](const LogAxis& axis, const auto& draw) {
    for (int power = axis.low; power <= axis.high; power += 1 + ((axis.high - axis.low) / 12)) {
      draw(axis.at(std::exp2(power)),
           power >= 0 ? print_number(std::exp2(power)) : "1/" + print_number(std::exp2(-power)));
    }
  };
  ticks(x, [&](double at, const std::string& label) {
    svg += svg_line("grid", at, y.first_pixel, at, y.last_pixel) +
           svg_text(at, y.first_pixel + 18, "middle", label);
  });
  ticks(y, [&](double at, const std::string& label) {
    svg += svg_line("grid", x.first_pixel, at, x.last_pixel, at) +
           svg_text(x.first_pixel - 8, at + 4, "end", label);
  });
  return svg +
         svg_text((x.first_pixel + x.last_pixel) / 2, y.first_pixel + 40, "middle", "operations a byte") +
         svg_text(x.first_pixel, y.last_pixel - 10, "start", "operations a cycle");
}

}  // namespace

std::string roofline_section(const Subject& subject) {
  const Target& target = *subject.schedule.target;
  const std::optional<Summary>& summary = subject.rows.front().summary;
  const Demand demand = demand_of(*subject.schedule.graph, *subject.schedule.target);
  if (!target.abilities().counts_cycles)
    return "<p>Arithmetic is free on a toy target, so it has no roofline.</p>";
  if (!summary || summary->cost <= 0) return "<p>The schedule has no cost to place on a roofline.</p>";
  if (demand.lane_slots <= 0 || demand.bytes() <= 0) return "<p>The program does no arithmetic.</p>";

  const double threads = subject.schedule.root->spec.threads;
  const double peak = threads * target.core.arithmetic_per_cycle * vector_bytes_of(target.isa) / 4 *
                      demand.operations / demand.lane_slots;
  const auto bytes_per_cycle = [&](int level) {
    const double shared_cycles = level == memory_level ? target.core.shared_line_cycles : 0;
    return target.line / std::max({target.levels[level].line_cost / threads, shared_cycles, 0.5 / threads});
  };
  const double intensity = demand.operations / demand.bytes();
  const double rate = demand.operations / static_cast<double>(summary->cost);
  const LogAxis x = axis_around(std::min(intensity, peak / bytes_per_cycle(l2_level) / 4),
                                std::max(intensity, 2 * peak / bytes_per_cycle(memory_level)), 56, 860);
  const LogAxis y = axis_around(std::min(rate, peak / 16), std::max(rate, peak), 310, 26);

  std::string svg = roofline_frame(x, y);
  double first_ridge = std::exp2(x.high);
  for (int level = l2_level; level <= memory_level; ++level) {
    const double bandwidth = bytes_per_cycle(level);
    const double start = std::max(std::exp2(x.low), std::exp2(y.low) / bandwidth);
    const double ridge = peak / bandwidth;
    first_ridge = std::min(first_ridge, ridge);
    const std::string kind = fmt::format("roof level{}", level);
    svg += svg_line(kind, x.at(start), y.at(start * bandwidth), x.at(ridge), y.at(peak));
    // Two levels' lines may lie too close together for labels, so there is a key under the chart.
    const double key_x = x.first_pixel + (270 * (level - l2_level));
    svg += svg_line(kind, key_x, 372, key_x + 36, 372) +
           svg_text(key_x + 44, 376, "start",
                    fmt::format("{}: {} bytes a cycle", target.levels[level].name, print_number(bandwidth)));
  }
  svg += svg_line("roof", x.at(first_ridge), y.at(peak), x.last_pixel, y.at(peak));
  svg += svg_text(x.last_pixel - 4, y.at(peak) - 8, "end", "peak: " + print_number(peak));
  svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="6"/>)", x.at(intensity), y.at(rate));
  return fmt::format(
      R"(<p>The program does {} operations on {} of inputs and outputs: {} a byte. The dot is this schedule, )"
      R"(which the model puts at {} operations a cycle, {} of the peak for its mix of operations. A math function )"
      R"(counts as one. <code>kirsch bench</code> measures the real figure.</p>)"
      R"(<div class="card"><svg class="roofline" viewBox="0 0 880 386" role="img" aria-label="Roofline">{}</svg></div>)",
      print_count(demand.operations), print_bytes(demand.bytes()), print_number(intensity),
      print_number(rate), print_percent(rate / peak), svg);
}

}  // namespace kirsch::core

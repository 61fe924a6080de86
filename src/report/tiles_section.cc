#include <array>
#include <cmath>

#include "graph/shape_text.h"
#include "report/html.h"
#include "report/sections.h"
#include "report/units.h"

namespace kirsch::core {
namespace {

constexpr std::size_t max_nests = 4;
constexpr int max_drawn_operands = 6;

// A loop, and the one of its bodies that does the most work.
struct Zoom {
  std::size_t row = 0;
  const Spec* outer = nullptr;
  const Spec* inner = nullptr;
};

// The loops, one inside another, that cut the same operands. A pipeline has new operands, and ends it.
struct Nest {
  std::size_t row = 0;
  std::vector<Zoom> zooms;
};

// A row's first children are its bodies; a move's copy and a split's combining come apart from them.
Nest nest_from(const Subject& subject, const std::vector<std::vector<std::size_t>>& children,
               std::size_t first) {
  Nest nest{first};
  for (std::size_t row = first;;) {
    const ImplData& impl = *subject.rows[row].line.impl;
    const auto work = [&](std::size_t child) {
      const Line& line = subject.rows[child].line;
      const bool is_body = line.impl && line.impl->spec.operand_count() == impl.spec.operand_count() &&
                           line.impl->spec.index_count() == impl.spec.index_count();
      return is_body ? line.executions * volume_of(line.impl->spec) : -1;
    };
    const auto body = std::ranges::max_element(children[row], {}, work);
    if (std::holds_alternative<Pipeline>(impl.node) || body == children[row].end() || work(*body) < 0)
      return nest;
    if (std::holds_alternative<Loop>(impl.node)) {
      nest.zooms.push_back({row, &impl.spec, &subject.rows[*body].line.impl->spec});
    }
    row = *body;
  }
}

std::vector<Nest> costliest_nests(const Subject& subject) {
  const std::vector<Row>& rows = subject.rows;
  std::vector<std::vector<std::size_t>> children(rows.size());
  for (std::size_t n = 0; n < rows.size(); ++n) {
    if (rows[n].line.parent >= 0) children[rows[n].line.parent].push_back(n);
  }
  std::vector<Nest> nests;
  for (std::size_t n = 0; n < rows.size(); ++n) {
    const Line& line = rows[n].line;
    const Impl parent = line.parent < 0 ? nullptr : rows[line.parent].line.impl;
    if (!line.impl || (parent && !std::holds_alternative<Pipeline>(parent->node))) continue;
    if (Nest nest = nest_from(subject, children, n); !nest.zooms.empty()) nests.push_back(std::move(nest));
  }
  std::ranges::stable_sort(nests, std::greater<>(),
                           [&](const Nest& nest) { return subject.nested_fraction[nest.row]; });
  nests.resize(std::min(nests.size(), max_nests));
  std::ranges::sort(nests, {}, &Nest::row);
  return nests;
}

std::string print_extents(const Sizes& shape) {
  return shape.empty() ? "a scalar" : join_numbers(shape, "×");
}

// One side of a picture.
struct Side {
  double pixels = 14;
  double tile = 1;  // This and the step between tiles are fractions of the side.
  double step = 1;
};

// The two dimensions that are cut the most, or else the longest, in the operand's order.
std::array<Side, 2> sides_of(const Zoom& zoom, int operand) {
  constexpr double longest_pixels = 120;
  const Sizes outer = shape_of(*zoom.outer, operand);
  const Sizes inner = shape_of(*zoom.inner, operand);
  const auto ratio = [](i64 a, i64 b) {
    return static_cast<double>(a) / static_cast<double>(std::max<i64>(b, 1));
  };
  std::vector<std::size_t> dimensions;
  for (std::size_t d = 0; d < outer.size(); ++d) dimensions.push_back(d);
  std::ranges::stable_sort(dimensions, {},
                           [&](std::size_t d) { return std::pair(ratio(inner[d], outer[d]), -outer[d]); });
  dimensions.resize(std::min<std::size_t>(dimensions.size(), 2));
  std::ranges::sort(dimensions);

  std::array<Side, 2> sides;
  const i64 longest = std::max(outer[dimensions.front()], outer[dimensions.back()]);
  for (std::size_t n = 0; n < dimensions.size(); ++n) {
    const std::size_t d = dimensions[n];
    // A convolution's tiles are closer together than they are wide.
    i64 step = inner[d];
    for (const Term& term : zoom.outer->operand(operand).accesses[d].terms) {
      const i64 size = zoom.inner->sizes[term.index];
      if (size != zoom.outer->sizes[term.index]) step = std::abs(term.coefficient) * size;
    }
    // The square root keeps a thin operand visible.
    sides[2 - dimensions.size() + n] = {std::max(14.0, longest_pixels * std::sqrt(ratio(outer[d], longest))),
                                        ratio(inner[d], outer[d]), ratio(step, outer[d])};
  }
  return sides;
}

std::string zoom_picture(const Zoom& zoom, int operand) {
  const auto [down, across] = sides_of(zoom, operand);
  // Lines closer than a few pixels would merge, so only some of them are drawn.
  const auto grid = [](const Side& side, const auto& draw) {
    const double step = side.step * side.pixels;
    const double gap = step * std::ceil(3 / step);
    std::string path;
    for (int n = 1; side.tile < 1 && n * gap < side.pixels - 0.01; ++n) path += draw(n * gap);
    return path;
  };
  const std::string path =
      grid(down, [width = across.pixels](double y) { return fmt::format("M0 {:.1f}h{:.1f}", y, width); }) +
      grid(across, [height = down.pixels](double x) { return fmt::format("M{:.1f} 0v{:.1f}", x, height); });
  return fmt::format(
      R"(<figure><svg width="{0:.0f}" height="{1:.0f}" role="img"><rect class="whole" width="{0:.1f}" height="{1:.1f}"/>)"
      R"(<path d="{2}"/><rect class="tile" width="{3:.1f}" height="{4:.1f}"/></svg>)"
      R"(<figcaption>{5} of {6}<br>line {7}</figcaption></figure>)",
      across.pixels, down.pixels, path, std::max(2.0, across.tile * across.pixels),
      std::max(2.0, down.tile * down.pixels), print_extents(shape_of(*zoom.inner, operand)),
      print_extents(shape_of(*zoom.outer, operand)), line_link(zoom.row));
}

std::string nest_html(const Subject& subject, const Nest& nest) {
  const Line& line = subject.rows[nest.row].line;
  const Spec& spec = line.impl->spec;
  std::string html = fmt::format(R"(<div class="card tiles"><h3>From line {}: <code>{}</code></h3>)",
                                 line_link(nest.row), escape_html(describe(spec, *subject.schedule.target)));
  int drawn = 0;
  for (int operand = 0; operand < spec.operand_count(); ++operand) {
    if (spec.operand(operand).role == Role::Counter || spec.operand(operand).is_twin) continue;
    std::string pictures;
    for (const Zoom& zoom : nest.zooms) {
      if (shape_of(*zoom.outer, operand) != shape_of(*zoom.inner, operand))
        pictures += zoom_picture(zoom, operand);
    }
    // The last operand is an output, and is never the one left out.
    if (++drawn >= max_drawn_operands && operand + 1 < spec.operand_count()) continue;
    html += fmt::format(
        R"(<div class="operand{}"><div><code>{}</code><small>{}</small></div><div>{}</div></div>)",
        spec.operand(operand).is_output() ? " second" : "", escape_html(line.names.operands[operand]),
        print_extents(shape_of(spec, operand)),
        pictures.empty() ? "<small>No loop cuts it.</small>" : pictures);
  }
  if (drawn > max_drawn_operands) {
    html += fmt::format("<small>Not drawn: {}.</small>", print_plural(drawn - max_drawn_operands, "operand"));
  }
  return html + "</div>";
}

}  // namespace

std::string tiles_section(const Subject& subject) {
  const std::vector<Nest> nests = costliest_nests(subject);
  if (nests.empty()) return "<p>The schedule has no loops.</p>";
  std::string html =
      "<p>Each picture is one loop over an operand, with its first tile filled in; the next zooms in on that "
      "tile. The costliest loop nests are shown, and of each operand the two dimensions that are cut the "
      "most.</p>";
  for (const Nest& nest : nests) html += nest_html(subject, nest);
  return html;
}

}  // namespace kirsch::core

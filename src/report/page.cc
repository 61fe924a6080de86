#include "report/page.h"

#include <array>

#include "report/demand.h"
#include "report/html.h"
#include "report/sections.h"
#include "report/units.h"
#include "steps/steps_of.h"

namespace kirsch::core {
namespace {

struct Section {
  std::string_view id;
  std::string_view heading;
  std::string (*html)(const Subject&);
};

constexpr auto page_sections = std::to_array<Section>({
    {"statements", "Where the cycles go", statements_section},
    {"remarks", "Remarks", remarks_section},
    {"schedule", "Schedule", tree_section},
    {"cycles", "The costliest lines", cycles_section},
    {"tiles", "Tiles", tiles_section},
    {"levels", "Memory levels", levels_section},
    {"roofline", "Roofline", roofline_section},
});

Subject subject_of(const Schedule& schedule, const StatementLines& statements) {
  Subject subject{schedule, statements, effort_of(schedule), rows_of(schedule)};
  double total = 0;
  for (const Row& row : subject.rows) total += std::max(row.share, 0.0);
  for (const Row& row : subject.rows) subject.own_fraction.push_back(row.share > 0 ? row.share / total : 0);
  subject.nested_fraction = subject.own_fraction;
  for (std::size_t n = subject.rows.size(); n-- > 0;) {
    const int parent = subject.rows[n].line.parent;
    if (parent >= 0) subject.nested_fraction[parent] += subject.nested_fraction[n];
  }
  return subject;
}

std::string facts_html(const Subject& subject) {
  const Target& target = *subject.schedule.target;
  const std::optional<Summary>& summary = subject.rows.front().summary;
  const Demand demand = demand_of(*subject.schedule.graph, *subject.schedule.target);
  std::string html = R"(<div class="facts">)";
  const auto add = [&](std::string_view label, const std::string& value) {
    html += fmt::format(R"(<div class="card"><small>{}</small><b>{}</b></div>)", label, escape_html(value));
  };
  add("Target", target.name);
  add("Threads", std::to_string(subject.schedule.root->spec.threads));
  add(target.abilities().counts_cycles ? "Estimated cycles" : "Cost",
      summary ? print_count(static_cast<double>(summary->cost)) : "none");
  add("Operations", print_count(demand.operations));
  add("Inputs and outputs", print_bytes(demand.bytes()));
  return html + "</div>";
}

}  // namespace

std::string explain_page(const Schedule& schedule, const PageText& text) {
  const Subject subject = subject_of(schedule, text.statements);
  std::string html = fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0} · Kirsch</title>
<style>{1}</style>
</head>
<body>
<small>Kirsch explains</small>
<h1>{0}</h1>
{2}
)",
                                 escape_html(text.title), page_style(), facts_html(subject));
  html += "<nav>";
  for (const Section& section : page_sections)
    html += fmt::format(R"(<a href="#{}">{}</a>)", section.id, section.heading);
  if (!text.source.empty()) html += R"(<a href="#program">Program</a>)";
  html += "<a href=\"#chain\">Chain</a></nav>\n";
  for (const Section& section : page_sections) {
    html += fmt::format("<section id=\"{}\"><h2>{}</h2>\n{}\n</section>\n", section.id, section.heading,
                        section.html(subject));
  }
  if (!text.source.empty()) {
    html += fmt::format(
        "<section id=\"program\"><h2>Program</h2>\n<div class=\"card\"><pre>{}</pre></div></section>\n",
        escape_html(text.source));
  }
  return html + fmt::format(R"(<section id="chain"><h2>Chain</h2>
<p>These operators give the same schedule with no search, through <code>--schedule</code>.</p>
<div class="card"><pre class="chain">{}</pre></div>
</section>
</body>
</html>
)",
                            escape_html(print_chain(steps_of(schedule))));
}

}  // namespace kirsch::core

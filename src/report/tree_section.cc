#include "emit/back_end.h"
#include "lower/lower.h"
#include "report/html.h"
#include "report/sections.h"
#include "report/units.h"

namespace kirsch::core {
namespace {

struct Assembly {
  std::string html;
  int lines = 0;
};

// For each row and, last, for the code that belongs to none. Empty where Kirsch has no assembler.
std::vector<Assembly> assembly_by_row(const Subject& subject) {
  const Target& target = *subject.schedule.target;
  const Isa isa = target.abilities().has_vectors ? target.isa : Isa::Avx2;
  if (subject.schedule.root->has_hole || !has_listing(isa)) return {};
  const Lowered lowered = lower(subject.schedule, Origins::Record);
  std::vector<Assembly> rows(subject.rows.size() + 1);
  for (const ir::Module* module : {&lowered.pack, &lowered.main}) {
    if (module->functions.empty()) continue;
    const Assembly* previous = nullptr;
    for (const ListingLine& line : list_for(*module, isa)) {
      Assembly& row =
          line.origin >= 0 && line.origin < std::ssize(subject.rows) ? rows[line.origin] : rows.back();
      if (&row != previous && row.lines > 0) row.html += "<span class=\"dim\">    ⋮</span>\n";
      row.html += escape_html(line.text) + "\n";
      ++row.lines;
      previous = &row;
    }
  }
  return rows;
}

std::string assembly_html(const Assembly& assembly, std::string_view label, int indent) {
  if (assembly.lines == 0) return "";
  return fmt::format(
      R"(<details class="asm" style="--indent:{}"><summary>{}, {}</summary><pre>{}</pre></details>)", indent,
      label, print_plural(assembly.lines, "line"), assembly.html);
}

std::string tree_cells(const Subject& subject, std::size_t number) {
  const Row& row = subject.rows[number];
  const Line& line = row.line;
  const std::string text = escape_html(line.text);
  const std::size_t keyword_end = std::min(text.find_first_of(" [(&"), text.size());
  std::string note;
  if (line.impl) note = escape_html(describe(line.impl->spec, *subject.schedule.target));
  if (line.impl && line.executions > 1) note += fmt::format(" · runs {} times", print_count(line.executions));
  if (line.same_as >= 0) note += " · as line " + line_link(line.same_as);
  std::string html = fmt::format(
      R"(<span class="number" id="line{0}">{0}</span><span class="what"><b>{1}</b>{2}<small>{3}</small></span>)",
      number + 1, text.substr(0, keyword_end), text.substr(keyword_end), note);
  if (!row.summary) return html;
  return html +
         fmt::format(R"(<span class="cost">{}</span><span class="bar" title="own {}, with what it holds {}">)"
                     R"(<i class="faint" style="width:{:.2f}%"></i><i style="width:{:.2f}%"></i></span>)",
                     escape_html(row.breakdown), print_percent(subject.own_fraction[number]),
                     print_percent(subject.nested_fraction[number]), 100 * subject.nested_fraction[number],
                     100 * subject.own_fraction[number]);
}

}  // namespace

std::string line_link(std::size_t row) { return fmt::format(R"(<a href="#line{0}">{0}</a>)", row + 1); }

std::string tree_section(const Subject& subject) {
  constexpr std::size_t max_unfolded_rows = 40;
  const std::vector<Row>& rows = subject.rows;
  const std::vector<Assembly> assembly = assembly_by_row(subject);
  std::string html = fmt::format(
      R"(<p>Each line is a loop, a move or a leaf, above the problem that it solves. Click a loop to fold it. )"
      R"(The solid bar is a line's own share of the cost, and the faint one includes what it holds. {}</p>)"
      R"(<div class="card tree">)",
      assembly.empty() ? "Assembly is shown only for complete schedules on x86 targets." : "");
  std::vector<int> open_indents;
  for (std::size_t n = 0; n < rows.size(); ++n) {
    const int indent = rows[n].line.indent;
    const int next_indent = n + 1 < rows.size() ? rows[n + 1].line.indent : 0;
    const std::string attributes = fmt::format(R"(class="row" style="--indent:{}")", indent);
    if (next_indent > indent) {
      const bool is_open =
          rows.size() <= max_unfolded_rows || indent == 0 || subject.nested_fraction[n] > 0.25;
      html += fmt::format(R"(<details class="fold"{}><summary {}>{}</summary>)", is_open ? " open" : "",
                          attributes, tree_cells(subject, n));
      open_indents.push_back(indent);
    } else {
      html += fmt::format("<div {}>{}</div>", attributes, tree_cells(subject, n));
    }
    if (!assembly.empty()) html += assembly_html(assembly[n], "assembly", indent);
    for (; !open_indents.empty() && open_indents.back() >= next_indent; open_indents.pop_back())
      html += "</details>";
    html += "\n";
  }
  if (!assembly.empty()) html += assembly_html(assembly.back(), "entry, exit and data", 0);
  return html + "</div>";
}

}  // namespace kirsch::core

#pragma once

#include "front/kir.h"
#include "report/effort.h"
#include "schedule/table.h"

// The parts of the explanation page, each as HTML without its heading.
namespace kirsch::core {

struct Subject {
  const Schedule& schedule;
  const StatementLines& statements;
  Effort effort;
  std::vector<Row> rows;
  // For each row, its part of the whole cost: its own, and with all that is nested in it.
  std::vector<double> own_fraction;
  std::vector<double> nested_fraction;
};

// A link to a row of the tree, showing its number.
std::string line_link(std::size_t row);

std::string statements_section(const Subject& subject);
std::string remarks_section(const Subject& subject);
std::string tree_section(const Subject& subject);
std::string cycles_section(const Subject& subject);
std::string tiles_section(const Subject& subject);
std::string levels_section(const Subject& subject);
std::string roofline_section(const Subject& subject);

std::string_view page_style();

}  // namespace kirsch::core

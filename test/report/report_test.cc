#include <gmock/gmock.h>

#include "front/builders.h"
#include "front/kir.h"
#include "report/demand.h"
#include "report/html_table.h"
#include "report/page.h"
#include "report/units.h"
#include "schedule/search.h"
#include "schedule/table.h"

namespace kirsch::core {
namespace {

using testing::HasSubstr;
using testing::Not;

int occurrences(const std::string& text, std::string_view part) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Schedule reported_matmul(const Target& target, MatmulSizes sizes) {
  return search(unscheduled(matmul_graph(sizes), target, 1));
}

TEST(Demand, CountsOperationsAndCompulsoryBytes) {
  const Graph bytes = matmul_graph(MatmulSizes{64, 64, 64}, DType::I8);
  EXPECT_LT(demand_of(bytes, typical_target(Isa::Avx2)).lane_slots, 0.3 * demand_of(bytes).lane_slots);
  const Demand matmul = demand_of(matmul_graph(MatmulSizes{3, 5, 7}, DType::F64));
  EXPECT_EQ(matmul.operations, 2 * 3 * 5 * 7);
  EXPECT_EQ(matmul.lane_slots, 2 * 3 * 5 * 7);
  EXPECT_EQ(matmul.read_bytes, 8 * (15 + 35));
  EXPECT_EQ(matmul.written_bytes, 8 * 21);

  const Demand sliced =
      demand_of(KirProgram("input x: f32[9, 100]\noutput y[i] = min[k < 10](x[i, k] + 1)").elaborate());
  EXPECT_EQ(sliced.operations, 180);
  EXPECT_EQ(sliced.lane_slots, 180);
  EXPECT_EQ(sliced.read_bytes, 360);
}

TEST(Units, KeepAboutThreeDigits) {
  EXPECT_EQ(print_seconds(0.01234), "12.3 ms");
  EXPECT_EQ(print_seconds(4000), "4000 s");
  EXPECT_EQ(print_bytes(1310720), "1.25 MiB");
  EXPECT_EQ(print_count(3200), "3200");
  EXPECT_EQ(print_count(2147483648), "2.15 G");
}

TEST(HtmlTable, HasTheRowsOfTheTextTable) {
  const std::string html = html_table(reported_matmul(toy_target(), {8, 4, 8}));
  EXPECT_EQ(occurrences(html, "<tr>"), 8);
  EXPECT_THAT(html, HasSubstr(">3200 = 800 + _<"));
  EXPECT_THAT(html, HasSubstr("leftR &#60;- left"));
}

TEST(Page, HasEveryPartAndLoadsNothing) {
  const Schedule schedule = reported_matmul(typical_target(Isa::Avx2), {200, 300, 400});
  const std::string page = explain_page(schedule, {"title"});
  EXPECT_EQ(occurrences(page, "id=\"line"), rows_of(schedule).size());
  EXPECT_EQ(occurrences(page, "<details"), occurrences(page, "</details>"));
  for (const char* part :
       {"class=\"fold\"", "vfmadd", "of 200×300", "32 KiB", "<circle", "Where the cycles go"}) {
    EXPECT_THAT(page, HasSubstr(part));
  }
  for (const char* part : {"http:", "https:", "src=", "url(", "<script", "nan", "\"inf"}) {
    EXPECT_THAT(page, Not(HasSubstr(part)));
  }
}

TEST(Page, ShowsUsersTextAsText) {
  Graph graph = matmul_graph(MatmulSizes{8, 4, 8});
  graph.tensors[0].name = "<script>\"&";
  const Schedule schedule = search(unscheduled(graph, typical_target(Isa::Avx512), 1));
  const std::string page = explain_page(schedule, {"</title><script>", "# </pre><script>"});
  EXPECT_THAT(page + html_table(schedule), Not(HasSubstr("<script")));
  EXPECT_THAT(page, HasSubstr("# &#60;/pre&#62;&#60;script&#62;"));
}

TEST(Page, LeadsWithTheStatementsAndTheRemarks) {
  const KirProgram program(
      "input x: f32[4096]\ninput at: i32[65536]\noutput cheap[i] = x[i] + 1\n"
      "output y[i] = x[at[i]]  # <script>\n",
      "<p>.kir");
  const Schedule schedule = search(unscheduled(program.elaborate(), typical_target(Isa::Avx2), 1));
  const std::string page = explain_page(schedule, {"title", program.source(), program.statement_lines()});
  std::size_t at = 0;
  for (const char* part :
       {"<h2>Where the cycles go", "&#60;p&#62;.kir:4</span> output y[i] = x[at[i]]  # &#60;script&#62;",
        ".kir:3</span> output cheap[i]", "<h2>Remarks", ".kir:4</span>", "gathers &#39;x&#39;",
        "<h2>Schedule"}) {
    at = page.find(part, at);
    ASSERT_NE(at, std::string::npos) << part;
  }
  EXPECT_EQ(page.find("<h2>"), page.find("<h2>Where the cycles go"));
  EXPECT_THAT(page, Not(HasSubstr("<script")));
}

TEST(Page, ExplainsEmptyUnfinishedAndForeignSchedules) {
  EXPECT_THAT(explain_page(reported_matmul(typical_target(Isa::Avx2), {0, 4, 8}), {}), Not(HasSubstr("nan")));
  EXPECT_THAT(explain_page(reported_matmul(toy_target(), {8, 4, 8}), {}), HasSubstr("128 elements"));
  EXPECT_THAT(explain_page(reported_matmul(typical_target(Isa::Neon), {8, 4, 8}), {}),
              HasSubstr("Assembly is shown only"));
  EXPECT_THAT(explain_page(unscheduled(convnet_graph(), typical_target(Isa::Avx2), 1), {}),
              HasSubstr("The schedule has no loops"));
}

}  // namespace
}  // namespace kirsch::core

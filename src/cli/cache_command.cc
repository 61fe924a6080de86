#include "cli/commands.h"
#include "cli/problem.h"
#include "front/source_text.h"
#include "report/units.h"
#include "schedule/table.h"

namespace kirsch::core {
namespace {

Outcome list_entries(const Call& call, const Store& store) {
  const std::vector<Entry> entries = all_entries(store);
  constexpr std::string_view row = "{:<10} {:>7} {:>14} {:>10}  {}\n";
  std::string text = fmt::format("{}: {}\n", store.path, print_plural(std::ssize(entries), "schedule"));
  if (!entries.empty()) text += "\n" + fmt::format(row, "target", "threads", "cost", "tuned", "program");
  std::vector<JsonText> items;
  for (const Entry& entry : entries) {
    const bool is_current = entry.is_tuned() || entry.model_version == model_version;
    text += fmt::format(row, printable(entry.target), entry.key.threads, entry.cost,
                        entry.is_tuned() ? print_seconds(entry.seconds) : "-",
                        printable(entry.description) + (is_current ? "" : " (for another cost model)"));
    if (call.is_verbose) text += fmt::format("    {}\n", printable(entry.chain));
    items.push_back(JsonText::object({{"program", entry.description},
                                      {"target", entry.target},
                                      {"threads", entry.key.threads},
                                      {"model_version", entry.model_version},
                                      {"schedule", entry.chain},
                                      {"cost", entry.cost},
                                      {"tuned", entry.is_tuned()},
                                      {"seconds", entry.is_tuned() ? JsonText(entry.seconds) : JsonText()}}));
  }
  return {text, JsonText::object({{"path", store.path}, {"entries", JsonText::list(items)}})};
}

}  // namespace

Outcome cache_command(const Call& call) {
  const std::string action = call.words.empty() ? "list" : call.words[0];
  if (action != "list" && action != "merge" && action != "clear") {
    misuse("`cache` takes list, merge or clear, not '{}'", action);
  }
  if (action == "merge" && call.words.size() < 2)
    misuse("`cache merge` needs the databases to take entries from");
  if (action != "merge" && call.words.size() > 1) {
    misuse("'{0}' follows `cache {1}`; to choose a database, use --cache {0}", call.words[1], action);
  }
  const std::optional<Store> store = store_of(call);
  if (!store) refuse("the schedule database is off; name one with --cache FILE");
  if (action == "list") return list_entries(call, *store);

  const bool is_merge = action == "merge";
  const i64 count =
      is_merge ? merge_entries(*store, {call.words.begin() + 1, call.words.end()}) : clear_entries(*store);
  const std::string_view done = is_merge ? "merged" : "removed";
  return {fmt::format("{}: {} {}\n", store->path, done, print_plural(count, "schedule")),
          JsonText::object({{"path", store->path}, {done, count}})};
}

}  // namespace kirsch::core

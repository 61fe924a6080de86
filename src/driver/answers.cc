#include "driver/answers.h"

#include <sys/stat.h>

#include <array>
#include <chrono>
#include <ctime>

#include <fmt/format.h>
#include "driver/entry_key.h"
#include "graph/complex_tensor.h"
#include "graph/shape_text.h"
#include "schedule/table.h"
#include "steps/steps_of.h"
#include "store/sqlite.h"

namespace kirsch::core {
namespace {

// A decision is stored as 8 bytes of key and 4 of action, least significant first.
constexpr std::size_t decision_bytes = 12;
constexpr std::size_t max_related_bytes = 8192 * decision_bytes;

std::string encode_decisions(const Decisions& decisions) {
  std::vector<std::pair<u64, int>> sorted(decisions.begin(), decisions.end());
  std::ranges::sort(sorted);
  std::string bytes;
  for (const auto& [key, action] : sorted) {
    for (int shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(key >> shift);
    for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(action >> shift);
  }
  return bytes;
}

void decode_decisions(std::string_view bytes, Decisions& decisions) {
  const auto number = [](std::string_view digits) {
    u64 value = 0;
    for (std::size_t n = digits.size(); n-- > 0;)
      value = (value << 8) | static_cast<unsigned char>(digits[n]);
    return value;
  };
  for (; bytes.size() >= decision_bytes; bytes.remove_prefix(decision_bytes)) {
    decisions.emplace(number(bytes.substr(0, 8)), static_cast<int>(number(bytes.substr(8, 4))));
  }
}

// "left f32[8,4], right f32[4,8] -> output f32[8,8]"
std::string signature_of(const Graph& graph) {
  constexpr std::size_t max_side_bytes = 100;
  std::array<std::string, 2> sides;
  for (const TensorInfo& held : graph.tensors) {
    const TensorInfo tensor = as_declared(held);
    if (tensor.role == Role::Intermediate || tensor.role == Role::Counter) continue;
    std::string& side = sides[tensor.role == Role::Output ? 1 : 0];
    if (side.ends_with("...")) continue;
    const std::string shape = fmt::format("{}", fmt::join(tensor.shape, ","));
    if (!side.empty()) side += ", ";
    side += side.size() > max_side_bytes ? "..."
                                         : fmt::format("{} {}[{}]", tensor.name, name_of(tensor.type), shape);
  }
  return sides[0] + " -> " + sides[1];
}

Entry entry_for(const EntryKey& key, const Schedule& answer) {
  return {.key = key,
          .operation = static_cast<i64>(answer.root->spec.operation->hash),
          .model_version = model_version,
          .description = signature_of(*answer.graph),
          .target = answer.target->name,
          .chain = print_chain(steps_of(answer)),
          .cost = summarize(answer).cost};
}

// The chain goes through the same checks as a user's, so no entry can give a wrong result. A searched
// entry claims to be optimal, which is void if it no longer costs what it did.
std::optional<Schedule> replay(const Schedule& start, const Entry& entry) {
  Schedule hole = start;
  hole.root = make_impl(start.root->spec, Hole{}, {});
  try {
    Schedule schedule = apply_steps(hole, parse_chain(entry.chain));
    if (summarize(schedule).cost == entry.cost || entry.is_tuned()) return schedule;
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

// A tuned entry also serves arrays of another alignment. So it is found whatever its `spec` is, which the
// first release filled with a hash of its own.
std::optional<Schedule> stored_tuned(const Store& store, const Schedule& start) {
  const EntryKey key = tuned_key_of(start);
  std::vector<Entry> entries = entries_like(store, key);
  std::ranges::stable_partition(entries, [&](const Entry& entry) { return entry.key == key; });
  for (const Entry& entry : entries) {
    if (!entry.is_tuned()) continue;
    if (std::optional<Schedule> schedule = replay(start, entry)) return schedule;
  }
  return std::nullopt;
}

std::optional<Answer> best_stored(const Store& store, const Schedule& start, const EntryKey& key) {
  if (std::optional<Schedule> tuned = stored_tuned(store, start))
    return Answer{*std::move(tuned), Answer::Source::Tuned};
  for (const Entry& entry : entries_like(store, key)) {
    if (entry.key != key || entry.is_tuned()) continue;
    if (std::optional<Schedule> schedule = replay(start, entry))
      return Answer{*std::move(schedule), Answer::Source::Stored};
  }
  return std::nullopt;
}

using Trouble = std::optional<sql::Failure::Cause>;

// Runs `work`, and says why the database did not let it, if it did not.
Trouble tolerate_failure(const Store& store, const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const sql::Failure& failure) {
    const bool is_expected = store.is_default && (failure.cause() == sql::Failure::Cause::Unavailable ||
                                                  failure.cause() == sql::Failure::Cause::Locked);
    if (store.warn && !is_expected) store.warn(failure.what());
    return failure.cause();
  }
}

// tuned_programs, read again only when the file has changed.
const std::vector<i64>& known_tuned_programs(const Store& store) {
  struct Known {
    std::array<i64, 5> stamp{};
    std::vector<i64> programs;
  };
  thread_local Known known;
  struct stat status{};
  if (stat(store.path.c_str(), &status) != 0) return (known = {}).programs;
  const std::array<i64, 5> stamp = {static_cast<i64>(status.st_dev), static_cast<i64>(status.st_ino),
                                    status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  if (stamp != known.stamp) {
    known = {};
    if (tolerate_failure(store, [&] { known.programs = tuned_programs(store); }) ==
        sql::Failure::Cause::Locked)
      return known.programs;
    // File times are coarse: a file that has just changed may change again and keep its stamp.
    if (std::abs(std::time(nullptr) - status.st_ctim.tv_sec) > 2) known.stamp = stamp;
  }
  return known.programs;
}

}  // namespace

Answer search_without_store(const Schedule& start, const SearchOptions& options) {
  const auto begin = std::chrono::steady_clock::now();
  Answer answer{search(start, options)};
  answer.search_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count();
  return answer;
}

Answer search_with_store(const Store& store, const Schedule& start, const SearchOptions& options) {
  if (!start.root->has_hole) return {start};
  const EntryKey key = key_of(start, options);
  std::optional<Answer> stored;
  Decisions known;
  const Trouble trouble = tolerate_failure(store, [&] {
    stored = best_stored(store, start, key);
    if (stored) return;
    const auto operation = static_cast<i64>(start.root->spec.operation->hash);
    for (const Entry& entry : related_entries(store, key, operation, max_related_bytes)) {
      // An entry for this very problem has just failed its check.
      if (entry.key != key) decode_decisions(entry.decisions, known);
    }
  });
  if (stored) return *std::move(stored);

  Decisions used;
  SearchOptions informed = options;
  informed.known = &known;
  informed.used = &used;
  Answer answer = search_without_store(start, informed);
  answer.was_helped = !known.empty();
  if (trouble) return answer;
  try {
    Entry entry = entry_for(key, answer.schedule);
    entry.decisions = encode_decisions(used);
    tolerate_failure(store, [&] { put_entry(store, entry); });
  } catch (const UnscheduledSpecError&) {
    // The steps taken by hand leave it without a cost. It runs, but could not be checked later.
    return answer;
  }
  return answer;
}

std::optional<Schedule> find_tuned(const Store& store, const Schedule& start) {
  const std::vector<i64>& programs = known_tuned_programs(store);
  if (programs.empty() || !std::ranges::binary_search(programs, program_fingerprint(start))) {
    return std::nullopt;
  }
  std::optional<Schedule> tuned;
  tolerate_failure(store, [&] { tuned = stored_tuned(store, start); });
  return tuned;
}

bool store_tuned(const Store& store, const Schedule& start, const Schedule& winner, double seconds) {
  KIRSCH_CHECK(seconds > 0);
  Entry entry = entry_for(tuned_key_of(start), winner);
  entry.seconds = seconds;
  return !tolerate_failure(store, [&] { put_entry(store, entry); });
}

bool has_tuned(const Store& store) { return !known_tuned_programs(store).empty(); }

}  // namespace kirsch::core

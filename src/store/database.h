#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/arithmetic.h"

// The schedule database as a file of entries. docs/tuning.md describes the format. Each function is one
// transaction on a connection of its own. A damaged file is set aside, and counts as empty; a file that is
// not Kirsch's, or cannot be opened, is refused and left as it is. Entries that fail their checksum are
// never returned.
namespace kirsch::core {

constexpr int database_version = 1;
// Past this many, the oldest searched entries go. Tuned ones stay.
constexpr i64 max_searched_entries = 20000;

// A schedule database, which need not exist yet.
struct Store {
  std::string path;
  // Told, in a sentence, of trouble that did not stop the work.
  std::function<void(const std::string&)> warn;
  // Nobody asked for this file, so there is no warning when it cannot be written.
  bool is_default = false;
  // Without this, another process's lock is waited for only briefly: a search costs less than a long wait.
  bool is_patient = true;
};

// `named` or, if that is empty, KIRSCH_CACHE or kirsch/schedules.db under the XDG cache folder. Absent for
// "off" and its like.
std::optional<std::string> store_path(const std::string& named);

struct EntryKey {
  i64 program = 0;  // A fingerprint of the Graph and the steps already taken, names included.
  i64 spec = 0;     // A fingerprint of the tensors' alignment, and of which constants are finite.
  i64 context = 0;  // A fingerprint of the target, the tile sizes and the model's version.
  i64 threads = 1;
  bool operator==(const EntryKey&) const = default;
};

struct Entry {
  EntryKey key;
  i64 operation = 0;  // The hash of the Spec without its sizes, which related problems share.
  i64 model_version = 0;
  std::string description;  // This and the target's name are for people.
  std::string target;
  std::string chain;
  i64 cost = 0;
  double seconds = 0;     // What tuning measured, or 0 for a searched entry.
  std::string decisions;  // For the sub-Specs that the chain passes through.

  [[nodiscard]] bool is_tuned() const { return seconds > 0; }
  bool operator==(const Entry&) const = default;
};

// Oldest first.
std::vector<Entry> all_entries(const Store& store);
// Those that match the key in all but, perhaps, `spec`.
std::vector<Entry> entries_like(const Store& store, const EntryKey& key);
// The newest searched entries with the key's context, those of `operation` first, until their decisions
// reach `max_bytes`.
std::vector<Entry> related_entries(const Store& store, const EntryKey& key, i64 operation,
                                   std::size_t max_bytes);
// The `program` of each tuned entry, sorted.
std::vector<i64> tuned_programs(const Store& store);

// A key has room for one searched and one tuned entry. This replaces the one of its kind.
void put_entry(const Store& store, const Entry& entry);
// Adds the entries of other databases, all or none, and returns how many it took. Of two tuned entries with
// one key, the faster stays. A source that is missing or damaged is refused.
i64 merge_entries(const Store& store, const std::vector<std::string>& source_paths);
// Returns how many there were.
i64 clear_entries(const Store& store);

}  // namespace kirsch::core

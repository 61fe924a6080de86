#include "store/database.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "store/fingerprint.h"
#include "store/transaction.h"

namespace kirsch::core {
namespace {

constexpr std::string_view entry_columns =
    "program, spec, context, threads, operation, model_version, description, target, chain, cost, seconds, "
    "decisions, checksum";

i64 checksum_of(const Entry& entry) {
  return Fingerprint()
      .add(entry.key.program, entry.key.spec, entry.key.context, entry.key.threads, entry.operation,
           entry.model_version, entry.description, entry.target, entry.chain, entry.cost, entry.seconds,
           entry.decisions)
      .value();
}

sql::Query select_entries(sql::Connection& connection, std::string_view condition) {
  return connection.query(fmt::format("SELECT {} FROM entries {}", entry_columns, condition));
}

// The next row that is sound.
std::optional<Entry> next_entry(sql::Query& rows) {
  while (rows.next()) {
    Entry entry{.key = {rows.integer(0), rows.integer(1), rows.integer(2), rows.integer(3)},
                .operation = rows.integer(4),
                .model_version = rows.integer(5),
                .description = rows.bytes(6),
                .target = rows.bytes(7),
                .chain = rows.bytes(8),
                .cost = rows.integer(9),
                .seconds = rows.real(10),
                .decisions = rows.bytes(11)};
    if (checksum_of(entry) == rows.integer(12)) return entry;
  }
  return std::nullopt;
}

std::vector<Entry> collect_entries(sql::Query& rows) {
  std::vector<Entry> entries;
  while (std::optional<Entry> entry = next_entry(rows)) entries.push_back(*std::move(entry));
  return entries;
}

std::vector<Entry> select_like(sql::Connection& connection, const EntryKey& key) {
  return collect_entries(select_entries(connection, "WHERE program = ? AND context = ? AND threads = ?")
                             .with(key.program, key.context, key.threads));
}

std::vector<Entry> read_all(const Store& store, Intent intent) {
  std::vector<Entry> entries;
  transact(store, intent, [&](sql::Connection& connection) {
    entries = collect_entries(select_entries(connection, "ORDER BY rowid").with());
  });
  return entries;
}

void replace_entry(sql::Connection& connection, const Entry& entry) {
  connection
      .query(fmt::format("REPLACE INTO entries ({}, is_tuned) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                         entry_columns))
      .with(entry.key.program, entry.key.spec, entry.key.context, entry.key.threads, entry.operation,
            entry.model_version, entry.description, entry.target, entry.chain, entry.cost, entry.seconds,
            sql::Blob{entry.decisions}, checksum_of(entry), i64{entry.is_tuned()})
      .next();
}

std::string environment_text(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Any of the usual words for it, in any case. A database that already has such a name stays in use.
bool means_off(const std::string& word) {
  constexpr std::array words = {"off", "0", "no", "none", "false"};
  const auto is_word = [&](const char* known) { return strcasecmp(known, word.c_str()) == 0; };
  return word == "off" || (std::ranges::any_of(words, is_word) && access(word.c_str(), F_OK) != 0);
}

}  // namespace

std::optional<std::string> store_path(const std::string& named) {
  const std::string chosen = named.empty() ? environment_text("KIRSCH_CACHE") : named;
  if (means_off(chosen)) return std::nullopt;
  if (!chosen.empty()) return chosen;
  // The XDG specification says to ignore a relative path.
  if (const std::string cache = environment_text("XDG_CACHE_HOME"); cache.starts_with('/')) {
    return cache + "/kirsch/schedules.db";
  }
  if (const std::string home = environment_text("HOME"); home.starts_with('/')) {
    return home + "/.cache/kirsch/schedules.db";
  }
  return std::nullopt;
}

std::vector<Entry> all_entries(const Store& store) { return read_all(store, Intent::Read); }

std::vector<Entry> entries_like(const Store& store, const EntryKey& key) {
  std::vector<Entry> entries;
  transact(store, Intent::Read, [&](sql::Connection& connection) { entries = select_like(connection, key); });
  return entries;
}

std::vector<Entry> related_entries(const Store& store, const EntryKey& key, i64 operation,
                                   std::size_t max_bytes) {
  std::vector<Entry> entries;
  transact(store, Intent::Read, [&](sql::Connection& connection) {
    std::size_t bytes = 0;
    // The second query looks only at the newest rows, so neither grows with the database.
    for (const std::string_view condition :
         {"context = ? AND operation = ?",
          "+context = ? AND +operation != ? AND rowid > (SELECT max(rowid) FROM entries) - 64"}) {
      sql::Query rows = select_entries(
          connection, fmt::format("WHERE {} AND NOT is_tuned ORDER BY rowid DESC LIMIT 128", condition));
      rows.with(key.context, operation);
      while (bytes < max_bytes) {
        std::optional<Entry> entry = next_entry(rows);
        if (!entry) break;
        bytes += entry->decisions.size();
        entries.push_back(*std::move(entry));
      }
    }
  });
  return entries;
}

std::vector<i64> tuned_programs(const Store& store) {
  std::vector<i64> programs;
  transact(store, Intent::Read, [&](sql::Connection& connection) {
    sql::Query rows = connection.query("SELECT program FROM entries WHERE is_tuned ORDER BY program");
    while (rows.next()) programs.push_back(rows.integer(0));
  });
  return programs;
}

void put_entry(const Store& store, const Entry& entry) {
  transact(store, Intent::Write, [&](sql::Connection& connection) {
    replace_entry(connection, entry);
    connection.query("DELETE FROM entries WHERE rowid <= last_insert_rowid() - ? AND NOT is_tuned")
        .with(max_searched_entries)
        .next();
  });
}

i64 merge_entries(const Store& store, const std::vector<std::string>& source_paths) {
  std::vector<Entry> offered;
  for (const std::string& path : source_paths) {
    if (access(path.c_str(), R_OK) != 0) refuse("cannot read '{}': {}", path, std::strerror(errno));
    for (Entry& entry : read_all({.path = path}, Intent::Inspect)) offered.push_back(std::move(entry));
  }
  i64 taken = 0;
  transact(store, Intent::Write, [&](sql::Connection& connection) {
    taken = 0;
    for (const Entry& entry : offered) {
      const auto is_as_good = [&](const Entry& held) {
        return held.key == entry.key && held.is_tuned() == entry.is_tuned() && held.seconds <= entry.seconds;
      };
      if (std::ranges::any_of(select_like(connection, entry.key), is_as_good)) continue;
      replace_entry(connection, entry);
      ++taken;
    }
  });
  return taken;
}

i64 clear_entries(const Store& store) {
  i64 count = 0;
  if (access(store.path.c_str(), F_OK) != 0) return count;
  transact(store, Intent::Write, [&](sql::Connection& connection) {
    connection.run("DELETE FROM entries");
    count = connection.changes();
  });
  return count;
}

}  // namespace kirsch::core

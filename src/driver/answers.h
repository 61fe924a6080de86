#pragma once

#include "schedule/search.h"
#include "store/database.h"

// The search, with the schedule database in front of it. Any number of threads and processes may call these
// at once: no connection outlives a call. No trouble with the file stops a search.
namespace kirsch::core {

struct Answer {
  enum class Source : std::uint8_t { Search, Stored, Tuned };
  Schedule schedule;
  Source source = Source::Search;
  double search_seconds = 0;  // The database's own time is left out.
  bool was_helped = false;    // The search took decisions from the database.
};

// `search`, timed.
Answer search_without_store(const Schedule& start, const SearchOptions& options = {});

// Finishes the holes of `start` with the stored answer, if there is one that replays; a tuned one outranks
// a searched one. Otherwise searches, with the help of related answers, and stores the result.
Answer search_with_store(const Store& store, const Schedule& start, const SearchOptions& options = {});

// The tuned answer alone. It writes nothing, and costs one `stat` unless the file has changed or has an
// answer for `start`.
std::optional<Schedule> find_tuned(const Store& store, const Schedule& start);

// Keeps `winner`, which took `seconds` a call, as the answer for `start`. Returns whether it could.
bool store_tuned(const Store& store, const Schedule& start, const Schedule& winner, double seconds);

bool has_tuned(const Store& store);

}  // namespace kirsch::core

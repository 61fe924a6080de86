#include "store/transaction.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "base/interrupts.h"
#include "runtime/file_size_limit.h"
#include "runtime/forks.h"

namespace kirsch::core {
namespace {

using Cause = sql::Failure::Cause;

// SQLite's application_id, which is in the header at this offset.
constexpr std::string_view application_mark = "KRSH";
constexpr i64 application_id = 0x4b525348;
constexpr std::size_t application_mark_offset = 68;

constexpr std::string_view tables = R"(
  CREATE TABLE entries (
    program INTEGER NOT NULL, context INTEGER NOT NULL, threads INTEGER NOT NULL, spec INTEGER NOT NULL,
    is_tuned INTEGER NOT NULL, operation INTEGER NOT NULL, model_version INTEGER NOT NULL,
    cost INTEGER NOT NULL, seconds REAL NOT NULL, checksum INTEGER NOT NULL,
    description TEXT NOT NULL, target TEXT NOT NULL, chain TEXT NOT NULL, decisions BLOB NOT NULL,
    UNIQUE (program, context, threads, spec, is_tuned));
  CREATE INDEX related ON entries (context, operation);
  CREATE INDEX tuned ON entries (program) WHERE is_tuned;
)";

// Whether there is a file, after making its folder for a writer.
bool prepare_path(const std::string& path, Intent intent) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) {
    // SQLite takes a file of one byte for an empty one.
    if (S_ISREG(status.st_mode) && status.st_size != 1) return true;
    throw sql::Failure(Cause::Foreign, "it is not a schedule database");
  }
  if (intent == Intent::Write) {
    std::error_code ignored;  // Opening the file reports it.
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  }
  return false;
}

// Comes before any statement, since SQLite may write to a file just to read it.
void check_mark(const sql::Connection& connection) {
  const std::string header = connection.header();
  if (header.empty()) return;
  if (header.size() < application_mark_offset ||
      !std::string_view(header).substr(application_mark_offset).starts_with(application_mark)) {
    throw sql::Failure(Cause::Foreign, "it is not a schedule database");
  }
}

void run_transaction(sql::Connection& connection, Intent intent,
                     const std::function<void(sql::Connection&)>& work) {
  // A writer that waited for its lock only after reading could deadlock with another.
  connection.run(intent == Intent::Write ? "BEGIN IMMEDIATE" : "BEGIN");
  const i64 version = [&] {
    sql::Query query = connection.query("PRAGMA user_version");
    return query.next() ? query.integer(0) : 0;
  }();
  if (version == 0) {
    if (intent != Intent::Write) return;
    connection.run(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}", application_id,
                               database_version, tables));
  } else if (version != database_version) {
    throw sql::Failure(Cause::Foreign, fmt::format("its version is {}, and this Kirsch reads version {}",
                                                   version, database_version));
  }
  work(connection);
  connection.run("COMMIT");
}

// Renames the open file, unless another process has. Returns what to tell the user.
std::string set_aside(const sql::Connection& connection) {
  const std::string path = connection.path();
  // Without the lock, a second process could set aside the new database that the first has just made.
  const int folder = open(std::filesystem::path(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder >= 0) flock(folder, LOCK_EX);
  std::string aside = path + ".damaged";
  for (int number = 2; access(aside.c_str(), F_OK) == 0; ++number) {
    aside = fmt::format("{}.damaged{}", path, number);
  }
  const bool was_moved = connection.has_moved();
  const bool is_gone = was_moved || rename(path.c_str(), aside.c_str()) == 0;
  if (folder >= 0) close(folder);
  if (!is_gone) throw sql::Failure(Cause::Damaged, "it is damaged, and cannot be moved away");
  return was_moved ? "another process set it aside" : fmt::format("it is set aside as '{}'", aside);
}

// Returns false if the file was set aside.
bool try_transaction(const Store& store, Intent intent, std::chrono::milliseconds lock_wait,
                     const std::function<void(sql::Connection&)>& work) {
  const auto no_fork = delay_forks();
  const QuietFileSizeLimit quiet;
  if (!prepare_path(store.path, intent) && intent != Intent::Write) return true;
  using Missing = sql::Connection::Missing;
  sql::Connection connection(store.path, intent == Intent::Write ? Missing::Create : Missing::Fail,
                             lock_wait);
  check_mark(connection);
  try {
    run_transaction(connection, intent, work);
    return true;
  } catch (const sql::Failure& failure) {
    if (failure.cause() != Cause::Damaged || intent == Intent::Inspect) throw;
    const std::string outcome = set_aside(connection);
    if (store.warn) {
      store.warn(
          fmt::format("the schedule database '{}' is damaged ({}); {}", store.path, failure.what(), outcome));
    }
    return false;
  }
}

// Waits for another's lock in short turns, between which the caller may be interrupted and the process may
// fork.
bool try_while_locked(const Store& store, Intent intent, const std::function<void(sql::Connection&)>& work) {
  using namespace std::chrono_literals;
  // A lock that has outlasted one brief wait is not waited for again, so that each compile does not pay for
  // it.
  thread_local std::array<bool, 2> outlasted{};
  bool& was_locked = outlasted[intent == Intent::Write ? 1 : 0];
  const std::chrono::milliseconds patience = store.is_patient ? 20s : was_locked ? 0ms : 250ms;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    try {
      const bool is_done = try_transaction(store, intent, std::min(patience, 50ms), work);
      was_locked = false;
      return is_done;
    } catch (const sql::Failure& failure) {
      was_locked = failure.cause() == Cause::Locked;
      if (!was_locked || std::chrono::steady_clock::now() >= deadline) throw;
    }
    poll_for_interrupt();
  }
}

}  // namespace

void transact(const Store& store, Intent intent, const std::function<void(sql::Connection&)>& work) {
  try {
    if (try_while_locked(store, intent, work) || intent != Intent::Write) return;
    if (!try_while_locked(store, intent, work)) throw sql::Failure(Cause::Damaged, "it is damaged again");
  } catch (const sql::Failure& failure) {
    throw sql::Failure(failure.cause(),
                       fmt::format("cannot {} '{}': {}",
                                   intent == Intent::Write ? "store schedules in" : "read schedules from",
                                   store.path, failure.what()));
  }
}

}  // namespace kirsch::core

#include "store/sqlite.h"

#include <sqlite3.h>

#include <algorithm>

namespace kirsch::core::sql {
namespace {

void check(int code, sqlite3* handle) {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  if (code == SQLITE_BUSY) throw Failure(Failure::Cause::Locked, sqlite3_errmsg(handle));
  // Our statements are fixed, so one that is in error has met tables that are not as they were made.
  const bool is_damage = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
                         code == SQLITE_CONSTRAINT || code == SQLITE_TOOBIG;
  throw Failure(is_damage ? Failure::Cause::Damaged : Failure::Cause::Unavailable, sqlite3_errmsg(handle));
}

void check(int code, sqlite3_stmt* statement) { check(code, sqlite3_db_handle(statement)); }

}  // namespace

void Query::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

void Query::restart() { sqlite3_reset(statement_.get()); }

void Query::bind(int position, i64 value) {
  check(sqlite3_bind_int64(statement_.get(), position, value), statement_.get());
}

void Query::bind(int position, double value) {
  check(sqlite3_bind_double(statement_.get(), position, value), statement_.get());
}

void Query::bind(int position, const std::string& text) {
  check(sqlite3_bind_text64(statement_.get(), position, text.data(), text.size(), SQLITE_TRANSIENT,
                            SQLITE_UTF8),
        statement_.get());
}

void Query::bind(int position, Blob blob) {
  check(
      sqlite3_bind_blob64(statement_.get(), position, blob.bytes.data(), blob.bytes.size(), SQLITE_TRANSIENT),
      statement_.get());
}

bool Query::next() {
  const int code = sqlite3_step(statement_.get());
  check(code, statement_.get());
  return code == SQLITE_ROW;
}

i64 Query::integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }

double Query::real(int column) const { return sqlite3_column_double(statement_.get(), column); }

std::string Query::bytes(int column) const {
  const auto* first = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  if (first == nullptr) return {};
  return {first, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Connection::Close::operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }

Connection::Connection(const std::string& path, Missing missing, std::chrono::milliseconds lock_wait) {
  // SQLite gives ":memory:" and "file:..." meanings of their own.
  const std::string plain_path = path.starts_with('/') ? path : "./" + path;
  const int flags = SQLITE_OPEN_READWRITE | (missing == Missing::Create ? SQLITE_OPEN_CREATE : 0);
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(plain_path.c_str(), &handle, flags, nullptr);
  handle_.reset(handle);
  if (code != SQLITE_OK) throw Failure(Failure::Cause::Unavailable, sqlite3_errstr(code));
  sqlite3_busy_timeout(handle, static_cast<int>(lock_wait.count()));
  // A database may come from anyone, so nothing in its schema gets to run.
  for (const int feature :
       {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_TRUSTED_SCHEMA}) {
    sqlite3_db_config(handle, feature, 0, nullptr);
  }
}

// It reads through SQLite's own descriptor: closing another would drop every lock that this process has on
// the file.
std::string Connection::header() const {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  sqlite3_int64 size = 0;
  if (file == nullptr || file->pMethods == nullptr || file->pMethods->xFileSize(file, &size) != SQLITE_OK) {
    throw Failure(Failure::Cause::Unavailable, "it cannot be read");
  }
  std::string header(std::min<std::size_t>(size, header_bytes), '\0');
  if (!header.empty() &&
      file->pMethods->xRead(file, header.data(), static_cast<int>(header.size()), 0) != SQLITE_OK) {
    throw Failure(Failure::Cause::Unavailable, "it cannot be read");
  }
  return header;
}

std::string Connection::path() const { return sqlite3_db_filename(handle_.get(), "main"); }

bool Connection::has_moved() const {
  int has_moved = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  return has_moved != 0;
}

void Connection::run(const std::string& statements) {
  check(sqlite3_exec(handle_.get(), statements.c_str(), nullptr, nullptr, nullptr), handle_.get());
}

Query Connection::query(const std::string& statement) {
  sqlite3_stmt* prepared = nullptr;
  check(sqlite3_prepare_v2(handle_.get(), statement.c_str(), -1, &prepared, nullptr), handle_.get());
  return Query(prepared);
}

i64 Connection::changes() const { return sqlite3_changes(handle_.get()); }

}  // namespace kirsch::core::sql

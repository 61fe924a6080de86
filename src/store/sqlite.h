#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "base/arithmetic.h"

struct sqlite3;
struct sqlite3_stmt;

// The little of SQLite that the schedule database needs, with owners and exceptions.
namespace kirsch::core::sql {

class Failure : public Error {
 public:
  enum class Cause : std::uint8_t {
    Damaged,
    Foreign,  // The file is not ours to change.
    Locked,
    Unavailable,  // Read-only, full, and the like.
  };
  Failure(Cause cause, const std::string& message) : Error(message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

struct Blob {
  std::string_view bytes;
};

class Query {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}

  // Starts again with these parameters. Values reach SQL in no other way.
  template <class... Values>
  Query& with(const Values&... values) {
    restart();
    int position = 0;
    (bind(++position, values), ...);
    return *this;
  }
  // Runs to the next row, and says whether there is one.
  bool next();

  [[nodiscard]] i64 integer(int column) const;
  [[nodiscard]] double real(int column) const;
  [[nodiscard]] std::string bytes(int column) const;

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };
  void restart();
  void bind(int position, i64 value);
  void bind(int position, double value);
  void bind(int position, const std::string& text);
  void bind(int position, Blob blob);

  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

// Closing it rolls back what was not committed.
class Connection {
 public:
  enum class Missing : std::uint8_t { Fail, Create };
  static constexpr std::size_t header_bytes = 100;

  // Opens the file, read-only if need be, and changes nothing in it.
  Connection(const std::string& path, Missing missing, std::chrono::milliseconds lock_wait = {});

  // The start of the file, or all of a shorter one, without locks or recovery.
  [[nodiscard]] std::string header() const;
  // With links followed.
  [[nodiscard]] std::string path() const;
  // Whether the path has stopped naming the open file.
  [[nodiscard]] bool has_moved() const;

  void run(const std::string& statements);
  Query query(const std::string& statement);
  // The rows that the last statement changed.
  [[nodiscard]] i64 changes() const;

 private:
  struct Close {
    void operator()(sqlite3* handle) const;
  };
  std::unique_ptr<sqlite3, Close> handle_;
};

}  // namespace kirsch::core::sql

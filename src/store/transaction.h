#pragma once

#include "store/database.h"
#include "store/sqlite.h"

namespace kirsch::core {

enum class Intent : std::uint8_t {
  Read,     // With no database there, the work is skipped.
  Inspect,  // As Read, but damage is refused and the file stays where it is.
  Write,    // Makes the database if need be. After damage, the work runs again on a new one.
};

// Runs `work` in one transaction, once the file is known to be a schedule database of this version. Throws
// sql::Failure, with a message that names the file. The work may run again, after a lock has stopped it.
void transact(const Store& store, Intent intent, const std::function<void(sql::Connection&)>& work);

}  // namespace kirsch::core

#pragma once

#include "search/search.h"
#include "store/database.h"

namespace kirsch::core {

// EntryKey::program. It leaves out alignment and what is known of constants' values, which do not change
// what a chain means.
i64 program_fingerprint(const Schedule& start);

EntryKey key_of(const Schedule& start, const SearchOptions& options);

}  // namespace kirsch::core

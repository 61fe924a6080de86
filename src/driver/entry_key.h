#pragma once

#include "schedule/search.h"
#include "store/database.h"

namespace kirsch::core {

// EntryKey::program. It leaves out alignment, fusing and what is known of constants' values, which do not
// change what a chain means.
i64 program_fingerprint(const Schedule& start);

// A searched answer is optimal for one set of costs and one version of the model, so its key has both.
EntryKey key_of(const Schedule& start, const SearchOptions& options);
// A tuned answer was measured, so it holds for as long as the instruction set and the caches are the same.
// Later releases must find it, so this key is frozen, and takes nothing from the hash of a Spec or an Impl.
EntryKey tuned_key_of(const Schedule& start);

}  // namespace kirsch::core

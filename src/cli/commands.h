#pragma once

#include "cli/call.h"
#include "cli/json.h"

namespace kirsch::core {

// What a command has to say, both ways. Only `run_command_line` writes to standard output.
struct Outcome {
  std::string text;
  JsonText json;
  std::optional<std::string> refusal;  // The text is still worth showing, but the status is 1.
};

Outcome schedule_command(const Call& call);
Outcome emit_command(const Call& call);
Outcome explain_command(const Call& call);

Outcome run_command(const Call& call);
Outcome bench_command(const Call& call);
Outcome profile_command(const Call& call);
Outcome tune_command(const Call& call);

Outcome target_command(const Call& call);
Outcome cache_command(const Call& call);

}  // namespace kirsch::core

#include "cli/command_line.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <kirsch/program.hpp>

#include "cli/commands.h"
#include "cli/terminal.h"

namespace kirsch::core {
namespace {

constexpr int refused_status = 1;
constexpr int usage_status = 2;

Outcome dispatch(const Call& call) {
  if (call.wants_help) return {help_text(call.verb), JsonText::object({{"help", help_text(call.verb)}})};
  if (call.wants_version)
    return {fmt::format("kirsch {}\n", version()), JsonText::object({{"version", version()}})};
  switch (call.verb.value_or(Verb::Schedule)) {
    case Verb::Schedule:
      return schedule_command(call);
    case Verb::Run:
      return run_command(call);
    case Verb::Bench:
      return bench_command(call);
    case Verb::Profile:
      return profile_command(call);
    case Verb::Emit:
      return emit_command(call);
    case Verb::Explain:
      return explain_command(call);
    case Verb::Tune:
      return tune_command(call);
    case Verb::Target:
      return target_command(call);
    case Verb::Cache:
      return cache_command(call);
  }
  KIRSCH_UNREACHABLE();
}

bool print_output(const std::string& text) {
  return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
}

}  // namespace

int run_command_line(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    std::fputs(help_text(std::nullopt).c_str(), stderr);
    return usage_status;
  }
  // A host such as Python would hold Ctrl-C back until this returns.
  const SignalScope interrupt({SIGINT}, SIG_DFL);
  Call call{.wants_json = std::ranges::find(arguments, "--json") != arguments.end()};
  const auto fail = [&](int status, std::string_view message) {
    if (call.wants_json) print_output(JsonText::object({{"error", message}}).text() + "\n");
    print_notice("error", message);
    return status;
  };
  try {
    call = parse_call(arguments);
    const Outcome outcome = dispatch(call);
    if (call.wants_json && outcome.refusal) return fail(refused_status, *outcome.refusal);
    if (!print_output(call.wants_json ? outcome.json.text() + "\n" : outcome.text)) {
      refuse("cannot write to standard output: {}", std::strerror(errno));
    }
    return outcome.refusal ? fail(refused_status, *outcome.refusal) : 0;
  } catch (const UsageError& error) {
    fail(usage_status, error.what());
    const std::string_view verb = call.verb ? all_verbs()[static_cast<std::size_t>(*call.verb)].name : "";
    std::fputs(fmt::format("See `kirsch {}{}--help`.\n", verb, verb.empty() ? "" : " ").c_str(), stderr);
    return usage_status;
  } catch (const Interrupted& interrupted) {
    // Ending by the signal tells a shell to stop its script too.
    const int status = fail(128 + interrupted.signal, "interrupted; nothing was written");
    std::raise(interrupted.signal);
    return status;
  } catch (const std::bad_alloc&) {
    return fail(refused_status, "out of memory");
  } catch (const std::exception& error) {
    return fail(refused_status, error.what());
  }
}

}  // namespace kirsch::core

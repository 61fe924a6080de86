#include <list>

#include "cli/answer_summary.h"
#include "cli/commands.h"
#include "cli/npy.h"
#include "cli/output_files.h"
#include "cli/problem.h"
#include "code/bind.h"

namespace kirsch::core {

Outcome run_command(const Call& call) {
  Problem problem(call);
  std::vector<int> outputs;
  std::vector<std::string> paths;
  for (const auto& [name, path] : call.outputs) {
    outputs.push_back(problem.tensor_named(name, "--out", {Role::Output}));
    paths.push_back(path);
  }
  const Workload workload = problem.load_data(Problem::Rest::Refuse);
  const std::vector<TensorInfo>& tensors = workload.graph().tensors;
  if (const auto first = std::ranges::find(tensors, Role::Output, &TensorInfo::role);
      outputs.empty() && first != tensors.end()) {
    misuse("say where a result goes: --out {}=FILE.npy", first->name);
  }
  check_destinations(paths);
  const Answer answer = problem.complete_answer();
  bind_schedule(answer.schedule, workload.addresses())();

  std::list<std::string> bytes;
  std::vector<OutputFile> files;
  for (const int tensor : outputs) {
    const std::string& header = bytes.emplace_back(npy_header_for(tensors[tensor]));
    files.push_back(
        {paths[files.size()],
         {header, npy_data_of(tensors[tensor], workload.addresses()[tensor], bytes.emplace_back())}});
  }
  write_files(files);
  return {"", answer_json(answer, {{"files", JsonText::list({paths.begin(), paths.end()})}})};
}

}  // namespace kirsch::core

#pragma once

#include "report/name_lists.h"
#include "report/remarks.h"

// Each of these adds the remarks of one kind, whatever their share of the whole schedule.
namespace kirsch::core {

// What a remark points at must be this much of the code that it is about.
constexpr double least_remarked_part = 0.1;

// What is gathered, strided, transposed or spilled, or runs on few lanes.
void remark_on_vectors(const Schedule& schedule, const Effort& effort, std::vector<Remark>& remarks);
// What is computed more than once.
void remark_on_recomputation(const Schedule& schedule, const Effort& effort, std::vector<Remark>& remarks);
// What goes through a far level, since its writer and its readers cannot share a loop.
void remark_on_fusion(const Schedule& schedule, const Effort& effort, std::vector<Remark>& remarks);

// A program's tensors by their names, each with the stage that computes it, if one does.
struct NamedTensor {
  const TensorInfo* info = nullptr;
  const Stage* stage = nullptr;
};
using TensorsByName = std::map<std::string_view, NamedTensor>;
TensorsByName tensors_by_name(const Graph& graph);

// "y" for "y", and for a generated tensor such as "y.1".
inline std::string statement_of(const std::string& tensor) { return tensor.substr(0, tensor.find('.')); }

}  // namespace kirsch::core

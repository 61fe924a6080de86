#include "tune/workload.h"

#include <unistd.h>

#include <cmath>
#include <cstring>
#include <stdexcept>

#include "steps/steps_of.h"

namespace kirsch::core {
namespace {

constexpr double interpreted_nodes_per_second = 3e7;

// What the program does with its data, as far as it bears on choosing some.
struct Sensitivity {
  bool needs_positive = false;
  i64 integer_bound = 8;
  std::vector<double> fan_in;  // For each tensor, the longest reduction that reads it.
};

Sensitivity sensitivity_of(const Graph& graph) {
  Sensitivity sensitivity{.fan_in = std::vector<double>(graph.tensors.size(), 1)};
  std::optional<i64> least_gathered;
  for (const Stage& stage : graph.stages) {
    for (const FormulaNode& node : stage.formula.nodes) {
      for (const Op op : {Op::Sqrt, Op::Rsqrt, Op::Log, Op::Log2, Op::Log10, Op::Power}) {
        sensitivity.needs_positive |= node.op == op;
      }
      if (node.op != Op::Subscript) continue;
      const TensorInfo& table = graph.tensors[stage.inputs[subscripted_operand(node)].tensor];
      const i64 extent = table.shape[subscripted_dimension(node)].fixed();
      least_gathered = std::min(extent, least_gathered.value_or(extent));
    }
    double length = 1;
    for (const IndexInfo& index : stage.indices) {
      if (index.is_reduction) length *= static_cast<double>(index.size.fixed());
    }
    for (const Use& use : stage.inputs) {
      sensitivity.fan_in[use.tensor] = std::max(sensitivity.fan_in[use.tensor], length);
    }
  }
  if (least_gathered) sensitivity.integer_bound = std::max<i64>(*least_gathered, 1);
  return sensitivity;
}

u64 generated_bits(u64 random, const TensorInfo& tensor, double fan_in, const Sensitivity& sensitivity) {
  if (tensor.type == DType::Bool) return random & 1;
  if (!is_float(tensor.type)) {
    const i64 type_bound = i64{1} << std::min((8 * bytes_of(tensor.type)) - 1, 62);
    const auto value =
        static_cast<i64>(random % static_cast<u64>(std::min(sensitivity.integer_bound, type_bound)));
    if (!tensor.values) return value;
    // The schedule may count on what is known of the real values. Those nearest zero keep within any totals.
    return bits_of_integer(std::clamp(std::isfinite(tensor.values->positive_total) ? 0 : value,
                                      tensor.values->least, tensor.values->most),
                           tensor.type);
  }
  const double fraction = (static_cast<double>(random >> 40) + 1) * 0x1p-24;
  // Weights are scaled as a network's are, so that values neither grow nor fade from layer to layer.
  const bool is_weight = tensor.role == Role::Constant && fan_in > 1;
  if (sensitivity.needs_positive && !is_weight) return bits_of(fraction, tensor.type);
  return bits_of(((2 * fraction) - 1) * (is_weight ? std::sqrt(3 / fan_in) : 1), tensor.type);
}

struct StageEffort {
  double whole = 0;       // The nodes that the interpreter evaluates for the whole stage,
  double per_sample = 0;  // and for one element of each of the program's outputs.
};

// Goes backwards through the stages, with the box of each tensor that one element of the outputs needs.
std::vector<StageEffort> efforts_of(const Graph& graph) {
  std::vector<std::vector<double>> boxes;
  for (const TensorInfo& tensor : graph.tensors) boxes.emplace_back(tensor.shape.size(), 1);
  std::vector<StageEffort> efforts;
  const bool recurs = has_recurrence(graph);
  for (auto stage = graph.stages.rbegin(); stage != graph.stages.rend(); ++stage) {
    std::vector<double> extents(stage->indices.size(), 1);
    for (const Use& use : stage->outputs) {
      for (std::size_t d = 0; d < use.accesses.size(); ++d) {
        for (const Term& term : use.accesses[d].terms) {
          extents[term.index] = std::max(extents[term.index], boxes[use.tensor][d]);
        }
      }
    }
    const auto nodes = static_cast<double>(stage->formula.nodes.size());
    StageEffort effort{nodes, nodes};
    for (std::size_t i = 0; i < extents.size(); ++i) {
      const auto size = static_cast<double>(stage->indices[i].size.fixed());
      extents[i] = stage->indices[i].is_reduction ? size : std::min(size, extents[i]);
      effort.whole *= size;
      effort.per_sample *= extents[i];
    }
    if (recurs) effort.per_sample = effort.whole;
    efforts.push_back(effort);
    for (const Use& use : stage->inputs) {
      for (std::size_t d = 0; d < use.accesses.size(); ++d) {
        auto span = static_cast<double>(use.accesses[d].reach.fixed() + 1);
        for (const Term& term : use.accesses[d].terms) {
          span += std::abs(static_cast<double>(term.coefficient)) * (extents[term.index] - 1);
        }
        boxes[use.tensor][d] = std::max(boxes[use.tensor][d], span);
      }
    }
  }
  return efforts;
}

// How many elements of each output to compare: all, if absent.
std::optional<i64> affordable_samples(const Graph& graph, double seconds) {
  const std::vector<StageEffort> efforts = efforts_of(graph);
  const auto seconds_for = [&](double samples) {
    double nodes = 0;
    for (const StageEffort& effort : efforts) nodes += std::min(effort.whole, samples * effort.per_sample);
    return nodes / interpreted_nodes_per_second;
  };
  if (seconds_for(0x1p62) <= seconds) return std::nullopt;
  constexpr i64 least_samples = 2;
  constexpr double overrun = 50;  // A check is worth a wait, up to a point.
  if (seconds_for(least_samples) > overrun * seconds) return 0;
  i64 samples = 16384;
  while (samples > least_samples && seconds_for(static_cast<double>(samples)) > seconds) samples /= 2;
  return samples;
}

}  // namespace

Workload::Workload(Graph graph, TensorAddresses supplied)
    : graph_(at_typical_sizes(std::move(graph))),
      memory_(graph_.tensors.size()),
      addresses_(graph_.tensors.size()) {
  // The system promises memory that it does not have, and ends the process when it is touched.
  const i64 machine_bytes = i64{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  i64 total_bytes = 0;
  for (std::size_t t = 0; t < graph_.tensors.size(); ++t) {
    const TensorInfo& tensor = graph_.tensors[t];
    if (tensor.role == Role::Intermediate || tensor.role == Role::Counter) continue;
    if (tensor.role != Role::Output && t < supplied.size() && supplied[t] != nullptr) {
      addresses_[t] = supplied[t];
      continue;
    }
    const i64 element_bytes = bytes_of(tensor.type);
    const OffsetRange range = offset_range(fixed_sizes(tensor.shape), tensor.layout);
    const i64 lead = checked_multiply(ceil_div(-range.begin, 64), 64);
    memory_[t].elements = std::max<i64>(checked_add(lead, range.end), 1);
    const i64 bytes = checked_multiply(memory_[t].elements, element_bytes);
    total_bytes = checked_add(total_bytes, bytes);
    if (total_bytes > machine_bytes) {
      refuse("the tensors up to '{}' need {} MiB, and this machine has {} MiB of memory", tensor.name,
             total_bytes >> 20, machine_bytes >> 20);
    }
    memory_[t].buffer = AlignedBuffer(bytes);
    // The scan for values that are not finite reads the gaps too.
    if (tensor.role == Role::Constant) std::memset(memory_[t].buffer.data(), 0, bytes);
    addresses_[t] = memory_[t].buffer.data() + (lead * element_bytes);
  }
}

void Workload::generate_inputs() {
  // The values repeat after a prime number of elements, which is quick and lines up with no tile.
  constexpr i64 period = 262139;
  const Sensitivity sensitivity = sensitivity_of(graph_);
  for (std::size_t t = 0; t < memory_.size(); ++t) {
    const TensorInfo& tensor = graph_.tensors[t];
    if (tensor.role == Role::Output) continue;
    const i64 elements = memory_[t].elements;
    const i64 bytes = bytes_of(tensor.type);
    std::byte* const first = memory_[t].buffer.data();
    for (i64 n = 0; n < std::min(elements, period); ++n) {
      const u64 random = mix_hash(mix_hash(mix_hash(1, t), n), 0);
      const u64 bits = generated_bits(random, tensor, sensitivity.fan_in[t], sensitivity);
      std::memcpy(first + (n * bytes), &bits, bytes);
    }
    for (i64 n = period; n < elements; n += period) {
      std::memcpy(first + (n * bytes), first, std::min(period, elements - n) * bytes);
    }
  }
}

void Workload::spoil_outputs() {
  for (std::size_t t = 0; t < memory_.size(); ++t) {
    const TensorInfo& tensor = graph_.tensors[t];
    if (tensor.role != Role::Output) continue;
    std::memset(memory_[t].buffer.data(), 0x7b, memory_[t].elements * bytes_of(tensor.type));
  }
}

void Workload::Check::throw_if_wrong(const Schedule& schedule) const {
  if (!mismatch) return;
  throw std::logic_error(fmt::format("internal error in Kirsch: a wrong result ({}) from the schedule {}",
                                     *mismatch, print_chain(steps_of(schedule))));
}

Workload::Check Workload::check_outputs(double seconds) const {
  const std::optional<i64> samples = affordable_samples(graph_, seconds);
  Check check;
  for (const TensorInfo& tensor : graph_.tensors) {
    if (tensor.role != Role::Output) continue;
    const i64 count = element_count(tensor.shape).fixed();
    check.output_elements += count;
    check.elements += std::min(count, samples.value_or(count));
  }
  if (check.elements > 0) check.mismatch = find_mismatch(graph_, addresses_, samples);
  return check;
}

}  // namespace kirsch::core

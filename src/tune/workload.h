#pragma once

#include <vector>

#include "impl/schedule.h"
#include "interpret/interpret.h"
#include "runtime/scratch.h"

namespace kirsch::core {

// Memory for the inputs, constants and outputs of a program, at its typical sizes.
class Workload {
 public:
  // `supplied` has an address or null for each tensor, or is empty. The inputs and constants that have an
  // address are used where they are. Refuses tensors that the machine's memory cannot hold.
  explicit Workload(Graph graph, TensorAddresses supplied = {});

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] TensorAddresses addresses() const { return addresses_; }

  // Fills the inputs and constants that were not supplied, alike on every run. The values keep clear of what
  // would time a kernel's rare paths: NaN, overflow, and subscripts out of range.
  void generate_inputs();
  // Overwrites the outputs, so that an element which a kernel skips is noticed.
  void spoil_outputs();

  struct Check {
    i64 elements = 0;  // How many were compared. 0 if even a few would take far more than was allowed.
    i64 output_elements = 0;
    std::optional<std::string> mismatch;

    // A mismatch is Kirsch's own fault, and `schedule` gave it.
    void throw_if_wrong(const Schedule& schedule) const;
  };
  // Holds as many elements of the outputs against the interpreter as it computes in about `seconds`.
  [[nodiscard]] Check check_outputs(double seconds) const;

 private:
  struct Memory {
    AlignedBuffer buffer;
    i64 elements = 0;  // Gaps included.
  };
  Graph graph_;
  std::vector<Memory> memory_;
  std::vector<void*> addresses_;
};

}  // namespace kirsch::core

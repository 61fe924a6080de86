#pragma once

#include <kirsch/kernel.hpp>

namespace kirsch::core {

// The way into the public classes, and out of them, for Kirsch's own code.
struct Internals {
  static const std::shared_ptr<const Source>& source(const Program& program) { return program.source_; }
  static const std::string& chain(const kirsch::Node& node) { return node.chain_; }
  static const Draft& draft(const kirsch::Impl& impl) { return *impl.draft_; }
  static const KernelState& state(const Kernel& kernel) { return *kernel.state_; }

  static Program program(std::shared_ptr<const Source> source) { return Program(std::move(source)); }
  static kirsch::Node node(std::string chain) { return kirsch::Node(std::move(chain)); }
  static kirsch::Impl impl(std::shared_ptr<const Draft> draft) { return kirsch::Impl(std::move(draft)); }
  static Kernel kernel(std::shared_ptr<const KernelState> state) { return Kernel(std::move(state)); }
};

}  // namespace kirsch::core

#include "schedule/machine.h"

#include "cpu/cost/cpu_model.h"
#include "cpu/space/cpu_space.h"
#include "toy/toy_model.h"
#include "toy/toy_space.h"

namespace kirsch::core {

std::unique_ptr<CostModel> make_cost_model(const Target& target) {
  switch (target.model) {
    case Model::Toy:
      return make_toy_model(target);
    case Model::Cpu:
      return make_cpu_model(target);
  }
  KIRSCH_UNREACHABLE();
}

std::unique_ptr<SearchSpace> make_search_space(const Target& target, const SearchOptions& options) {
  switch (target.model) {
    case Model::Toy:
      return make_toy_space(target, options.tile_sizes);
    case Model::Cpu:
      return make_cpu_space(target, Rules(options.lifted_rules));
  }
  KIRSCH_UNREACHABLE();
}

}  // namespace kirsch::core

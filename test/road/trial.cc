#include "road/trial.h"

#include "arrays/value_facts.h"
#include "call/size_classes.h"
#include "emit/back_end.h"
#include "emit/x86.h"
#include "front/kir.h"
#include "graph/shape_text.h"
#include "interpret/elements.h"
#include "interpret/interpret.h"
#include "ir/dots_in.h"
#include "lower/lower.h"
#include "narrow/narrow.h"
#include "road/random_steps.h"
#include "runtime/thread_pool.h"
#include "schedule/alternatives.h"
#include "schedule/search.h"
#include "schedule/table.h"
#include "steps/steps_of.h"
#include "support/bochs.h"
#include "support/ir_interpreter.h"
#include "support/narrow_program.h"
#include "support/random_program.h"
#include "support/sweep_program.h"
#include "target/dots.h"
#include "target/host.h"

namespace kirsch::core {
namespace {

// The toy search is exhaustive, and slow on more.
constexpr double most_toy_search_points = 64;
constexpr int runs_of_dynamic_program = 5;
constexpr i64 most_run_points = 2000000;
const SearchOptions strictly = {.pruning = SearchOptions::Pruning::Strict};

Target target_for(const Trial& trial) {
  if (trial.scheduling == Scheduling::RandomOnToy) return toy_target();
  Target target = typical_target(
      trial.isa, std::array{Fit::IceLake, Fit::Zen3, Fit::IceLake, Fit::Zen5}.at(trial.seed / 2 % 4));
  for (const DotInstruction& each : dot_instructions()) {
    if (trial.has_all_dots && !each.feature.empty()) target.features.emplace_back(each.feature);
  }
  if (trial.has_tiny_caches) {
    target.levels[l1_level].capacity = 2048;
    target.levels[l2_level].capacity = 8192;
    target.levels[l3_level].capacity = 16384;
    target.core.fork_cycles = 10;
  }
  return target;
}

Graph graph_for(const Trial& trial, const SizeSettings& settings) {
  Graph graph = KirProgram(trial.source).elaborate_with(settings);
  graph.is_fast = trial.is_fast;
  Random random(trial.seed);
  for (TensorInfo& tensor : graph.tensors) {
    if (tensor.role == Role::Intermediate || tensor.role == Role::Counter) continue;
    const int bytes = trial.alignment_bytes < 0 ? random.pick({0, 0, 1, 16, 64}) : trial.alignment_bytes;
    tensor.alignment_bytes = std::min(tensor.alignment_bytes, bytes == 0 ? bytes_of(tensor.type) : bytes);
    tensor.is_finite = tensor.role == Role::Constant && trial.data != Data::Extremes;
  }
  // At other sizes, the constants would get other values.
  if (!graph.symbols.empty() || trial.seed % 4 == 0) return graph;
  GuardedTensors tensors(graph, trial.seed, trial.data);
  for (std::size_t number = 0; number < graph.tensors.size(); ++number) {
    TensorInfo& tensor = graph.tensors[number];
    if (tensor.role == Role::Constant && is_dense(tensor.shape, tensor.layout))
      tensor.values = value_facts_of(tensors.addresses()[number], tensor);
  }
  return graph;
}

// The dynamic sizes get `value_of` their symbols.
SizeSettings settings_for(const Trial& trial, const std::function<Size(const Symbol&)>& value_of) {
  const KirProgram program(trial.source);
  SizeSettings settings = program.settings_for({});
  int count = 0;
  for (std::size_t number = 0; number < settings.size(); ++number) {
    if (!program.is_dynamic(number)) continue;
    const i64 typical = settings[number].value_or(0).fixed();
    Symbol symbol = trial.has_size_classes ? class_of(std::max<i64>(typical, 2)) : Symbol{.typical = typical};
    symbol.number = count++;
    symbol.name = program.size_names()[number];
    settings[number] = value_of(symbol);
  }
  return settings;
}

Sizes random_sizes(Random& random, const Graph& graph) {
  Sizes values;
  for (const Symbol& symbol : graph.symbols) {
    const i64 value =
        random.pick({symbol.least, i64{1}, symbol.typical, random.between(0, 9),
                     random.between(0, symbol.typical), random.between(0, symbol.typical + 20)});
    values.push_back(std::clamp(value, symbol.least, symbol.most));
  }
  return values;
}

// Keeps the steps that are not refused.
Schedule draw_steps(Schedule schedule, Trial& trial) {
  Random random(trial.seed);
  if (trial.scheduling == Scheduling::RunnerUp) {
    schedule = random.pick(
        search_alternatives(schedule, 8, random.chance(0.5) ? all_rules : random.bits(), strictly));
    trial.chain = print_chain(steps_of(schedule));
    return schedule;
  }
  const auto apply = [&](const std::string& step) {
    if (step.empty()) return;
    const std::string before = trial.chain;
    trial.chain += (before.empty() ? "" : ".") + step;
    try {
      schedule = apply_steps(schedule, parse_chain(step), strictly);
    } catch (const Error&) {
      trial.chain = before;
    }
  };
  if (trial.scheduling == Scheduling::Mutated) {
    for (const Step& step : steps_of(search(schedule))) {
      if (schedule.root->has_hole && random.chance(0.1))
        apply(random_step(random, schedule, trial.sweep_chance));
      if (random.chance(0.93)) apply(mutated(random, step));
    }
  }
  if (trial.scheduling == Scheduling::Random && is_worth_narrowing(*schedule.graph, *schedule.target) &&
      random.chance(0.7))
    apply("narrow()");
  for (i64 left = trial.scheduling == Scheduling::Mutated ? 0 : random.between(1, 16);
       left > 0 && schedule.root->has_hole; --left) {
    apply(random_step(random, schedule, trial.sweep_chance));
  }
  if (!schedule.root->has_hole) return schedule;
  const Spec& whole = schedule.root->spec;
  if (random.chance(0.6) && (schedule.target->model == Model::Cpu ||
                             (volume_of(whole) <= most_toy_search_points && !whole.is_compose())))
    apply("search()");
  if (!schedule.root->has_hole) return schedule;
  trial.chain += trial.chain.empty() ? "complete()" : ".complete()";
  return apply_steps(schedule, parse_chain("complete()"));
}

std::string replay_fault(const Schedule& start, const Schedule& schedule, const std::string& chain) {
  try {
    if (print_table(apply_steps(start, parse_chain(chain))) == print_table(schedule)) return "";
  } catch (const Error& error) {
    return fmt::format("the printed chain is refused: {}\n{}", error.what(), chain);
  }
  return "the printed chain gives another table: " + chain;
}

bool meets_bochs_fault(const ir::Module& module, Isa isa) {
  if (!is_in_bochs()) return false;
  for (const ListingLine& line : list_x86(module, isa)) {
    if (const std::optional<BochsFault> fault = bochs_fault_of(line.text)) {
      count_skip(*fault);
      return true;
    }
  }
  return false;
}

// Code that this processor cannot run is still made, and its IR is interpreted.
std::function<std::optional<FailedCheck>(const std::vector<u64>&)> runner_of(const ir::Module& module,
                                                                             Isa isa) {
  if (module.functions.empty()) return nullptr;
  if (!is_x86(isa))
    return [&module](const std::vector<u64>& parameters) { return interpret_ir(module, parameters); };
  const std::shared_ptr<Executable> code = compile_x86(module, isa);
  const bool has_dots = std::ranges::all_of(ir::dots_in(module), [&](Dot dot) { return can_run(dot, isa); });
  return [code, &module, is_native = can_run(isa) && has_dots && !meets_bochs_fault(module, isa)](
             const std::vector<u64>& parameters) {
    return is_native ? code->call(parameters, thread_pool()) : interpret_ir(module, parameters);
  };
}

class Compiled {
 public:
  Compiled(const Schedule& schedule, Isa isa)
      : graph_(*schedule.graph),
        lowered_(lower(schedule)),
        pack_(runner_of(lowered_.pack, isa)),
        main_(runner_of(lowered_.main, isa)) {}

  [[nodiscard]] const Graph& graph() const { return graph_; }

  // `addresses` has one for each of the graph's arguments and constants, in order.
  [[nodiscard]] std::string run(const std::vector<void*>& addresses, const Sizes& sizes) const {
    const i64 scratch_bytes = evaluate(lowered_.scratch_bytes, sizes);
    const GuardedBuffer packed(lowered_.packed_bytes, Flush::Back, 64);
    const GuardedBuffer scratch(scratch_bytes, scratch_bytes % 128 == 0 ? Flush::Front : Flush::Back, 64);
    const auto parameters_with = [&](const std::function<bool(std::size_t)>& is_given) {
      std::vector<u64> parameters;
      for (void* address : addresses)
        parameters.push_back(is_given(parameters.size()) ? reinterpret_cast<u64>(address) : 0);
      parameters.push_back(reinterpret_cast<u64>(packed.data()));
      return parameters;
    };
    std::optional<FailedCheck> failed;
    for (std::size_t part = 0; part < lowered_.pack_parts.size() && !failed; ++part) {
      std::vector<u64> parameters = parameters_with([&](std::size_t slot) {
        return std::ranges::count(lowered_.pack_parts[part].constants, lowered_.tensors[slot],
                                  &Binding::source) != 0;
      });
      parameters.push_back(part);
      failed = pack_(parameters);
    }
    std::vector<u64> parameters =
        parameters_with([&](std::size_t slot) { return lowered_.is_touched[slot]; });
    parameters.push_back(reinterpret_cast<u64>(scratch.data()));
    parameters.insert(parameters.end(), sizes.begin(), sizes.end());
    if (!failed) failed = main_(parameters);
    if (failed) return graph_.checks.at(failed->number);
    if (!packed.has_clean_margins()) return "a write fell outside the packed constants";
    if (!scratch.has_clean_margins()) return "a write fell outside the scratch";
    return form_fault(addresses, packed.data());
  }

 private:
  // Other schedules are given the packed constants in these layouts.
  [[nodiscard]] std::string form_fault(const std::vector<void*>& addresses, const std::byte* packed) const {
    std::string fault;
    for (const PackPart& part : lowered_.pack_parts) {
      for (const PackedForm& form : part.forms) {
        const TensorInfo& tensor = graph_.tensors[form.tensor];
        const void* const first =
            addresses[std::ranges::find(lowered_.tensors, form.tensor) - lowered_.tensors.begin()];
        TensorInfo as_packed = tensor;
        as_packed.layout = form.layout;
        for_each_position(fixed_sizes(tensor.shape), [&](const Sizes& position) {
          if (load_element(as_packed, packed + form.offset_bytes, position) !=
              load_element(tensor, first, position))
            fault = fmt::format("'{}' is not packed in the layout that is reported", tensor.name);
        });
      }
    }
    return fault;
  }

  const Graph& graph_;
  Lowered lowered_;
  std::function<std::optional<FailedCheck>(const std::vector<u64>&)> pack_;
  std::function<std::optional<FailedCheck>(const std::vector<u64>&)> main_;
};

std::vector<void*> addresses_of_operands(const Graph& graph, const std::vector<void*>& addresses) {
  std::vector<void*> operands;
  for (std::size_t number = 0; number < addresses.size(); ++number) {
    if (graph.tensors[number].role != Role::Intermediate && graph.tensors[number].role != Role::Counter)
      operands.push_back(addresses[number]);
  }
  return operands;
}

bool fails_a_check(const Graph& graph, TensorAddresses addresses) try {
  Interpreter(graph, addresses).run_all_stages();
  return false;
} catch (const Error&) {
  return true;
}

// The oracle is the program elaborated at these very sizes, which shares no symbolic step with the code.
std::string fault_at_sizes(Trial& trial, const Compiled& compiled) {
  std::optional<Graph> exact;
  try {
    check_sizes(compiled.graph(), trial.sizes);
    exact = graph_for(trial,
                      settings_for(trial, [&](const Symbol& symbol) { return trial.sizes[symbol.number]; }));
  } catch (const Error&) {
    if (trial.sizes.empty()) throw;
    return "";
  }
  const auto is_large = [](const Stage& stage) {
    return typical_count(extents_of(stage.indices)) > most_run_points;
  };
  if (!trial.sizes.empty() && std::ranges::any_of(exact->stages, is_large)) return "";
  auto declared = compiled.graph().tensors.begin();
  for (TensorInfo& tensor : exact->tensors) {
    if (tensor.role == Role::Intermediate || tensor.role == Role::Counter) continue;
    declared = std::ranges::find(declared, compiled.graph().tensors.end(), tensor.name, &TensorInfo::name);
    const TensorInfo given = at_sizes(*declared, trial.sizes);
    if (given.shape != tensor.shape || given.type != tensor.type)
      return fmt::format("'{}' has another shape or type", tensor.name);
  }
  ++trial.runs;
  GuardedTensors tensors(*exact, trial.seed, trial.data);
  const std::string fault = compiled.run(addresses_of_operands(*exact, tensors.addresses()), trial.sizes);
  if (trial.may_fail_checks && std::ranges::count(compiled.graph().checks, fault) != 0 &&
      fails_a_check(*exact, tensors.addresses()))
    return "";
  return fault.empty() ? tensors.fault(trial.samples) : fault;
}

}  // namespace

std::vector<Isa> runnable_isas() {
  if (is_in_bochs()) return {Isa::Avx512};
  std::vector<Isa> isas = {Isa::Avx512, Isa::Avx2};
  std::erase_if(isas, [](Isa isa) { return !can_run(isa); });
  return isas;
}

std::string run_schedule(const Schedule& schedule, Isa isa, const std::vector<void*>& addresses) {
  return Compiled(schedule, isa)
      .run(addresses_of_operands(*schedule.graph, addresses), typical_values(*schedule.graph));
}

Trial random_trial(u64 seed, Scheduling scheduling, double dynamic_chance) {
  Random random(~seed);
  const i64 most_points = scheduling == Scheduling::Searched || scheduling >= Scheduling::RunnerUp
                              ? random.pick({300, 3000, 3000, 30000})
                              : random.pick({100, 2000});
  return {.source = random_program(seed, {random.pick({1, 3, 6}), most_points, dynamic_chance}),
          .scheduling = scheduling,
          .isa = random.chance(can_run(Isa::Avx512) ? 0.5 : 0.25) ? Isa::Avx512 : Isa::Avx2,
          .threads = random.pick({1, 1, 2, 2, 3}),
          .has_tiny_caches = random.chance(0.5),
          .alignment_bytes = random.pick({64, 0, -1}),
          .data = random.pick({Data::SmallIntegers, Data::SmallIntegers, Data::Reals, Data::Extremes}),
          .seed = seed,
          .has_size_classes = dynamic_chance > 0 && random.chance(0.3)};
}

Trial random_narrow_trial(u64 seed, Scheduling scheduling, double dynamic_chance) {
  Random random(seed + 1);
  Trial trial = random_trial(seed, scheduling, dynamic_chance);
  trial.source = random_narrow_program(seed, dynamic_chance);
  trial.isa = random.chance(0.1) ? Isa::Neon : trial.isa;
  trial.has_all_dots = random.chance(trial.isa == Isa::Avx2 ? 0.2 : 0.6);
  trial.data = random.pick({Data::Ends, Data::Ends, Data::Reals, Data::SmallIntegers});
  return trial;
}

Trial random_sweep_trial(u64 seed, Scheduling scheduling, double dynamic_chance) {
  Trial trial = random_trial(seed, scheduling, dynamic_chance);
  SweepProgram program = random_sweep_program(seed, dynamic_chance);
  trial.source = std::move(program.source);
  if (program.needs_finite_data && trial.data == Data::Extremes) trial.data = Data::Reals;
  trial.sweep_chance = 0.75;
  trial.may_fail_checks = true;
  return trial;
}

std::string describe(const Trial& trial) {
  return fmt::format("KIRSCH_TEST_SEED={} {}{}, {} threads, alignment {}, data {}{}, sizes {}\n{}\n{}\n",
                     trial.seed, trial.scheduling == Scheduling::RandomOnToy ? "toy on " : "",
                     fmt::format("{}{}", name_of(trial.isa), trial.has_all_dots ? "+dot" : ""), trial.threads,
                     trial.alignment_bytes, static_cast<int>(trial.data),
                     trial.has_tiny_caches ? ", tiny caches" : "", shape_text(trial.sizes), trial.source,
                     trial.chain);
}

bool is_left_out_in_bochs(const Trial& trial) {
  if (!is_in_bochs()) return false;
  if (trial.isa != Isa::Avx512) return true;
  const auto has = [&](const char* text) { return trial.source.find(text) != std::string::npos; };
  if (has("arctan2(")) {
    count_skip(BochsFault::DiagonalArctan2);
  } else if ((has(" f16(") || has("(f16(")) && trial.data != Data::SmallIntegers) {
    count_skip(BochsFault::HalfTie);
  } else {
    return false;
  }
  return true;
}

std::string run_trial(Trial& trial) try {
  if (trial.chain.empty() && trial.scheduling == Scheduling::Searched) trial.chain = "search()";
  if (trial.chain.empty() && trial.scheduling == Scheduling::Completed) trial.chain = "complete()";
  const Graph graph =
      graph_for(trial, settings_for(trial, [](const Symbol& symbol) { return Size::of(symbol); }));
  const Schedule start = unscheduled(graph, target_for(trial), trial.threads);
  const Schedule schedule =
      trial.chain.empty() ? draw_steps(start, trial) : apply_steps(start, parse_chain(trial.chain), strictly);
  // A searched schedule must have a cost.
  if (trial.scheduling == Scheduling::Searched) static_cast<void>(summarize(schedule));
  trial.taken = print_chain(steps_of(schedule));
  // A sum of products that is taken two factors at a time may give NaN for an infinity.
  if (trial.data == Data::Extremes && trial.taken.starts_with("arrange(") &&
      print_table(schedule).find(".p1") != std::string::npos)
    trial.data = Data::Reals;
  const Compiled compiled(schedule, trial.isa);
  std::string fault;
  Random random(trial.seed);
  for (int left = graph.symbols.empty() ? 1 : runs_of_dynamic_program; left > 0 && fault.empty(); --left) {
    trial.sizes = random_sizes(random, graph);
    fault = fault_at_sizes(trial, compiled);
  }
  return fault.empty() ? replay_fault(start, schedule, trial.taken) : fault;
} catch (const std::exception& error) {
  return fmt::format("thrown: {}", error.what());
}

}  // namespace kirsch::core

#include "tune/probes.h"

#include <array>
#include <cstring>
#include <utility>

#include "emit/back_end.h"
#include "runtime/scratch.h"
#include "runtime/thread_pool.h"

namespace kirsch::core {
namespace {

using Kind = ir::Arithmetic::Kind;

constexpr i64 probe_turns = 20000;  // Of an arithmetic loop: some tens of microseconds.
constexpr int probe_chains = 12;    // Covers 2 ports at a latency of 6, and fits in 16 registers.
constexpr i64 sink_bytes = 128;     // For each thread.
constexpr i64 probe_line_bytes = 64;

ir::Scalar number(i64 value) { return {.constant = value}; }

// Builds the function that each thread runs. Its vectors start from memory and end there, so a C compiler
// can neither work them out nor drop them.
class ProbeBuilder {
 public:
  ProbeBuilder(Cores cores, DType type)
      : cores_(cores), type_(type), lanes_(vector_bytes_of(cores.isa) / bytes_of(type)) {
    function_.parameters = {"task", "sink", "argument"};
    function_.register_count = 3;
    own_sink_ = offset_by_task(ir::Reg{1}, sink_bytes);
  }

  static constexpr ir::Reg argument{2};
  [[nodiscard]] i64 vector_bytes() const { return vector_bytes_of(cores_.isa); }
  [[nodiscard]] int lanes() const { return lanes_; }

  void add(auto node) { block_->push_back({std::move(node)}); }

  ir::Reg calculate(Kind kind, ir::Scalar a, ir::Scalar b = {}) {
    const ir::Reg result{function_.register_count++};
    add(ir::Arithmetic{result, kind, a, b});
    return result;
  }
  void update(ir::Reg target, Kind kind, ir::Scalar b) { add(ir::Arithmetic{target, kind, {target}, b}); }
  ir::Reg offset_by_task(ir::Reg base, i64 bytes) {
    return calculate(Kind::Add, {base}, {calculate(Kind::Multiply, {ir::Reg{0}}, number(bytes))});
  }

  ir::Vec load(ir::Address address, i64 stride_bytes = 0) {
    const ir::Vec result = new_vector(type_);
    add(ir::Load{result, address, stride_bytes == 0 ? bytes_of(type_) : stride_bytes, all_lanes()});
    return result;
  }
  void store(ir::Vec value, ir::Address address, bool is_streaming = false) {
    add(ir::Store{value, address, bytes_of(type_), all_lanes(), is_streaming});
  }
  void compute(ir::Vec result, Op op, ir::Vec a, ir::Vec b, ir::Vec c = {}) {
    add(ir::Compute{result, op, {a, b, c}});
  }

  // Vectors of ones, each made from the one before.
  std::vector<ir::Vec> live_vectors(int count) {
    std::vector<ir::Vec> vectors;
    for (int n = 0; n < count; ++n) {
      vectors.push_back(load({own_sink_}));
      if (n > 0) compute(vectors[n], Op::Multiply, vectors[n], vectors[n - 1]);
    }
    live_.insert(live_.end(), vectors.begin(), vectors.end());
    return vectors;
  }
  void keep(ir::Reg value) {
    const ir::Vec vector = new_vector(bytes_of(type_) == 8 ? DType::I64 : DType::I32);
    add(ir::Ramp{vector, {value}, 1});
    live_.push_back(new_vector(type_));
    add(ir::Compute{live_.back(), Op::Convert, {vector}});
  }

  ir::Block block(const std::function<void()>& fill) {
    ir::Block inner;
    ir::Block* const outer = std::exchange(block_, &inner);
    fill();
    block_ = outer;
    return inner;
  }
  void loop(i64 count, const std::function<void()>& fill) { add(ir::Loop{number(count), block(fill)}); }
  // Adds `bytes` from `start` to the sums in turn.
  void read_run(const std::vector<ir::Vec>& sums, ir::Address start, i64 bytes) {
    for (i64 n = 0; n < bytes / vector_bytes(); ++n) {
      const ir::Vec sum = sums[n % sums.size()];
      compute(sum, Op::Add, sum, load({start.base, start.displacement + (n * vector_bytes())}));
    }
  }

  Probe finish(double units, u64 argument_value = 0) {
    for (std::size_t n = 1; n < live_.size(); ++n) compute(live_[0], Op::Add, live_[0], live_[n]);
    if (!live_.empty()) store(live_[0], {own_sink_, sink_bytes / 2});
    ir::Function entry{.parameters = {"sink", "argument"}, .register_count = 2};
    entry.body.push_back({ir::Parallel{0, cores_.threads, {{ir::Reg{0}}, {ir::Reg{1}}}}});
    const ir::Module module{{std::move(function_), std::move(entry)}};
    const std::shared_ptr<Executable> code = compile_for(module, cores_.isa);

    const auto sink = std::make_shared<AlignedBuffer>(cores_.threads * sink_bytes);
    const u64 one = bits_of(1, type_);
    for (i64 at = 0; at < cores_.threads * sink_bytes; at += bytes_of(type_)) {
      std::memcpy(sink->data() + at, &one, bytes_of(type_));
    }
    return {[code, sink, argument_value] {
              code->call(std::array{reinterpret_cast<u64>(sink->data()), argument_value}, thread_pool());
            },
            units};
  }
  Probe finish(i64 units, ProbeMemory region) {
    return finish(static_cast<double>(units), reinterpret_cast<u64>(region.first));
  }

 private:
  ir::Vec new_vector(DType type) {
    function_.vectors.push_back({type, lanes_});
    return {static_cast<int>(function_.vectors.size()) - 1};
  }
  [[nodiscard]] ir::Lanes all_lanes() const { return {0, number(lanes_)}; }

  Cores cores_;
  DType type_;
  int lanes_;
  ir::Function function_;
  ir::Block* block_ = &function_.body;
  ir::Reg own_sink_;
  std::vector<ir::Vec> live_;
};

// How often to go over `bytes`, so that starting the probe costs nothing beside it.
i64 passes_over(i64 bytes) { return ceil_div(i64{4} << 20, std::max<i64>(bytes, 1)); }

Probe integer_add_probe(Cores cores) {
  ProbeBuilder builder(cores, DType::F32);
  std::vector<ir::Reg> sums;
  for (int n = 0; n < 8; ++n)
    sums.push_back(builder.calculate(Kind::Add, {ProbeBuilder::argument}, number(n)));
  builder.loop(probe_turns, [&] {
    for (int n = 0; n < 32; ++n) builder.update(sums[n % 8], Kind::Add, {sums[(n + 1) % 8]});
  });
  builder.keep(sums[0]);
  return builder.finish(32.0 * probe_turns * cores.threads, 1);
}

}  // namespace

Probe clock_probe(Cores cores) {
  ProbeBuilder builder(cores, DType::F32);
  const std::vector<ir::Vec> vectors = builder.live_vectors(3);
  // Some cores add a constant in no time, so the adds are of registers.
  const ir::Reg a = builder.calculate(Kind::Copy, {ProbeBuilder::argument});
  const ir::Reg b = builder.calculate(Kind::Copy, {ProbeBuilder::argument});
  builder.loop(probe_turns, [&] {
    for (int n = 0; n < 16; ++n) {
      builder.update(a, Kind::Add, {b});
      builder.update(b, Kind::Add, {a});
    }
    for (int n = 1; n < 3; ++n)
      builder.compute(vectors[n], Op::MultiplyAdd, vectors[0], vectors[0], vectors[n]);
  });
  builder.keep(b);
  return builder.finish(32.0 * probe_turns, 1);
}

Probe instruction_probe(Cores cores, Strain strain, DType type) {
  if (strain == Strain::IntegerAdd) return integer_add_probe(cores);
  ProbeBuilder builder(cores, type);
  const std::vector<ir::Vec> vectors = builder.live_vectors(probe_chains + 1);
  const ir::Vec one = vectors.back();
  builder.loop(probe_turns, [&] {
    for (int n = 0; n < probe_chains; ++n) {
      const ir::Vec value = vectors[strain == Strain::MultiplyAddChain ? 0 : n];
      if (strain == Strain::Shuffle) {
        builder.add(ir::Zip{value, value, one, builder.lanes() / 2, ir::Zip::Half::Odd});
      } else if (strain == Strain::Divide) {
        builder.compute(value, Op::Divide, value, one);
      } else {
        builder.compute(value, Op::MultiplyAdd, one, one, value);
      }
    }
  });
  return builder.finish(static_cast<double>(probe_turns * probe_chains * cores.threads));
}

Probe branch_probe(Cores cores, Branches branches) {
  ProbeBuilder builder(cores, DType::F32);
  const std::vector<ir::Vec> vectors = builder.live_vectors(2);
  // The sign of Knuth's linear congruential generator decides. From 0 it stays at 0.
  const ir::Reg state = builder.calculate(Kind::Copy, {ProbeBuilder::argument});
  const ir::Reg multiplier = builder.calculate(Kind::Copy, number(6364136223846793005));
  constexpr i64 turns = 10 * probe_turns;  // More than a predictor can learn by heart.
  builder.loop(turns, [&] {
    builder.update(state, Kind::Multiply, {multiplier});
    const ir::Reg is_negative = builder.calculate(Kind::Less, {state}, number(0));
    builder.add(ir::If{is_negative,
                       builder.block([&] { builder.compute(vectors[0], Op::Add, vectors[0], vectors[1]); })});
  });
  return builder.finish(static_cast<double>(turns), branches == Branches::Random ? 1 : 0);
}

Probe fork_probe(Cores cores) {
  // With no work at all, the caller would take every task before a worker saw it.
  ProbeBuilder builder(cores, DType::F32);
  const std::vector<ir::Vec> vectors = builder.live_vectors(2);
  builder.loop(1000, [&] { builder.compute(vectors[0], Op::Add, vectors[0], vectors[1]); });
  return builder.finish(1.0);
}

Probe pass_probe(Cores cores, ProbeMemory region, ProbePass pass) {
  ProbeBuilder builder(cores, DType::I32);
  const std::vector<ir::Vec> sums = builder.live_vectors(8);
  const i64 read_step = pass.reads * builder.vector_bytes();
  const i64 write_step = pass.writes * builder.vector_bytes();
  const i64 turns = region.bytes / cores.threads / pass.parts / (read_step + write_step);
  const i64 part_bytes = turns * (read_step + write_step);
  const i64 thread_bytes = part_bytes * pass.parts;
  const i64 passes = passes_over(thread_bytes);
  const ir::Reg first = builder.offset_by_task(ProbeBuilder::argument, thread_bytes);
  builder.loop(passes, [&] {
    const ir::Reg source = builder.calculate(Kind::Copy, {first});
    const ir::Reg destination = builder.calculate(Kind::Add, {first}, number(turns * read_step));
    builder.loop(turns, [&] {
      for (i64 part = 0; part < thread_bytes; part += part_bytes) {
        builder.read_run(sums, {source, part}, read_step);
        for (int n = 0; n < pass.writes; ++n) {
          builder.store(sums[n % sums.size()], {destination, part + (n * builder.vector_bytes())},
                        pass.is_streaming);
        }
      }
      if (pass.reads > 0) builder.update(source, Kind::Add, number(read_step));
      if (pass.writes > 0) builder.update(destination, Kind::Add, number(write_step));
    });
  });
  return builder.finish(passes * thread_bytes * cores.threads, region);
}

Probe scatter_probe(Cores cores, ProbeMemory region, i64 run_bytes) {
  ProbeBuilder builder(cores, DType::I32);
  const std::vector<ir::Vec> sums = builder.live_vectors(8);
  const i64 runs = passes_over(region.bytes) * (region.bytes / run_bytes);
  const ir::Reg offset = builder.calculate(Kind::Copy, number(0));
  // n -> 5n + 1 visits every number below a power of two.
  builder.loop(runs, [&] {
    builder.read_run(sums, {builder.calculate(Kind::Add, {ProbeBuilder::argument}, {offset})}, run_bytes);
    builder.update(offset, Kind::Multiply, number(5));
    builder.update(offset, Kind::Add, number(run_bytes));
    builder.update(offset, Kind::And, number(region.bytes - 1));
  });
  return builder.finish(runs, region);
}

Probe streams_probe(Cores cores, ProbeMemory region, int streams) {
  ProbeBuilder builder(cores, DType::I32);
  const std::vector<ir::Vec> sums = builder.live_vectors(4);
  // An odd number of lines apart, so that the streams fall in different sets.
  const i64 lines = ((region.bytes / streams / probe_line_bytes) - 1) | 1;
  builder.loop(lines, [&] {
    const ir::Reg line = builder.calculate(Kind::Copy, {ProbeBuilder::argument});
    builder.loop(streams, [&] {
      builder.read_run(sums, {line}, probe_line_bytes);
      builder.update(line, Kind::Add, number(lines * probe_line_bytes));
    });
    builder.update(ProbeBuilder::argument, Kind::Add, number(probe_line_bytes));
  });
  return builder.finish(lines * streams * probe_line_bytes, region);
}

Probe stride_probe(Cores cores, ProbeMemory region) {
  ProbeBuilder builder(cores, DType::I32);
  const std::vector<ir::Vec> sums = builder.live_vectors(4);
  constexpr i64 stride_bytes = 68;
  const i64 step = stride_bytes * builder.lanes();
  const i64 turns = region.bytes / step;
  const i64 passes = passes_over(region.bytes);
  builder.loop(passes, [&] {
    const ir::Reg pointer = builder.calculate(Kind::Copy, {ProbeBuilder::argument});
    builder.loop(turns, [&] {
      for (i64 n = 0; n < 4; ++n) {
        builder.compute(sums[n], Op::Add, sums[n], builder.load({pointer, 4 * n}, stride_bytes));
      }
      builder.update(pointer, Kind::Add, number(step));
    });
  });
  return builder.finish(passes * turns * 4 * builder.lanes(), region);
}

}  // namespace kirsch::core

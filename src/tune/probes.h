#pragma once

#include <functional>

#include "graph/dtype.h"
#include "target/target.h"

// Micro-kernels that each strain one part of the machine. They are vector IR, and go through the emitter
// that real kernels do.
namespace kirsch::core {

struct Probe {
  std::function<void()> run;
  double units = 0;  // How much one run does; each probe says of what.
};

// Where probes run. Each thread does a probe's whole loop or, in a pass, its part of the memory.
struct Cores {
  Isa isa = Isa::Generic;
  int threads = 1;
};

// Units are cycles: a chain of integer adds, beside enough vector work to hold the clock where kernels do.
Probe clock_probe(Cores cores);

enum class Strain : std::uint8_t { MultiplyAdd, MultiplyAddChain, Divide, Shuffle, IntegerAdd };
// Units are instructions, over all threads.
Probe instruction_probe(Cores cores, Strain strain, DType type = DType::F32);

enum class Branches : std::uint8_t { Predictable, Random };
// Units are branches.
Probe branch_probe(Cores cores, Branches branches);

// Units are parallel loops, in which each thread does the same little work.
Probe fork_probe(Cores cores);

// The memory that probes go over. It is initialised, and outlives them.
struct ProbeMemory {
  std::byte* first = nullptr;
  i64 bytes = 0;
};

// Of every `reads + writes` vectors of a part, so many are read from one part of the region and written to
// another.
struct ProbePass {
  int reads = 8;
  int writes = 0;
  bool is_streaming = false;
  // The reads, and the writes, are spread over this many parts, which may keep more lines in flight.
  int parts = 1;
};
// Units are bytes.
Probe pass_probe(Cores cores, ProbeMemory region, ProbePass pass);
// Reads runs of `run_bytes` in a scattered order. Both sizes are powers of two. Units are runs.
Probe scatter_probe(Cores cores, ProbeMemory region, i64 run_bytes);
// Reads `streams` parts of the region side by side, a line of each in turn. Units are bytes.
Probe streams_probe(Cores cores, ProbeMemory region, int streams);
// Strided loads of f32. Units are lanes.
Probe stride_probe(Cores cores, ProbeMemory region);

}  // namespace kirsch::core

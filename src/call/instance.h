#pragma once

#include "arrays/views.h"
#include "code/routine.h"
#include "runtime/lru.h"

namespace kirsch::core {

// A kernel's program for one set of types and threads, at one set of shapes or at a class of them.
struct Variant {
  // Where its schedules come from. A search is given the constants as they have been packed; steps that were
  // written or tuned for the declared layouts need those.
  enum class Origin : std::uint8_t { Searched, Chosen };

  Variant(std::shared_ptr<const Graph> graph, int threads, Origin origin, Formula scalar_arithmetic = {});

  std::shared_ptr<const Graph> graph;  // With the declared layouts.
  int threads;
  Origin origin;
  std::vector<int> arguments;
  Formula scalar_arithmetic;      // Gives the last inputs of an expression, from its Python scalars.
  mutable Lru<Routine> routines;  // By the arguments' layouts and alignment.
};

// An argument that a call copies to or from a borrowed buffer with these strides. With one more than
// the argument has dimensions, it is the plain form of a blocked tensor, and the buffer is in blocks.
struct Staging {
  std::size_t argument = 0;
  Sizes byte_strides;
};

// What to do with arguments of certain strides and alignment: run a routine, or first stage some of them.
struct Plan {
  std::shared_ptr<const Routine> routine;  // Null just when something is staged.
  RunSizes sizes;
  std::vector<Staging> staged;
  std::vector<OffsetRange> byte_ranges;  // For each argument.
};

// A kernel at one set of shapes, types and threads.
struct Instance {
  // Refuses values that the variant's Graph does not allow.
  Instance(std::shared_ptr<const Variant> variant, Sizes values);

  std::shared_ptr<const Variant> variant;
  Sizes values;                     // Of its symbols.
  std::vector<TensorInfo> tensors;  // The arguments, at those, and as callers see them.
  std::vector<Tensor> outputs;
  std::size_t input_count = 0;
  mutable Lru<Plan> plans;
};

// Many kernels may share these.
struct KernelCaches {
  // An Instance weighs its arguments.
  KernelCaches(std::size_t variant_count, std::size_t argument_count)
      : variants(variant_count), instances(argument_count) {}
  Lru<Variant> variants;
  Lru<Instance> instances;
};

class CacheKey {
 public:
  void add(i64 word) { words_.push_back(word); }
  void add_size(Size size) {
    add(size.constant());
    add(reinterpret_cast<i64>(size.products().data()));
  }
  void add_shape(const View& view, int flags) {
    add((std::ssize(view.shape()) << 32) | (flags << 8) | static_cast<int>(view.type()));
    for (const i64 extent : view.shape()) add(extent);
  }
  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(i64)};
  }

 private:
  SmallVector<i64, 1024> words_;
};

}  // namespace kirsch::core

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "support/random.h"

namespace kirsch::core {

// The end of a buffer that lies against an unmapped page, as closely as its alignment allows.
enum class Flush : std::uint8_t { Front, Back };

// Memory between two pages that fault. It starts full of the canary, a NaN in every float type.
class GuardedBuffer {
 public:
  static constexpr std::byte canary{0xff};

  // `data() + aligned_offset` is a multiple of `alignment_bytes`.
  GuardedBuffer(i64 bytes, Flush flush, i64 alignment_bytes = 1, i64 aligned_offset = 0);

  [[nodiscard]] std::byte* data() const { return data_; }
  // Whether the canary is still everywhere between the buffer and the two pages.
  [[nodiscard]] bool has_clean_margins() const;

 private:
  struct Unmap {
    i64 bytes;
    void operator()(std::byte* mapping) const;
  };
  std::unique_ptr<std::byte, Unmap> mapping_;
  std::byte* data_;
  i64 bytes_;
};

// A tensor in a GuardedBuffer, with the canary in the gaps of its layout too. One whose `alignment_bytes`
// is below its element's size is misaligned.
class GuardedTensor {
 public:
  GuardedTensor(TensorInfo info, Flush flush);

  // The first element.
  [[nodiscard]] void* data() const { return buffer_.data() - begin_bytes_; }
  [[nodiscard]] double at(const Sizes& position) const;
  // In row-major order.
  [[nodiscard]] std::vector<double> values() const;
  // Repeats `values` over the elements, in row-major order.
  void fill(const std::vector<double>& values);
  void fill(Random& random, Data data);
  // Whether nothing but elements has been written.
  [[nodiscard]] bool has_clean_gaps() const;
  [[nodiscard]] u64 checksum() const;

 private:
  TensorInfo info_;
  i64 begin_bytes_;
  i64 end_bytes_;
  GuardedBuffer buffer_;
};

// The inputs, constants and outputs of a program, guarded; the first two hold random data.
//   GuardedTensors tensors(graph, seed);
//   run(tensors.addresses());
//   EXPECT_EQ(tensors.fault(), "");
class GuardedTensors {
 public:
  // The seed also picks each tensor's flush end.
  GuardedTensors(Graph graph, u64 seed, Data data = Data::Reals);

  GuardedTensor& operator[](const std::string& name);
  // For each tensor of the Graph, its first element; null for intermediates and counters. Call it after
  // filling inputs by hand: `fault` holds them to what they were here.
  const std::vector<void*>& addresses();
  // A changed input, a write outside an output's elements, or an element that the interpreter does not
  // admit. Empty if there is none. With `samples`, compares only that many elements of each output.
  [[nodiscard]] std::string fault(std::optional<i64> samples = std::nullopt) const;

 private:
  Graph graph_;
  std::vector<std::optional<GuardedTensor>> tensors_;
  std::vector<void*> addresses_;
  std::vector<u64> checksums_;
};

}  // namespace kirsch::core

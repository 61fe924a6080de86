#pragma once

#include <kirsch/program.hpp>

#include <span>
#include "graph/graph.h"

namespace kirsch::core {

// Some memory, and what keeps it alive.
using Memory = std::shared_ptr<const void>;

// Whether callers can still reach the memory of constants that have an owner, or have given it up for good.
// A kernel keeps a handed-over constant only in the form that its code reads, if other code could read that
// too.
enum class Custody : std::uint8_t { Shared, HandedOver };

// Whether a float tensor holds no NaN or infinity, in its gaps either.
bool is_all_finite(const void* first, const TensorInfo& tensor);

// One constant's value.
struct ConstantValue {
  struct Holding {
    Memory memory;
    bool is_callers = false;
  };
  TensorInfo tensor;
  u64 checksum = 0;
  // The rest is under the cache mutex. At least one of the two has memory, and `packed` never changes once it
  // has.
  mutable Holding holding;
  mutable Memory packed = nullptr;
  mutable Layout packed_layout = {};
  // What code has computed from it, for as long as any code uses that, by the key of how.
  mutable std::map<std::string, std::weak_ptr<const void>> derived = {};
  u64 id = 0;  // No other value in the process has it.
};
// By name.
using KeptConstants = std::map<std::string, std::shared_ptr<const ConstantValue>>;

// The values of a kernel's constants, each in its declared layout. Safe from any thread.
class ConstantSet {
 public:
  ConstantSet() = default;
  // Refuses a constant that is missing, unknown, or not as `graph` declares it. Those in `kept` need no
  // value.
  ConstantSet(const Graph& graph, const Constants& constants, Custody custody = Custody::Shared,
              const KeptConstants& kept = {});

  // For another set to share, with its packed form.
  [[nodiscard]] const std::shared_ptr<const ConstantValue>& keep(std::size_t number) const {
    return values_[number];
  }

  // Gives the graph's constants their layouts, and says which are finite.
  void describe_in(Graph& graph) const;
  // Gives them the layouts that they have been packed in, where the graph's stages can read those.
  void describe_packed_in(Graph& graph) const;

  // In the order of the declarations.
  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] const TensorInfo& tensor(std::size_t number) const { return values_[number]->tensor; }
  [[nodiscard]] i64 bytes() const { return bytes_; }

  // The first element, in memory that may be the caller's. Refuses if that has changed.
  [[nodiscard]] Memory borrow(std::size_t number) const;
  // The same in the layout of `tensor`.
  [[nodiscard]] Memory borrow_as(std::size_t number, const TensorInfo& tensor) const;
  // The same for a `tensor` that was described here, in memory of the kernel's own, which takes the place of
  // the caller's.
  [[nodiscard]] Memory own(std::size_t number, const TensorInfo& tensor) const;

  // Keeps the first packed form that it is offered.
  void offer_packed(std::size_t number, const Layout& layout, Memory memory) const;
  // What `recipe` gave from these constants, if some code still holds that.
  [[nodiscard]] Memory find_derived(std::span<const std::size_t> sources, const std::string& recipe) const;
  void offer_derived(std::span<const std::size_t> sources, const std::string& recipe,
                     const Memory& memory) const;
  // Says that packing is done with a constant, which no call reads as it is.
  void let_go(std::size_t number) const;

  // Ends the first compile, before other threads can see the set. The constructor has just read the callers'
  // memory; from now on, each use checks that it is unchanged.
  void finish_first_compile() { is_trusted_ = false; }
  [[nodiscard]] bool is_handed_over() const { return custody_ == Custody::HandedOver; }

 private:
  using Value = ConstantValue;
  using Holding = Value::Holding;

  [[nodiscard]] std::string derived_key(std::span<const std::size_t> sources, std::string recipe) const;
  [[nodiscard]] Holding hold(std::size_t number) const;

  std::vector<std::shared_ptr<const Value>> values_;
  i64 bytes_ = 0;
  Custody custody_ = Custody::Shared;
  bool is_trusted_ = true;
};

}  // namespace kirsch::core

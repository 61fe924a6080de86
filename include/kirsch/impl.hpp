#pragma once

#include <concepts>
#include <kirsch/program.hpp>
#include <string_view>
#include <variant>

namespace kirsch {

class Kernel;
namespace core {
struct Draft;
}

// A size along an index, by position or by name: `4` or `{"k", 4}`.
struct Extent {
  Extent(std::int64_t size) : size(size) {}
  Extent(std::string index, std::int64_t size) : index(std::move(index)), size(size) {}
  std::string index;
  std::int64_t size;
};
using Extents = std::vector<Extent>;

// A memory level's number, or its name.
using LevelId = std::variant<int, std::string>;

struct LoopOptions {
  bool parallel = false;
  bool balanced = false;  // Keeps the number of tiles, and evens out their sizes.
  bool apart = false;     // Later steps schedule the remainders and borders one by one.
  std::string prefetch;   // The operands whose next tile is fetched ahead: "left,right".
};

struct MoveOptions {
  std::string layout;  // "row_major" or "col_major"; empty keeps the operand's.
  Extents panels;      // A layout of panels: {{"n", 64}}.
  std::string lanes;   // The index that vector registers run along.
  bool prefetch = false;
  int accumulators = 1;
  bool stream = false;  // Stores an output past the caches.
};

// Part of a schedule, built node by node and not yet tied to a program. Holes are filled in order, so each
// child but the last must leave none.
class Node {
 public:
  Node() = default;  // A hole.

 private:
  friend struct core::Internals;
  explicit Node(std::string chain) : chain_(std::move(chain)) {}

  std::string chain_;
};
KIRSCH_API Node Leaf();
KIRSCH_API Node TileLoop(const Extents& sizes, const Node& body = {}, const LoopOptions& options = {});
KIRSCH_API Node SplitLoop(const Extents& sizes, const Node& body = {}, const LoopOptions& options = {});
KIRSCH_API Node Move(std::string_view operand, const LevelId& level, const Node& body = {},
                     const MoveOptions& options = {});
KIRSCH_API Node Pipeline(const std::vector<std::string>& tensors, const LevelId& level,
                         const std::vector<Node>& stages = {});

enum class Format : std::uint8_t { C, CHeader, Asm, Ir };

// How a program is computed on a target: a tree that may still have holes. Each step returns a new
// Impl, or throws Error if the step is illegal.
class KIRSCH_API Impl {
 public:
  [[nodiscard]] Impl tile(const Extents& sizes, const LoopOptions& options = {}) const;
  template <std::integral... Size>
  [[nodiscard]] Impl tile(Size... sizes) const {
    return tile(Extents{Extent(sizes)...});
  }
  [[nodiscard]] Impl split(const Extents& sizes, const LoopOptions& options = {}) const;
  template <std::integral... Size>
  [[nodiscard]] Impl split(Size... sizes) const {
    return split(Extents{Extent(sizes)...});
  }
  [[nodiscard]] Impl move(std::string_view operand, const LevelId& level,
                          const MoveOptions& options = {}) const;
  [[nodiscard]] Impl move_left(const LevelId& level, const MoveOptions& options = {}) const;
  [[nodiscard]] Impl move_right(const LevelId& level, const MoveOptions& options = {}) const;
  [[nodiscard]] Impl move_output(const LevelId& level, const MoveOptions& options = {}) const;
  [[nodiscard]] Impl move_inputs(const LevelId& level, const MoveOptions& options = {}) const;
  [[nodiscard]] Impl move_outputs(const LevelId& level, const MoveOptions& options = {}) const;
  // The step `inline`.
  [[nodiscard]] Impl inline_tensor(std::string_view tensor) const;
  [[nodiscard]] Impl pipeline(const std::vector<std::string>& tensors = {},
                              const std::optional<LevelId>& level = std::nullopt) const;
  [[nodiscard]] Impl fuse() const;
  [[nodiscard]] Impl merge() const;
  [[nodiscard]] Impl leaf() const;
  [[nodiscard]] Impl complete() const;
  // Uses the database, and tunes, as the options say.
  [[nodiscard]] Impl search() const;
  // A chain in text: "tile(2, 2).complete()". Steps and options that are not here are taken this way.
  [[nodiscard]] Impl apply(std::string_view chain) const;
  [[nodiscard]] Impl apply(const Node& node) const;

  [[nodiscard]] Program program() const;
  [[nodiscard]] bool is_complete() const;
  // Both throw UnscheduledSpecError if the Impl has no cost. The peak is by level.
  [[nodiscard]] std::int64_t cost() const;
  [[nodiscard]] std::vector<std::int64_t> peak() const;
  [[nodiscard]] std::string table() const;
  // The steps that make this Impl with no search.
  [[nodiscard]] std::string chain() const;

  // These three throw UnscheduledSpecError for a hole. `name` is the C function's.
  [[nodiscard]] std::string emit(Format format, std::string_view name = "kernel") const;
  // A self-contained HTML page.
  [[nodiscard]] std::string explain() const;
  [[nodiscard]] Kernel compile(const Constants& constants = {}) const;

 private:
  friend struct core::Internals;
  explicit Impl(std::shared_ptr<const core::Draft> draft) : draft_(std::move(draft)) {}

  std::shared_ptr<const core::Draft> draft_;
};

// Where a chain starts: the program as one hole, with `options.schedule` applied.
KIRSCH_API Impl spec(const Program& program, const Options& options = {});
// output[m, n] = sum[k](left[m, k] * right[k, n])
KIRSCH_API Impl Matmul(Tensor left, Tensor right, const Options& options = {});
// output[h, w, f] = sum[r, s](image[h + r, w + s] * filters[r, s, f])
KIRSCH_API Impl DirectConv(Tensor image, Tensor filters, const Options& options = {});
// Sums over the last dimension.
KIRSCH_API Impl ReduceSum(Tensor x, const Options& options = {});
// Runs unscheduled `parts` in order, the output of each being the first operand of the next. The options are
// the first part's, unless others are given.
KIRSCH_API Impl Compose(const std::vector<Impl>& parts, const std::optional<Options>& options = std::nullopt);

}  // namespace kirsch

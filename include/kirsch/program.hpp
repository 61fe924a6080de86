#pragma once

#include <functional>
#include <kirsch/tensor.hpp>
#include <map>
#include <memory>
#include <optional>

namespace kirsch {

// Nothing in `core` is public.
namespace core {
struct Internals;
struct Source;
}  // namespace core

// What to compute. It is immutable and cheap to copy, as Impl and Kernel are. Bad input throws Error.
class KIRSCH_API Program {
 public:
  // `.kir` text. `sizes` override its own; the other sizes follow the shapes that a kernel is given.
  static Program kir(std::string source, std::map<std::string, std::int64_t> sizes = {},
                     std::string file_name = "<source>");
  // As numpy.einsum. With a `type`, the operands are converted to it first.
  static Program einsum(std::string subscripts, std::vector<Tensor> operands,
                        std::optional<DType> type = std::nullopt);
  // A formula in numexpr's syntax over named tensors, with NumPy's types and broadcasting. The inputs are
  // the variables, in the order of their first use.
  static Program expression(std::string text, std::vector<Tensor> variables);

  // Each in the order of the declarations.
  [[nodiscard]] std::vector<Tensor> inputs() const;
  [[nodiscard]] std::vector<Tensor> constants() const;
  [[nodiscard]] std::vector<Tensor> outputs() const;

 private:
  friend struct core::Internals;
  explicit Program(std::shared_ptr<const core::Source> source) : source_(std::move(source)) {}

  std::shared_ptr<const core::Source> source_;
};

enum class TileSizes : std::uint8_t { PowersOfTwo, All };

// What the compiler may do to float arithmetic. Strict fuses no multiply-add outside a sum. Fast may also
// take a convolution by Winograd's algorithm, and assumes no NaN, and no infinity in a convolution. The
// values are stored in files, and never change.
enum class Math : std::uint8_t { Default, Strict, Fast };

// How to schedule a program.
struct Options {
  // "host", "avx512", "avx2", "neon", "generic", "toy", or a JSON file's path. "avx512+dot" and the like have
  // the optional dot products too.
  std::string target = "host";
  int threads = 0;       // 0 means num_threads().
  std::string schedule;  // A chain of steps. Empty leaves it to the search.
  // The schedule database: a path, or "off". Empty means KIRSCH_CACHE if that is set; if not, the default
  // database is used for tuned schedules alone.
  std::string cache;
  double tune_seconds = 0;  // How long to time the search's best schedules, to pick the fastest.
  TileSizes tile_sizes = TileSizes::PowersOfTwo;  // What the search tries on a toy target.
  // Called every few milliseconds while compiling or tuning. It may throw to stop them.
  std::function<void()> poll;
  Math math = Math::Default;
};

// The value of a `const`. A kernel copies it, unless it has an `owner`: the kernel then holds the owner and
// reads the memory again whenever it compiles for other shapes or is saved, so the memory must not change.
struct Constant {
  View view;
  std::shared_ptr<const void> owner = nullptr;
};
using Constants = std::map<std::string, Constant>;

// The threads that kernels use unless their options say otherwise. It starts as KIRSCH_NUM_THREADS or
// OMP_NUM_THREADS, or as what the process's affinity mask and the cgroup allow. Setting 0 restores that.
KIRSCH_API int num_threads();
KIRSCH_API void set_num_threads(int count);

KIRSCH_API const char* version();

}  // namespace kirsch

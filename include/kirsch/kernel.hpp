#pragma once

#include <kirsch/impl.hpp>

namespace kirsch {

namespace core {
class KernelState;
class PreparedCall;
}  // namespace core

// The caller's own threads, to use in place of Kirsch's.
class KIRSCH_API ThreadPool {
 public:
  virtual ~ThreadPool() = default;
  // Calls `task(context, n)` once for each n below `count`, on any threads, and returns when all have.
  virtual void run(int count, void (*task)(void* context, int n), void* context) = 0;
};

struct CallOptions {
  // 64-byte aligned. Without enough of it, the call borrows a buffer.
  std::span<std::byte> scratch;
  ThreadPool* pool = nullptr;
};

// A call whose arguments have been checked, to repeat on one thread at a time. It reads and writes the
// memory of the views that it was bound to, and keeps its code and scratch alive.
class KIRSCH_API BoundCall {
 public:
  void operator()() const { function_(argument_); }

 private:
  friend class Kernel;
  explicit BoundCall(std::shared_ptr<const core::PreparedCall> call);

  std::shared_ptr<const core::PreparedCall> call_;
  void (*function_)(const void*);
  const void* argument_;
};

// Compiled code. Any number of threads may call it at once. Its arguments are its inputs and then its
// outputs, each in the order of their declarations.
class KIRSCH_API Kernel {
 public:
  // Checks the arguments, and takes any strides, alignment and overlap of outputs with inputs. A call with
  // other shapes or strides than the declared ones may compile; once a size has varied, only a new class of
  // its values does.
  void operator()(std::span<const View> arguments, const CallOptions& options = {}) const;
  void operator()(std::initializer_list<View> arguments, const CallOptions& options = {}) const {
    (*this)({arguments.begin(), arguments.size()}, options);
  }
  // Does the checking and compiling of such a call, once.
  [[nodiscard]] BoundCall bind(std::span<const View> arguments, const CallOptions& options = {}) const;
  [[nodiscard]] BoundCall bind(std::initializer_list<View> arguments, const CallOptions& options = {}) const {
    return bind({arguments.begin(), arguments.size()}, options);
  }
  // Checks nothing. Each argument is its first element's address, and is 64-byte aligned and as inputs() or
  // outputs() describes it; outputs overlap nothing.
  void run(const void* const* arguments, const CallOptions& options = {}) const;

  // All as declared, with their strides, and with its typical value for a dynamic size.
  [[nodiscard]] const std::vector<Tensor>& inputs() const;
  [[nodiscard]] const std::vector<Tensor>& outputs() const;
  [[nodiscard]] std::size_t scratch_bytes() const;
  [[nodiscard]] Impl schedule() const;
  // How often it has generated code.
  [[nodiscard]] std::int64_t compile_count() const;

  // The Impl that a call with these arguments runs. Their shapes, strides and alignment decide it.
  [[nodiscard]] Impl schedule_for(std::span<const View> arguments) const;
  // The outputs that go with inputs of other shapes.
  [[nodiscard]] std::vector<Tensor> outputs_for(std::span<const View> inputs) const;

  // The program, its constants and a hand schedule; `load` compiles them for the machine that it runs on.
  [[nodiscard]] std::string save() const;
  static Kernel load(std::string_view saved);

 private:
  friend struct core::Internals;
  explicit Kernel(std::shared_ptr<const core::KernelState> state) : state_(std::move(state)) {}

  std::shared_ptr<const core::KernelState> state_;
};

// A kernel for a target that this machine cannot run compiles, and refuses to be called.
KIRSCH_API Kernel compile(const Program& program, const Options& options = {},
                          const Constants& constants = {});

}  // namespace kirsch

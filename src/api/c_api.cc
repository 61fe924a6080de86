#include <kirsch/kirsch.h>
#include "driver/recipe.h"

#include <kirsch/kirsch.hpp>

#include "arrays/views.h"

struct kirsch_options {
  std::map<std::string, std::int64_t> sizes;
  kirsch::Constants constants;
  kirsch::Options options;
};

struct kirsch_kernel {
  explicit kirsch_kernel(kirsch::Kernel compiled) : kernel(std::move(compiled)) {
    for (const auto* tensors : {&kernel.inputs(), &kernel.outputs()}) {
      for (const kirsch::Tensor& tensor : *tensors)
        declared.emplace_back(static_cast<void*>(nullptr), tensor);
    }
  }
  kirsch::Kernel kernel;
  std::vector<kirsch::View> declared;
};

struct kirsch_call_options final : kirsch::ThreadPool {
  void run(int count, void (*task)(void*, int), void* context) override {
    run_tasks(pool, count, task, context);
  }

  kirsch_run_tasks run_tasks = nullptr;
  void* pool = nullptr;
  kirsch::CallOptions options;  // Its pool is this object, or null.
};

namespace {

using kirsch::core::refuse;

thread_local std::string last_c_error;

kirsch_status fail_with(kirsch_status status, const char* message) noexcept {
  try {
    last_c_error = message;
  } catch (const std::bad_alloc&) {
    last_c_error = "out of memory";  // Fits the string's own bytes.
  }
  return status;
}

template <class Body>
kirsch_status status_of(Body body) noexcept {
  try {
    body();
    return KIRSCH_OK;
  } catch (const kirsch::UnscheduledSpecError& error) {
    return fail_with(KIRSCH_UNSCHEDULED, error.what());
  } catch (const kirsch::Error& error) {
    return fail_with(KIRSCH_REFUSED, error.what());
  } catch (const std::bad_alloc&) {
    return fail_with(KIRSCH_REFUSED, "out of memory");
  } catch (const std::exception& error) {
    return fail_with(KIRSCH_INTERNAL, error.what());
  }
}

template <class T>
T* not_null(T* pointer, const char* name) {
  if (pointer == nullptr) refuse("'{}' is NULL", name);
  return pointer;
}

// C may put any number in an enum, which C++ may not read as one.
template <class Enum>
unsigned number_in(const Enum& value) {
  unsigned number = 0;
  static_assert(sizeof(value) == sizeof(number));
  std::memcpy(&number, &value, sizeof(number));
  return number;
}

kirsch::View from_c(const kirsch_view& view) {
  if (number_in(view.type) > KIRSCH_C128) refuse("{} is not an element type", number_in(view.type));
  if (view.rank > 0) not_null(view.shape, "shape");
  return {view.data,
          static_cast<kirsch::DType>(view.type),
          {view.shape, view.rank},
          {view.byte_strides, view.byte_strides != nullptr ? view.rank : 0}};
}

kirsch::CallOptions from_c(const kirsch_call_options* options) {
  return options != nullptr ? options->options : kirsch::CallOptions{};
}

std::string print_as(const kirsch::Impl& impl, kirsch_format format, const char* name) {
  switch (format) {
    case KIRSCH_FORMAT_C:
      return impl.emit(kirsch::Format::C, name);
    case KIRSCH_FORMAT_C_HEADER:
      return impl.emit(kirsch::Format::CHeader, name);
    case KIRSCH_FORMAT_ASM:
      return impl.emit(kirsch::Format::Asm, name);
    case KIRSCH_FORMAT_IR:
      return impl.emit(kirsch::Format::Ir, name);
    case KIRSCH_FORMAT_TABLE:
      return impl.table();
    case KIRSCH_FORMAT_CHAIN:
      return impl.chain();
    case KIRSCH_FORMAT_HTML:
      return impl.explain();
  }
  KIRSCH_UNREACHABLE();
}

char* copy_for_c(const std::string& bytes) {
  void* const copy = std::malloc(bytes.size() + 1);
  if (copy == nullptr) throw std::bad_alloc();
  return static_cast<char*>(std::memcpy(copy, bytes.c_str(), bytes.size() + 1));
}

template <class MakeProgram>
kirsch_status compile_for_c(MakeProgram make_program, const kirsch_options* options, kirsch_kernel** kernel) {
  return status_of([&] {
    not_null(kernel, "kernel");
    const kirsch_options chosen = options != nullptr ? *options : kirsch_options{};
    *kernel =
        new kirsch_kernel(kirsch::compile(make_program(chosen.sizes), chosen.options, chosen.constants));
  });
}

}  // namespace

const char* kirsch_last_error(void) { return last_c_error.c_str(); }
const char* kirsch_version(void) { return kirsch::version(); }

kirsch_status kirsch_set_num_threads(int count) {
  return status_of([&] { kirsch::set_num_threads(count); });
}

kirsch_status kirsch_options_create(kirsch_options** options) {
  return status_of([&] {
    not_null(options, "options");
    *options = new kirsch_options;
  });
}

void kirsch_options_destroy(kirsch_options* options) { delete options; }

kirsch_status kirsch_options_set_size(kirsch_options* options, const char* name, int64_t value) {
  return status_of([&] { not_null(options, "options")->sizes[not_null(name, "name")] = value; });
}

kirsch_status kirsch_options_set_constant(kirsch_options* options, const char* name,
                                          const kirsch_view* value) {
  return status_of([&] {
    not_null(options, "options")
        ->constants.insert_or_assign(not_null(name, "name"),
                                     kirsch::Constant{from_c(*not_null(value, "value"))});
  });
}

kirsch_status kirsch_options_set_target(kirsch_options* options, const char* name_or_path) {
  return status_of(
      [&] { not_null(options, "options")->options.target = not_null(name_or_path, "name_or_path"); });
}

kirsch_status kirsch_options_set_math(kirsch_options* options, const char* name) {
  return status_of(
      [&] { not_null(options, "options")->options.math = kirsch::core::math_named(not_null(name, "name")); });
}

kirsch_status kirsch_options_set_threads(kirsch_options* options, int count) {
  return status_of([&] { not_null(options, "options")->options.threads = count; });
}

kirsch_status kirsch_options_set_schedule(kirsch_options* options, const char* chain) {
  return status_of([&] { not_null(options, "options")->options.schedule = not_null(chain, "chain"); });
}

kirsch_status kirsch_options_set_cache(kirsch_options* options, const char* path_or_off) {
  return status_of(
      [&] { not_null(options, "options")->options.cache = not_null(path_or_off, "path_or_off"); });
}

kirsch_status kirsch_options_set_tune_seconds(kirsch_options* options, double seconds) {
  return status_of([&] { not_null(options, "options")->options.tune_seconds = seconds; });
}

kirsch_status kirsch_compile(const char* kir_source, const kirsch_options* options, kirsch_kernel** kernel) {
  const auto make_program = [&](const auto& sizes) {
    return kirsch::Program::kir(not_null(kir_source, "kir_source"), sizes);
  };
  return compile_for_c(make_program, options, kernel);
}

kirsch_status kirsch_compile_einsum(const char* subscripts, const kirsch_view* operands, size_t count,
                                    const kirsch_options* options, kirsch_kernel** kernel) {
  const auto make_program = [&](const auto& sizes) {
    if (!sizes.empty()) refuse("an einsum has no size named '{}'", sizes.begin()->first);
    std::vector<kirsch::Tensor> tensors;
    for (size_t n = 0; n < count; ++n) {
      const kirsch::View view = from_c(not_null(operands, "operands")[n]);
      kirsch::core::TensorInfo info =
          kirsch::core::tensor_info_of({{view.shape().begin(), view.shape().end()}, "", view.type()});
      info.layout = kirsch::core::layout_of(view, info).value_or(info.layout);
      tensors.push_back(kirsch::core::describe_tensor(info));
    }
    return kirsch::Program::einsum(not_null(subscripts, "subscripts"), tensors);
  };
  return compile_for_c(make_program, options, kernel);
}

void kirsch_kernel_destroy(kirsch_kernel* kernel) { delete kernel; }

size_t kirsch_kernel_input_count(const kirsch_kernel* kernel) {
  return kernel != nullptr ? kernel->kernel.inputs().size() : 0;
}
size_t kirsch_kernel_output_count(const kirsch_kernel* kernel) {
  return kernel != nullptr ? kernel->kernel.outputs().size() : 0;
}
size_t kirsch_kernel_scratch_bytes(const kirsch_kernel* kernel) {
  return kernel != nullptr ? kernel->kernel.scratch_bytes() : 0;
}

int64_t kirsch_kernel_compile_count(const kirsch_kernel* kernel) {
  return kernel != nullptr ? kernel->kernel.compile_count() : 0;
}

kirsch_status kirsch_kernel_argument(const kirsch_kernel* kernel, size_t number, const char** name,
                                     kirsch_view* view) {
  return status_of([&] {
    const size_t count = not_null(kernel, "kernel")->declared.size();
    if (number >= count) refuse("the kernel has {} arguments, so there is no number {}", count, number);
    const auto& inputs = kernel->kernel.inputs();
    const kirsch::Tensor& tensor =
        number < inputs.size() ? inputs[number] : kernel->kernel.outputs()[number - inputs.size()];
    if (name != nullptr) *name = tensor.name.c_str();
    if (view == nullptr) return;
    *view = {nullptr, static_cast<kirsch_dtype>(tensor.type), tensor.shape.size(), tensor.shape.data(),
             kernel->declared[number].byte_strides().data()};
  });
}

kirsch_status kirsch_call_options_create(kirsch_call_options** options) {
  return status_of([&] {
    not_null(options, "options");
    *options = new kirsch_call_options;
  });
}

void kirsch_call_options_destroy(kirsch_call_options* options) { delete options; }

kirsch_status kirsch_call_options_set_scratch(kirsch_call_options* options, void* scratch, size_t bytes) {
  return status_of([&] {
    not_null(options, "options")->options.scratch = {static_cast<std::byte*>(scratch),
                                                     scratch != nullptr ? bytes : 0};
  });
}

kirsch_status kirsch_call_options_set_pool(kirsch_call_options* options, kirsch_run_tasks run_tasks,
                                           void* pool) {
  return status_of([&] {
    not_null(options, "options")->run_tasks = run_tasks;
    options->pool = pool;
    options->options.pool = run_tasks != nullptr ? options : nullptr;
  });
}

kirsch_status kirsch_kernel_call(const kirsch_kernel* kernel, const kirsch_view* arguments, size_t count,
                                 const kirsch_call_options* options) {
  return status_of([&] {
    kirsch::core::SmallVector<kirsch::View, 24> views;
    for (size_t n = 0; n < count; ++n) views.push_back(from_c(not_null(arguments, "arguments")[n]));
    not_null(kernel, "kernel")->kernel({views.data(), views.size()}, from_c(options));
  });
}

kirsch_status kirsch_kernel_run(const kirsch_kernel* kernel, const void* const* arguments,
                                const kirsch_call_options* options) {
  return status_of([&] { kernel->kernel.run(arguments, from_c(options)); });
}

kirsch_status kirsch_kernel_print(const kirsch_kernel* kernel, kirsch_format format, const char* name,
                                  char** text) {
  return status_of([&] {
    not_null(text, "text");
    if (number_in(format) > KIRSCH_FORMAT_HTML) refuse("{} is not a format", number_in(format));
    const kirsch::Impl impl = not_null(kernel, "kernel")->kernel.schedule();
    *text = copy_for_c(print_as(impl, format, name != nullptr ? name : "kernel"));
  });
}

kirsch_status kirsch_kernel_save(const kirsch_kernel* kernel, void** saved, size_t* bytes) {
  return status_of([&] {
    not_null(saved, "saved");
    not_null(bytes, "bytes");
    const std::string content = not_null(kernel, "kernel")->kernel.save();
    *saved = copy_for_c(content);
    *bytes = content.size();
  });
}

kirsch_status kirsch_kernel_load(const void* saved, size_t bytes, kirsch_kernel** kernel) {
  return status_of([&] {
    not_null(kernel, "kernel");
    *kernel =
        new kirsch_kernel(kirsch::Kernel::load({static_cast<const char*>(not_null(saved, "saved")), bytes}));
  });
}

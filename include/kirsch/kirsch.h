#ifndef KIRSCH_KIRSCH_H
#define KIRSCH_KIRSCH_H

/* Kirsch's C API. Each function that can fail returns a status, and leaves its results as they were if it
   does. A kernel may be used from any number of threads at once. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Later versions may add values to the end of any enum here. */
typedef enum kirsch_status {
  KIRSCH_OK = 0,
  KIRSCH_REFUSED = 1,     /* Bad input, or no memory. */
  KIRSCH_UNSCHEDULED = 2, /* The schedule has a hole. */
  KIRSCH_INTERNAL = 3     /* A fault of Kirsch's own. */
} kirsch_status;

/* Why this thread's last failed call failed. The text lasts until its next one. */
const char* kirsch_last_error(void);
const char* kirsch_version(void);
/* The threads that kernels use unless their options say otherwise. 0 restores the default. */
kirsch_status kirsch_set_num_threads(int count);

typedef enum kirsch_dtype {
  KIRSCH_BOOL,
  KIRSCH_I8,
  KIRSCH_I16,
  KIRSCH_I32,
  KIRSCH_I64,
  KIRSCH_U8,
  KIRSCH_U16,
  KIRSCH_U32,
  KIRSCH_U64,
  KIRSCH_F16,
  KIRSCH_BF16,
  KIRSCH_F32,
  KIRSCH_F64,
  KIRSCH_C64, /* Two floats, the real part first. */
  KIRSCH_C128 /* Two doubles. */
} kirsch_dtype;

/* An array in the caller's memory. */
typedef struct kirsch_view {
  void* data; /* The first element. */
  kirsch_dtype type;
  size_t rank;
  const int64_t* shape;
  const int64_t* byte_strides; /* NULL means row-major. */
} kirsch_view;

/* How to compile. Wherever options are taken, NULL means the defaults. */
typedef struct kirsch_options kirsch_options;
kirsch_status kirsch_options_create(kirsch_options** options);
void kirsch_options_destroy(kirsch_options* options);
kirsch_status kirsch_options_set_size(kirsch_options* options, const char* name, int64_t value);
/* The memory is read when a kernel is compiled, and copied. */
kirsch_status kirsch_options_set_constant(kirsch_options* options, const char* name,
                                          const kirsch_view* value);
kirsch_status kirsch_options_set_target(kirsch_options* options, const char* name_or_path);
kirsch_status kirsch_options_set_threads(kirsch_options* options, int count);
/* "default"; "strict" to fuse no multiply-add outside a sum; or "fast" to allow Winograd's convolution, and
 * assume no NaN, and no infinity in a convolution. */
kirsch_status kirsch_options_set_math(kirsch_options* options, const char* name);
kirsch_status kirsch_options_set_schedule(kirsch_options* options, const char* chain);
kirsch_status kirsch_options_set_cache(kirsch_options* options, const char* path_or_off);
kirsch_status kirsch_options_set_tune_seconds(kirsch_options* options, double seconds);

/* A kernel's arguments are its inputs and then its outputs, each in the order of their declarations. */
typedef struct kirsch_kernel kirsch_kernel;
kirsch_status kirsch_compile(const char* kir_source, const kirsch_options* options, kirsch_kernel** kernel);
/* Only the operands' types, shapes and strides are read. */
kirsch_status kirsch_compile_einsum(const char* subscripts, const kirsch_view* operands, size_t count,
                                    const kirsch_options* options, kirsch_kernel** kernel);
void kirsch_kernel_destroy(kirsch_kernel* kernel);

size_t kirsch_kernel_input_count(const kirsch_kernel* kernel);
size_t kirsch_kernel_output_count(const kirsch_kernel* kernel);
size_t kirsch_kernel_scratch_bytes(const kirsch_kernel* kernel);
/* How often it has generated code. */
int64_t kirsch_kernel_compile_count(const kirsch_kernel* kernel);
/* An argument as it is declared, with no data. What the results point to lasts as long as the kernel.
   Either may be NULL. */
kirsch_status kirsch_kernel_argument(const kirsch_kernel* kernel, size_t number, const char** name,
                                     kirsch_view* view);

/* How to call. Wherever these are taken, NULL means a borrowed scratch buffer and Kirsch's own threads.
   Calls may share options that have no scratch. */
typedef struct kirsch_call_options kirsch_call_options;
kirsch_status kirsch_call_options_create(kirsch_call_options** options);
void kirsch_call_options_destroy(kirsch_call_options* options);
/* 64-byte aligned, or NULL. Without enough of it, a call borrows a buffer. */
kirsch_status kirsch_call_options_set_scratch(kirsch_call_options* options, void* scratch, size_t bytes);
/* Calls `task(context, n)` once for each n below `count`, on any threads, and returns when all have. */
typedef void (*kirsch_run_tasks)(void* pool, int count, void (*task)(void* context, int n), void* context);
/* The caller's own threads: `run_tasks` is given `pool`. A NULL `run_tasks` restores Kirsch's. */
kirsch_status kirsch_call_options_set_pool(kirsch_call_options* options, kirsch_run_tasks run_tasks,
                                           void* pool);

/* Checks the arguments, and takes any strides, alignment and overlap of outputs with inputs. */
kirsch_status kirsch_kernel_call(const kirsch_kernel* kernel, const kirsch_view* arguments, size_t count,
                                 const kirsch_call_options* options);
/* Checks nothing. Each argument is its first element's address, and is 64-byte aligned and as declared;
   outputs overlap nothing. */
kirsch_status kirsch_kernel_run(const kirsch_kernel* kernel, const void* const* arguments,
                                const kirsch_call_options* options);

typedef enum kirsch_format {
  KIRSCH_FORMAT_C,
  KIRSCH_FORMAT_C_HEADER,
  KIRSCH_FORMAT_ASM,
  KIRSCH_FORMAT_IR,
  KIRSCH_FORMAT_TABLE,
  KIRSCH_FORMAT_CHAIN,
  KIRSCH_FORMAT_HTML
} kirsch_format;

/* `name` is the C function's, or NULL. The caller frees `*text`, as `*saved` below, with free(). */
kirsch_status kirsch_kernel_print(const kirsch_kernel* kernel, kirsch_format format, const char* name,
                                  char** text);
kirsch_status kirsch_kernel_save(const kirsch_kernel* kernel, void** saved, size_t* bytes);
/* Compiles a saved kernel for this machine. */
kirsch_status kirsch_kernel_load(const void* saved, size_t bytes, kirsch_kernel** kernel);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif

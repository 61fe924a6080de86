#include <gmock/gmock.h>
#include <kirsch/kirsch.h>

#include <atomic>
#include <cmath>
#include <kirsch/kirsch.hpp>
#include <numeric>
#include <set>

#include "api/internals.h"
#include "arrays/overlap.h"
#include "arrays/views.h"
#include "call/in_place.h"
#include "call/kernel_state.h"
#include "code/code_cache.h"
#include "runtime/scratch.h"
#include "support/random.h"

namespace {
std::atomic<long> allocations{0};
}  // namespace

// These count allocations. Every form that the deletes below can meet must come from malloc.
[[gnu::weak]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes + 1);
}
[[gnu::weak]] void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::weak]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::weak]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace kirsch {
namespace {

using core::i64;

template <class Body>
std::string refusal_of(Body body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was refused";
}

#define EXPECT_REFUSAL(statement, words)                          \
  do {                                                            \
    const std::string message = refusal_of([&] { statement; });   \
    EXPECT_NE(message.find(words), std::string::npos) << message; \
  } while (false)

// Aligned floats: small whole numbers, so that sums are exact.
class Floats {
 public:
  explicit Floats(i64 count) : buffer_(count * sizeof(float)), count_(count) {
    for (i64 i = 0; i < count; ++i) data()[i] = static_cast<float>((i * 7 % 5) - 2);
  }
  [[nodiscard]] float* data() const { return reinterpret_cast<float*>(buffer_.data()); }
  [[nodiscard]] std::vector<float> values() const { return {data(), data() + count_}; }

 private:
  core::AlignedBuffer buffer_;
  i64 count_;
};

struct Product {
  i64 m;
  i64 k;
  i64 n;
  Floats left{m * k};
  Floats right{k * n};
  Floats output{m * n};

  [[nodiscard]] std::vector<View> views() const {
    return {View(left.data(), {m, k}), View(right.data(), {k, n}), View(output.data(), {m, n})};
  }
  // Also spoils the output, so that the next call has to write it again.
  [[nodiscard]] bool is_right() const {
    bool is_equal = true;
    for (i64 at = 0; at < m * n; ++at) {
      float sum = 0;
      for (i64 r = 0; r < k; ++r) sum += left.data()[(at / n * k) + r] * right.data()[(r * n) + (at % n)];
      is_equal = std::exchange(output.data()[at], NAN) == sum && is_equal;
    }
    return is_equal;
  }
};

const char* const matmul_source = R"(
size M = 8, K = 4, N = 8
input left: f32[M, K]
input right: f32[K, N]
output out[m, n] = sum[k](left[m, k] * right[k, n]))";

const char* const dense_source = R"(
size M = 3, K = 4, N = 8
input left: f32[M, K]
const right: f32[K, N]
output out[m, n] = sum[k](left[m, k] * right[k, n]))";

TEST(Kernel, RunsCheckedBoundAndRaw) {
  const Kernel kernel = compile(Program::kir(matmul_source));
  const Product product{8, 4, 8};
  kernel(product.views());
  EXPECT_TRUE(product.is_right());
  kernel.bind(product.views())();
  EXPECT_TRUE(product.is_right());
  const void* addresses[] = {product.left.data(), product.right.data(), product.output.data()};
  kernel.run(addresses);
  EXPECT_TRUE(product.is_right());
  EXPECT_EQ(kernel.outputs(), (std::vector<Tensor>{{{8, 8}, "out", DType::F32, {8, 1}}}));
}

TEST(Kernel, FollowsShapesButNotGivenSizes) {
  const Kernel kernel = compile(Program::kir(matmul_source, {{"K", 5}}));
  const Product product{3, 5, 17};
  const std::vector<View> views = product.views();
  EXPECT_EQ(kernel.outputs_for({views.data(), 2})[0].shape, (std::vector<i64>{3, 17}));
  kernel(views);
  EXPECT_TRUE(product.is_right());
  EXPECT_REFUSAL(kernel(Product{3, 6, 17}.views()), "left");
}

TEST(Kernel, RefusesWrongArguments) {
  const Kernel kernel = compile(Program::kir(matmul_source));
  const Product product{8, 4, 8};
  const View left = product.views()[0];
  const View right = product.views()[1];
  float* const out = product.output.data();
  EXPECT_REFUSAL(kernel({left, right}), "takes 3 arguments");
  EXPECT_REFUSAL(kernel({left, right, View(out, {8, 7})}),
                 "output 'out' must have the shape [8, 8], but the array has [8, 7]");
  EXPECT_REFUSAL(kernel({left, right, View(reinterpret_cast<int*>(out), {8, 8})}),
                 "must be f32, but the array is i32");
  EXPECT_REFUSAL(kernel({left, right, View(static_cast<const float*>(out), {8, 8})}),
                 "output 'out' is read-only");
  EXPECT_REFUSAL(kernel({left, right, View(out, {8, 8}, {16, 4})}), "overlaps itself");
  EXPECT_REFUSAL(kernel({left, right, View(static_cast<float*>(nullptr), {8, 8})}), "null pointer");
  EXPECT_REFUSAL(kernel({left, right, View(out, {8, 8}, {i64{1} << 62, 4})}), "overflows 64 bits");
  EXPECT_REFUSAL(View(out, {-1}), "negative extent");
  EXPECT_REFUSAL(kernel(product.views(), {.scratch = {reinterpret_cast<std::byte*>(out + 1), 8}}),
                 "aligned to 64");
  EXPECT_REFUSAL(compile(Program::kir(matmul_source), {.threads = -1}), "threads is -1");
}

TEST(Kernel, AllocatesNothingGivenItsScratch) {
  const Product product{64, 96, 80};
  const long at_start = allocations;
  const Kernel kernel =
      compile(Program::kir(matmul_source, {{"M", 64}, {"K", 96}, {"N", 80}}),
              {.threads = 1, .schedule = "move_right(\"l2\", layout=\"col_major\").search()"});
  if (allocations == at_start) GTEST_SKIP() << "a sanitizer has replaced operator new";
  ASSERT_GT(kernel.scratch_bytes(), 0U);
  const core::AlignedBuffer scratch(kernel.scratch_bytes());
  const std::vector<View> views = product.views();
  const long before = allocations;
  kernel(views, {.scratch = {scratch.data(), kernel.scratch_bytes()}});
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(product.is_right());
}

TEST(Kernel, UsesTheCallersPool) {
  struct Backwards : ThreadPool {
    int tasks = 0;
    void run(int count, void (*task)(void*, int), void* context) override {
      tasks += count;
      while (count > 0) task(context, --count);
    }
  } pool;
  const Product product{8, 4, 8};
  const Kernel kernel =
      compile(Program::kir(matmul_source), {.threads = 2, .schedule = "tile(m=4, parallel=true).search()"});
  kernel(product.views(), {.pool = &pool});
  EXPECT_EQ(pool.tasks, 2);
  EXPECT_TRUE(product.is_right());
}

TEST(Kernel, ANewLengthInASizeClassEmitsNothing) {
  const Floats x(1000);
  const Floats y(1000);
  const Kernel kernel = compile(Program::expression("x * 3 - 11", {{{700}, "x"}}));
  kernel({View(x.data(), {700}), View(y.data(), {700})});
  EXPECT_EQ(kernel.compile_count(), 1);
  kernel({View(x.data(), {701}), View(y.data(), {701})});
  const i64 emitted = core::emitted_module_count();
  EXPECT_GT(emitted, 0);
  kernel({View(x.data(), {913}), View(y.data(), {913})});
  EXPECT_EQ(core::emitted_module_count(), emitted);
  EXPECT_EQ(kernel.compile_count(), 2);
  EXPECT_EQ(y.data()[912], (x.data()[912] * 3) - 11);
  EXPECT_EQ(y.data()[913], x.data()[913]);
}

TEST(Kernel, RunsInPlaceOnlyWhereEachElementIsReadFirst) {
  const auto is_in_place = [](const std::string& statements, int input, int output) {
    const Kernel kernel = compile(Program::kir("input x: f32[40, 40]\ninput y: f32[40, 40]\n" + statements));
    const core::Routine& routine = core::Internals::state(kernel).declared_routine();
    return core::can_run_in_place(routine.schedule(), routine.arguments()[input],
                                  routine.arguments()[2 + output]);
  };
  EXPECT_TRUE(is_in_place("output z[i, j] = x[i, j] - y[j, i]", 0, 0));
  EXPECT_FALSE(is_in_place("output z[i, j] = x[i, j] - y[j, i]", 1, 0));
  EXPECT_FALSE(is_in_place("output z[i, j] = x[i, j] - x[0, j]", 0, 0));
  EXPECT_FALSE(is_in_place("output z[i, j] = sum[k](x[i, k] * y[k, j])", 0, 0));
  EXPECT_TRUE(is_in_place("output s[i, j] = x[i, j] + y[i, j]\noutput d[i, j] = x[i, j] - y[i, j]", 0, 0));
}

TEST(Kernel, ReportsAFailedCheck) {
  const Kernel kernel =
      compile(Program::kir("input table: f32[4]\ninput ids: i32[2]\noutput y[i] = table[ids[i]]"));
  const float table[] = {1, 2, 3, 4};
  int ids[] = {-1, 2};
  float y[2];
  const BoundCall call = kernel.bind({View(table, {4}), View(ids, {2}), View(y, {2})});
  call();
  EXPECT_EQ(y[0], 4);
  ids[1] = 4;
  EXPECT_REFUSAL(call(), "table");
}

TEST(Kernel, ForAnotherProcessorEmitsButDoesNotRun) {
  const char* const foreign = core::running_isa(core::toy_target()) == core::Isa::Neon ? "avx2" : "neon";
  const Kernel kernel = compile(Program::kir(matmul_source), {.target = foreign});
  EXPECT_NE(kernel.schedule().emit(Format::CHeader, "multiply").find("multiply_scratch_bytes"),
            std::string::npos);
  EXPECT_REFUSAL(kernel(Product{8, 4, 8}.views()), "this processor cannot run a kernel for");
}

TEST(Kernel, RunsThroughTheCCompiler) {
  const Product product{8, 4, 8};
  compile(Program::kir(matmul_source), {.target = "generic"})(product.views());
  EXPECT_TRUE(product.is_right());
}

TEST(Constants, AreCopiedUnlessTheyHaveAnOwner) {
  const Product product{5, 4, 8};
  const std::vector<View> views = product.views();
  const auto owner = std::make_shared<Floats>(32);
  const View weights(owner->data(), {4, 8});
  const std::string packing = "move_right(\"l2\", layout=\"col_major\").search()";
  const Kernel copying = compile(Program::kir(dense_source), {.schedule = packing}, {{"right", {weights}}});
  const Kernel referring =
      compile(Program::kir(dense_source), {.schedule = packing}, {{"right", {weights, owner}}});
  EXPECT_GT(owner.use_count(), 1);
  owner->data()[3] = 100;
  copying({views[0], views[2]});
  EXPECT_TRUE(product.is_right());
  EXPECT_REFUSAL(static_cast<void>(referring.save()), "constant 'right' has changed");
}

TEST(Constants, AreCheckedAndScanned) {
  const Program program = Program::kir(dense_source);
  const Floats weights(32);
  const Constant value{View(weights.data(), {4, 8})};
  EXPECT_REFUSAL(compile(program), "constant 'right' has no value");
  EXPECT_REFUSAL(compile(program, {}, {{"right", value}, {"left", value}}),
                 "given for 'left', but the program has no constant");
  const auto is_finite = [&] {
    return core::Internals::state(compile(program, {}, {{"right", value}})).constants().tensor(0).is_finite;
  };
  weights.data()[30] = std::numeric_limits<float>::max();
  EXPECT_TRUE(is_finite());
  weights.data()[31] = -INFINITY;
  EXPECT_FALSE(is_finite());
}

TEST(SavedKernel, LoadsOrNamesItsDamage) {
  const Product product{3, 4, 8};
  const std::vector<View> views = product.views();
  const Kernel kernel =
      compile(Program::kir(dense_source), {.target = "toy", .schedule = "tile(2, 2).complete()"},
              {{"right", {views[1]}}});
  const std::string saved = kernel.save();
  const Kernel loaded = Kernel::load(saved);
  EXPECT_EQ(loaded.schedule().table(), kernel.schedule().table());
  loaded({views[0], views[2]});
  EXPECT_TRUE(product.is_right());

  for (std::size_t at = 0; at < saved.size(); ++at) {
    std::string changed = saved;
    changed[at] ^= 4;
    EXPECT_REFUSAL(Kernel::load(changed), at < 8    ? "not a saved Kirsch kernel"
                                          : at < 16 ? "format version"
                                                    : "damaged");
    EXPECT_REFUSAL(Kernel::load(saved.substr(0, at)), at < 8 ? "not a saved Kirsch kernel" : "cut short");
  }
}

TEST(Overlap, MatchesEnumeration) {
  static std::byte memory[1024];
  for (core::u64 seed = core::first_test_seed(); seed < core::first_test_seed() + (2000 * core::test_scale());
       ++seed) {
    core::Random random(seed);
    const auto random_view = [&] {
      std::vector<i64> shape(random.between(0, 3));
      std::vector<i64> strides(shape.size());
      for (i64& extent : shape) extent = random.between(random.chance(0.1) ? 0 : 1, 4);
      for (i64& stride : strides) stride = random.between(-24, 24);
      return View(memory + random.between(480, 540), random.pick({DType::U8, DType::I16, DType::F32}), shape,
                  strides);
    };
    const auto bytes_in = [](const View& view) {
      std::vector<i64> bytes(core::bytes_of(view.type()));
      std::iota(bytes.begin(), bytes.end(), static_cast<std::byte*>(view.data()) - memory);
      for (std::size_t d = 0; d < view.shape().size(); ++d) {
        for (const i64 byte : std::exchange(bytes, {})) {
          for (i64 i = 0; i < view.shape()[d]; ++i) bytes.push_back(byte + (i * view.byte_strides()[d]));
        }
      }
      return bytes;
    };
    const View a = random_view();
    const View b = random_view();
    const std::vector<i64> of_a = bytes_in(a);
    const std::set<i64> distinct(of_a.begin(), of_a.end());
    const auto answer = [](bool is_shared) { return is_shared ? core::Overlap::Yes : core::Overlap::No; };
    ASSERT_EQ(core::overlap_within(a), answer(distinct.size() < of_a.size())) << "seed " << seed;
    ASSERT_EQ(core::overlap_between(a, b),
              answer(std::ranges::any_of(bytes_in(b), [&](i64 byte) { return distinct.contains(byte); })))
        << "seed " << seed;
  }
}

TEST(Scheduling, ChainsOperatorsAndNodes) {
  const Impl start = Matmul({{8, 4}, "lhs"}, {{4, 8}, "rhs"}, {.target = "toy"});
  EXPECT_THAT([&] { static_cast<void>(start.cost()); },
              testing::ThrowsMessage<UnscheduledSpecError>(testing::HasSubstr("hole")));
  EXPECT_THAT([&] { static_cast<void>(start.compile()); },
              testing::ThrowsMessage<UnscheduledSpecError>(testing::HasSubstr("hole")));
  EXPECT_EQ(start.search().cost(), 3200);
  EXPECT_EQ(start.search().peak(), (std::vector<i64>{128, 0}));

  const Impl chained = start.tile(2, 2).move_left(0).move_right(0, {.layout = "col_major"}).complete();
  const Node nodes =
      TileLoop({{"m", 2}, {"n", 2}}, Move("lhs", 0, Move("rhs", 0, {}, {.layout = "col_major"})));
  EXPECT_EQ(start.apply(nodes).complete().table(), chained.table());
  EXPECT_EQ(start.apply(chained.chain()).cost(), chained.cost());
  const Product product{8, 4, 8};
  chained.compile()(product.views());
  EXPECT_TRUE(product.is_right());
  EXPECT_REFUSAL(static_cast<void>(start.tile(9, 2)), "tile");
  EXPECT_REFUSAL(Compose({chained}), "already scheduled");
  EXPECT_REFUSAL(Pipeline({"t"}, 1, {TileLoop({2}), Leaf()}), "must end in a Leaf");
}

TEST(CApi, CompilesCallsAndSaves) {
  const Product product{5, 4, 8};
  const i64 shapes[][2] = {{5, 4}, {4, 8}, {5, 8}};
  const kirsch_view weights{product.right.data(), KIRSCH_F32, 2, shapes[1], nullptr};
  const kirsch_view arguments[] = {{product.left.data(), KIRSCH_F32, 2, shapes[0], nullptr},
                                   {product.output.data(), KIRSCH_F32, 2, shapes[2], nullptr}};
  kirsch_options* options = nullptr;
  ASSERT_EQ(kirsch_options_create(&options), KIRSCH_OK);
  kirsch_options_set_size(options, "M", 5);
  kirsch_options_set_constant(options, "right", &weights);
  kirsch_kernel* kernel = nullptr;
  kirsch_options_set_schedule(options, "tile(2, 2)");
  EXPECT_EQ(kirsch_compile(dense_source, options, &kernel), KIRSCH_UNSCHEDULED);
  EXPECT_EQ(kirsch_options_set_math(options, "exact"), KIRSCH_REFUSED);
  EXPECT_STREQ(kirsch_last_error(), "math is 'exact'; it must be default, strict or fast");
  EXPECT_EQ(kirsch_options_set_math(options, "strict"), KIRSCH_OK);
  kirsch_options_set_threads(options, 2);
  kirsch_options_set_schedule(options, "tile(n=4, parallel=true).search()");
  ASSERT_EQ(kirsch_compile(dense_source, options, &kernel), KIRSCH_OK) << kirsch_last_error();
  kirsch_options_destroy(options);
  EXPECT_EQ(kirsch_kernel_compile_count(kernel), 1);

  const char* name = nullptr;
  kirsch_view declared{};
  ASSERT_EQ(kirsch_kernel_argument(kernel, 1, &name, &declared), KIRSCH_OK);
  EXPECT_STREQ(name, "out");
  EXPECT_EQ(declared.byte_strides[0], 32);
  int tasks = 0;
  const auto run_tasks = [](void* pool, int count, void (*task)(void*, int), void* context) {
    for (int n = 0; n < count; ++n, ++*static_cast<int*>(pool)) task(context, n);
  };
  kirsch_call_options* call_options = nullptr;
  ASSERT_EQ(kirsch_call_options_create(&call_options), KIRSCH_OK);
  kirsch_call_options_set_pool(call_options, run_tasks, &tasks);
  EXPECT_EQ(kirsch_kernel_call(kernel, arguments, 2, call_options), KIRSCH_OK);
  EXPECT_EQ(tasks, 2);
  EXPECT_TRUE(product.is_right());
  kirsch_call_options_set_scratch(call_options, product.left.data() + 1, 8);
  EXPECT_EQ(kirsch_kernel_call(kernel, arguments, 2, call_options), KIRSCH_REFUSED);
  EXPECT_STREQ(kirsch_last_error(), "the scratch buffer must be aligned to 64 bytes");
  kirsch_call_options_destroy(call_options);
  EXPECT_EQ(kirsch_kernel_call(kernel, nullptr, 2, nullptr), KIRSCH_REFUSED);
  EXPECT_STREQ(kirsch_last_error(), "'arguments' is NULL");

  char* chain = nullptr;
  ASSERT_EQ(kirsch_kernel_print(kernel, KIRSCH_FORMAT_CHAIN, nullptr, &chain), KIRSCH_OK);
  EXPECT_TRUE(std::string_view(chain).starts_with("tile(")) << chain;
  std::free(chain);
  void* saved = nullptr;
  std::size_t bytes = 0;
  ASSERT_EQ(kirsch_kernel_save(kernel, &saved, &bytes), KIRSCH_OK);
  kirsch_kernel_destroy(kernel);
  ASSERT_EQ(kirsch_kernel_load(saved, bytes, &kernel), KIRSCH_OK);
  std::free(saved);
  const void* addresses[] = {product.left.data(), product.output.data()};
  EXPECT_EQ(kirsch_kernel_run(kernel, addresses, nullptr), KIRSCH_OK);
  EXPECT_TRUE(product.is_right());
  kirsch_kernel_destroy(kernel);

  const kirsch_view operands[] = {arguments[0], weights, arguments[1]};
  ASSERT_EQ(kirsch_compile_einsum("ik,kj", operands, 2, nullptr, &kernel), KIRSCH_OK);
  EXPECT_EQ(kirsch_kernel_call(kernel, operands, 3, nullptr), KIRSCH_OK);
  EXPECT_TRUE(product.is_right());
  kirsch_kernel_destroy(kernel);
}

}  // namespace
}  // namespace kirsch

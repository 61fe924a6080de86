#include "lower/carry_stores.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "ir/print.h"
#include "support/ir_interpreter.h"
#include "support/random.h"

namespace kirsch::core {
namespace {

// The body of a loop over an array of i32, which is the function's one parameter.
class LoopBody {
 public:
  static constexpr ir::Reg pointer{0};
  static constexpr int lanes = 4;

  // Places and strides are in elements. A `count` of 0 stands for a scalar access.
  ir::Vec load(i64 place, i64 count = 0, i64 stride = 1) {
    const ir::Vec loaded = vector();
    body.push_back(count == 0
                       ? ir::Statement{ir::ScalarLoad{loaded, {pointer, 4 * place}}}
                       : ir::Statement{ir::Load{loaded, {pointer, 4 * place}, 4 * stride, {0, {{}, count}}}});
    return loaded;
  }
  void store(ir::Vec value, i64 place, i64 count = 0, i64 stride = 1) {
    body.push_back(count == 0
                       ? ir::Statement{ir::ScalarStore{value, {pointer, 4 * place}}}
                       : ir::Statement{ir::Store{value, {pointer, 4 * place}, 4 * stride, {0, {{}, count}}}});
  }
  ir::Vec add(ir::Vec a, ir::Vec b) {
    const ir::Vec sum = vector();
    body.push_back({ir::Compute{sum, Op::Add, {a, b}}});
    return sum;
  }
  void advance(i64 elements) {
    body.push_back({ir::Arithmetic{pointer, ir::Arithmetic::Kind::Add, {pointer, 0}, {{}, 4 * elements}}});
  }

  // Returns how many loads are left in the loop.
  i64 carry_and_compare() {
    const std::vector<std::int32_t> expected = run({});
    const std::string original = ir::print(module({}));
    const ir::Block before = carry_stores(body, function_);
    EXPECT_EQ(run(before), expected) << original << ir::print(module(before));
    return std::ranges::count_if(body, [](const ir::Statement& statement) {
      return std::holds_alternative<ir::Load>(statement.node) ||
             std::holds_alternative<ir::ScalarLoad>(statement.node);
    });
  }

  ir::Block body;

 private:
  ir::Vec vector() {
    function_.vectors.push_back({DType::I32, lanes});
    return {static_cast<int>(function_.vectors.size()) - 1};
  }

  [[nodiscard]] ir::Module module(const ir::Block& before) const {
    ir::Function whole = function_;
    whole.body = before;
    whole.body.push_back({ir::Loop{{{}, 5}, body}});
    return {{whole}};
  }

  [[nodiscard]] std::vector<std::int32_t> run(const ir::Block& before) const {
    Random random(0);
    std::vector<std::int32_t> memory(100);
    for (std::int32_t& element : memory) element = static_cast<std::int32_t>(random.bits());
    EXPECT_FALSE(interpret_ir(module(before), {reinterpret_cast<u64>(&memory[50])}));
    return memory;
  }

  ir::Function function_{{"pointer"}, 1};
};

TEST(CarryStores, KeepsTheLastResultInARegister) {
  for (const i64 way : {1, -1}) {
    LoopBody loop;
    const ir::Vec last = loop.load(-way);
    loop.store(loop.add(last, loop.load(0)), 0);
    loop.advance(way);
    EXPECT_EQ(loop.carry_and_compare(), 1);
  }
}

TEST(CarryStores, CarriesTwoResultsThroughAnUnrolledBody) {
  LoopBody loop;
  for (const i64 place : {0, 1}) {
    const ir::Vec older = loop.load(place - 2);
    loop.store(loop.add(older, loop.load(place - 1)), place);
  }
  loop.advance(2);
  EXPECT_EQ(loop.carry_and_compare(), 0);
}

TEST(CarryStores, CarriesAVectorThatStaysInPlace) {
  LoopBody loop;
  const ir::Vec state = loop.load(0, 4);
  loop.store(loop.add(state, state), 0, 4);
  EXPECT_EQ(loop.carry_and_compare(), 0);
}

TEST(CarryStores, LoadsWhatWasPartlyOverwritten) {
  LoopBody loop;
  const ir::Vec state = loop.load(0, 4);
  loop.store(loop.add(state, state), 0, 4);
  loop.store(state, 2);
  EXPECT_EQ(loop.carry_and_compare(), 1);
}

TEST(CarryStores, LeavesABodyWithABranch) {
  LoopBody loop;
  const ir::Vec state = loop.load(0);
  loop.store(loop.add(state, state), 0);
  loop.body.push_back({ir::If{LoopBody::pointer, {{ir::ScalarStore{state, {LoopBody::pointer}}}}, {}}});
  EXPECT_EQ(loop.carry_and_compare(), 1);
}

TEST(CarryStores, ChangesNoResultOfRandomBodies) {
  i64 carried = 0;
  for (u64 seed = first_test_seed(); seed < first_test_seed() + (1000 * test_scale()) && !HasFailure();
       ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    LoopBody loop;
    const i64 usual_count = random.between(0, 4);
    const i64 stride = random.pick({1, 1, 2, -1});
    // What reads the lanes that a load leaves inactive is no concern of the pass.
    std::map<i64, std::vector<ir::Vec>> values;
    for (i64 left = random.between(2, 10); left > 0; --left) {
      const i64 count = random.chance(0.8) ? usual_count : random.between(0, 4);
      const i64 place = random.between(-2, 2);
      std::vector<ir::Vec>& known = values[count];
      if (known.empty() || random.chance(0.5)) {
        known.push_back(loop.load(place, count, stride));
        ++carried;
      } else {
        const ir::Vec sum = loop.add(known.back(), random.pick(known));
        loop.store(sum, place, count, stride);
        if (random.chance(0.3)) loop.body.push_back({ir::Compute{sum, Op::Add, {sum, sum}}});
      }
    }
    loop.advance(random.between(-2, 2));
    carried -= loop.carry_and_compare();
  }
  EXPECT_GT(carried, 200);
}

}  // namespace
}  // namespace kirsch::core

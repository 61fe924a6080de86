#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/arithmetic.h"

// A schedule as text: `tile(n=512).split(256).move_right("l2", layout=panels(n=64)).search()`.
namespace kirsch::core {

// panels(n=64): index names and widths.
using Panels = std::vector<std::pair<std::string, i64>>;

struct Argument {
  std::string keyword;  // Empty if given by position.
  std::variant<i64, bool, std::string, Panels> value;
};

// One scheduling operator, as the user wrote it:
//   tile, split (sizes by position or by index name; parallel=, balanced=, apart=, prefetch="a,b", unroll=,
//   peel=) move(operand, level), move_left, move_right, move_output, move_inputs, move_outputs (level;
//       layout="row_major"|"col_major"|panels(...), lanes="n", width=, prefetch=, accumulators=, stream=)
//   inline(tensor), pipeline(tensors..., level), fuse(), narrow(), merge(), leaf(), complete(), search()
//   arrange(), expose(), regions(rows=, parallel=), sweep(tensor, index=size, parallel=), scatter(parallel=),
//   recur(steps=, wave=, strip=, parallel=)
// A level is a number or a name, by position or as level=.
struct Step {
  std::string name;
  std::vector<Argument> arguments;
};

// Adds `keyword=True`, if it is set.
void add_flag(Step& step, const char* keyword, bool is_set);

// Removes a last `search()`, for callers that answer it from the database. Returns whether there was one.
bool take_final_search(std::vector<Step>& steps);

std::vector<Step> parse_chain(std::string_view text);
std::string print_step(const Step& step);
std::string print_chain(const std::vector<Step>& steps);

}  // namespace kirsch::core

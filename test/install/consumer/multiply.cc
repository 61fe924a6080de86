#include <cstdio>
#include <kirsch/kirsch.hpp>

int main() {
  const float a[] = {1, 2, 3, 4, 5, 6};
  const float b[] = {1, 0, 0, 1, 2, 2};
  float c[4] = {};
  const kirsch::Impl matmul = kirsch::Matmul({.shape = {2, 3}}, {.shape = {3, 2}});
  matmul.search().compile()({kirsch::View(a, {2, 3}), kirsch::View(b, {3, 2}), kirsch::View(c, {2, 2})});
  std::printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);

  // The library's exceptions must be caught by their types here, outside it.
  try {
    return static_cast<int>(matmul.cost());
  } catch (const kirsch::UnscheduledSpecError&) {
    std::puts("refused");
  }
}

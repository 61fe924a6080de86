// A dense layer from C++.
//   c++ -std=c++20 dense.cc $(pkg-config --cflags --libs kirsch)

#include <iostream>
#include <kirsch/kirsch.hpp>
#include <vector>

int main() {
  const char* source = R"(
    size M = 4, K = 256, N = 128
    input x: f32[M, K]
    const w: f32[K, N]
    output y[m, n] = relu(sum[k](x[m, k] * w[k, n]))
  )";
  const std::vector<float> x(4 * 256, 2);
  const std::vector<float> w(256 * 128, 0.5F);
  std::vector<float> y(4 * 128);
  try {
    const kirsch::Constants constants = {{"w", {kirsch::View(w.data(), {256, 128})}}};
    const kirsch::Kernel kernel = kirsch::compile(kirsch::Program::kir(source), {}, constants);
    kernel({kirsch::View(x.data(), {4, 256}), kirsch::View(y.data(), {4, 128})});
    std::cout << kernel.schedule().table() << "\ny[3, 127] = " << y.back() << '\n';
  } catch (const kirsch::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return y.back() == 256 ? 0 : 1;
}

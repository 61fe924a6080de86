// MKL and OpenBLAS export the same names, so each is opened privately at run time.

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include "machine.h"
#include "peers.h"

namespace bench {
namespace {

constexpr int row_major = 101, as_is = 111, transposed = 112;  // CBLAS's enumerations.

template <class Function>
Function* find_symbol(void* library, const std::string& name) {
  void* symbol = dlsym(library, name.c_str());
  if (symbol == nullptr) throw std::runtime_error("a peer lacks " + name);
  return reinterpret_cast<Function*>(symbol);
}

template <class T>
struct BlasCall {
  explicit BlasCall(const Problem& problem)
      : m(static_cast<int>(std::get<Matmul>(problem.shape).m)),
        k(static_cast<int>(std::get<Matmul>(problem.shape).k)),
        n(static_cast<int>(std::get<Matmul>(problem.shape).n)),
        a(static_cast<T*>(problem.left.data())),
        b(static_cast<T*>(problem.right.data())),
        c(static_cast<T*>(problem.output.data())) {}

  static std::string named(const char* prefix, const char* suffix) {
    return prefix + std::string(sizeof(T) == 4 ? "s" : "d") + suffix;
  }

  int m, k, n;
  T *a, *b, *c;
};

// gemm, and gemv where an operand is a vector.
template <class T>
std::vector<Contender> enter_cblas(void* library, const std::string& name, const BlasCall<T> p) {
  using Gemm = void(int, int, int, int, int, int, T, const T*, int, const T*, int, T, T*, int);
  using Gemv = void(int, int, int, int, T, const T*, int, const T*, int, T, T*, int);
  auto* gemm = find_symbol<Gemm>(library, p.named("cblas_", "gemm"));
  auto* gemv = find_symbol<Gemv>(library, p.named("cblas_", "gemv"));
  std::vector<Contender> entries{make_contender(name, Side::Peer, [=] {
    gemm(row_major, as_is, as_is, p.m, p.n, p.k, 1, p.a, p.k, p.b, p.n, 0, p.c, p.n);
  })};
  if (p.n == 1) {
    entries.push_back(make_contender(name + "-gemv", Side::Peer, [=] {
      gemv(row_major, as_is, p.m, p.k, 1, p.a, p.k, p.b, 1, 0, p.c, 1);
    }));
  } else if (p.m == 1) {
    entries.push_back(make_contender(name + "-gemv", Side::Peer, [=] {
      gemv(row_major, transposed, p.k, p.n, 1, p.b, p.n, p.a, 1, 0, p.c, 1);
    }));
  }
  return entries;
}

// As above, and MKL's run-time generator for small matrices where it accepts the shape.
template <class T>
std::vector<Contender> enter_mkl(void* library, const BlasCall<T> p) {
  using Create = int(void**, int, int, int, int, int, int, T, int, int, T, int);
  using Generated = void(void*, T*, T*, T*);
  std::vector<Contender> entries = enter_cblas(library, "mkl", p);
  void* made = nullptr;
  const int status = find_symbol<Create>(library, p.named("mkl_cblas_jit_create_", "gemm"))(
      &made, row_major, as_is, as_is, p.m, p.n, p.k, 1, p.k, p.n, 0, p.n);
  const std::shared_ptr<void> jitter(made, find_symbol<int(void*)>(library, "mkl_jit_destroy"));
  if (status == 0) {
    auto* kernel = find_symbol<Generated*(void*)>(library, p.named("mkl_jit_get_", "gemm_ptr"))(made);
    entries.push_back(make_contender("mkl-jit", Side::Peer, [=] { kernel(jitter.get(), p.a, p.b, p.c); }));
  }
  return entries;
}

// The word of `text` that follows `marker`.
std::string word_after(const std::string& text, const std::string& marker) {
  std::string word;
  std::istringstream(text.substr(text.find(marker) + marker.size())) >> word;
  return word;
}

}  // namespace

Peer load_mkl() {
  if (held_to_avx2()) setenv("MKL_ENABLE_INSTRUCTIONS", "AVX2", 1);
  void* library = dlopen("libmkl_rt.so", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return {"mkl"};
  std::array<char, 200> about{};
  find_symbol<void(char*, int)>(library, "MKL_Get_Version_String")(about.data(), about.size() - 1);
  return {"mkl", word_after(about.data(), "Version"), [=](const Problem& problem) -> std::vector<Contender> {
            if (!std::holds_alternative<Matmul>(problem.shape)) return {};
            find_symbol<void(int)>(library, "MKL_Set_Num_Threads")(problem.threads);
            return problem.precision == Precision::F32 ? enter_mkl(library, BlasCall<float>(problem))
                                                       : enter_mkl(library, BlasCall<double>(problem));
          }};
}

Peer load_openblas() {
  // Some machines set these for the sake of old builds, and they slow a current one.
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  if (held_to_avx2()) setenv("OPENBLAS_CORETYPE", "Haswell", 1);
  void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return {"openblas"};
  const std::string version = word_after(find_symbol<char*()>(library, "openblas_get_config")(), "OpenBLAS") +
                              "/" + find_symbol<char*()>(library, "openblas_get_corename")();
  return {"openblas", version, [=](const Problem& problem) -> std::vector<Contender> {
            if (!std::holds_alternative<Matmul>(problem.shape)) return {};
            find_symbol<void(int)>(library, "openblas_set_num_threads")(problem.threads);
            return problem.precision == Precision::F32
                       ? enter_cblas(library, "openblas", BlasCall<float>(problem))
                       : enter_cblas(library, "openblas", BlasCall<double>(problem));
          }};
}

}  // namespace bench

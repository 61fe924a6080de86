#include "fuzz/readers.h"

#include "base/read_file.h"
#include "cli/npy.h"
#include "front/builders.h"
#include "front/einsum.h"
#include "front/expression.h"
#include "front/kir.h"
#include "graph/complex_tensor.h"
#include "schedule/search.h"
#include "schedule/table.h"
#include "support/scratch_folder.h"
#include "target/target_file.h"

namespace kirsch::core {
namespace {

constexpr auto fuzzed_types = std::to_array(
    {DType::F32, DType::F64, DType::I8, DType::U32, DType::I64, DType::Bool, DType::F16, DType::U64});

void read_kir(std::string_view bytes) {
  const KirProgram program{std::string(bytes)};
  ShapesByName shapes;
  for (const TensorInfo& tensor : program.elaborate().tensors) {
    if (tensor.role == Role::Input) shapes[tensor.name] = typical_sizes(as_declared(tensor).shape);
  }
  static_cast<void>(program.infer_sizes(shapes));
}

// "ij,jk|23|34": the subscripts, then a shape for each operand, a digit for each extent. A letter sets the
// type.
void read_einsum(std::string_view bytes) {
  const std::string_view subscripts = bytes.substr(0, bytes.find('|'));
  std::vector<EinsumOperand> operands;
  for (const unsigned char c : bytes.substr(subscripts.size())) {
    if (c == '|') {
      operands.emplace_back();
    } else if (c >= '0' && c <= '9') {
      operands.back().shape.push_back(c - '0');
    } else {
      operands.back().type = fuzzed_types[c % fuzzed_types.size()];
    }
  }
  einsum_graph(subscripts, operands);
}

// A variable's first letter decides its type and shape.
void read_expression(std::string_view bytes) {
  const ArrayExpression expression{std::string(bytes)};
  const std::vector<Sizes> shapes = {{3, 4}, {4}, {2, 1, 4}, {}, {0, 1, 1, 1}};
  std::vector<ExpressionVariable> values;
  for (const std::string& name : expression.variables()) {
    const unsigned char letter = name[0];
    if (letter == 'w' || letter == 'k') {
      values.push_back({{}, letter == 'w' ? DType::F64 : DType::I64, true});
    } else {
      values.push_back({shapes[letter % shapes.size()], fuzzed_types[letter % fuzzed_types.size()]});
    }
  }
  static_cast<void>(expression.elaborate(values));
}

Schedule start_of(const char* source) {
  Graph graph = KirProgram(source).elaborate();
  graph.is_fast = true;
  return unscheduled(std::move(graph), typical_target(Isa::Avx2), 3);
}

// A chain must print as one that reads back, and be applied or refused by any program.
void read_chain(std::string_view bytes) {
  static const std::vector<Schedule> starts = {
      unscheduled(matmul_graph(MatmulSizes{7, 5, 9}), toy_target(), 1),
      unscheduled(matmul_graph(MatmulSizes{13, 9, 35}), typical_target(Isa::Avx2), 2),
      unscheduled(convnet_graph(), typical_target(Isa::Avx512), 2),
      start_of("dynamic N = 9\ninput x: f32[N, 10, 32]\nconst w: f32[3, 3, 32, 32]\n"
               "output y[h < N, v < 8, f] = sum[r, s, c](pad(x[h + r - 1, v + s, c], 0) * w[r, s, c, f])"),
      start_of("input a: f32[40]\noutput u[t < 5, i] = a[i] + pad(u[t - 1, i - 1], 0)"),
      start_of("input x: u8[6, 32]\nconst w: i8[32, 9]\nlet t[m, n] = sum[k](x[m, k] * w[k, n])\n"
               "output y[m, n] = where(m < n, t[m, n], 0)")};
  const std::vector<Step> steps = parse_chain(bytes);
  const std::string printed = print_chain(steps);
  try {
    KIRSCH_CHECK(print_chain(parse_chain(printed)) == printed);
  } catch (const Error&) {
    KIRSCH_UNREACHABLE();
  }
  for (const Schedule& start : starts) {
    try {
      print_table(apply_steps(start, steps));
    } catch (const Error&) {
      continue;
    }
  }
}

void read_npy(std::string_view bytes) {
  std::string copy(bytes);
  const File file(fmemopen(copy.data(), copy.size(), "rb"));
  if (!file) return;
  const NpyHeader header = read_npy_header(file.get(), "x.npy");
  const bool is_small = element_count(header.shape) <= 4096;
  const TensorInfo tensor =
      as_real(dense_tensor("x", header.type.value_or(DType::F32), is_small ? header.shape : Sizes{2}));
  std::vector<char> memory(typical_count(tensor.shape) * bytes_of(tensor.type));
  read_npy_data(file.get(), "x.npy", header, tensor, memory.data());
}

// A target that is accepted must print as one that reads back, and must let a search finish.
void read_target_file(std::string_view bytes) {
  const Target target = parse_target_file(bytes, "t.json");
  try {
    KIRSCH_CHECK(parse_target_file(print_target_file(target), "t.json") == target);
    const MatmulSizes sizes = target.model == Model::Toy ? MatmulSizes{2, 2, 2} : MatmulSizes{20, 30, 40};
    KIRSCH_CHECK(summarize(search(unscheduled(matmul_graph(sizes), target, 2))).cost >= 0);
  } catch (const Error&) {
    KIRSCH_UNREACHABLE();
  }
}

std::vector<std::string> files_in(const std::string& folder, std::string_view extension) {
  std::set<std::string> contents;
  for (const auto& entry : std::filesystem::directory_iterator(KIRSCH_SOURCE_DIR "/" + folder)) {
    if (entry.path().extension() == extension) contents.insert(contents_of(entry.path()));
  }
  return {contents.begin(), contents.end()};
}

std::vector<std::string> kir_seeds() {
  std::vector<std::string> seeds = files_in("examples", ".kir");
  seeds.emplace_back(
      "size N = 8, B = N // 2\ninput ids: i64[B]\ninput x: f16[N, 32] blocked(1, 16)\n"
      "const w: u8[N] strides(-2) offset(14)\n"
      "let t[i, j] = where(j <= i & 3, x[ids[i], j], -inf) * pad(w[i - 1], 0)\n"
      "output y[i, j < 5]: col_major = f32(t[i, (2 * j + 1) % 32]) ** 2\noutput a[i] = argmax[j](t[i, j])\n");
  seeds.emplace_back(
      "dynamic T = 9, D = 4\ninput x: f32[T, D]\ninput w: f64[D, D]\n"
      "let g[t < T, d < D] = x[(t + 1) % T, clip(d - 1, 0, D - 1)] + sum[e](pad(h[t - 1, e], 0) * w[e, d])\n"
      "output h[t, d] = tanh(g[t, d])\n"
      "output b[t < T, d] = where(t == T - 1, x[t, d], maximum(x[t, d], b[t + 1, d]))\n");
  seeds.emplace_back(
      "size N = 12\ninput x: f32[N]\ninput at: i32[N]\noutput n[k < 4] = sum[i](at[i] == k)\n"
      "output m[i < N] = mean[i - 3 <= j <= i](pad(x[j], 0)) + prod[j <= i](x[j])\n"
      "output s[i < N - 1] = sum[at[i] <= p < at[i + 1]](x[p] * x[at[p]])\n");
  seeds.emplace_back(
      "size N = 8\ninput z: c64[2, N]\nconst q: u8[N // 2]\nlet dt = 0.1\n"
      "output y[b, k < N] = sum[n](z[b, n] * exp(-2j * pi * (k * n % N) / N)) * dt\n"
      "output p[b] = sum[n](abs(conj(y[b, n])) * f32(i8(q[n // 2] >> 4 * (n % 2) & 15) - 8))\n");
  return seeds;
}

std::vector<std::string> target_seeds() {
  std::vector<std::string> seeds = files_in("test/target/samples", ".json");
  seeds.push_back(contents_of(KIRSCH_SOURCE_DIR "/test/released/samples/0.2/target.json"));
  return seeds;
}

std::vector<std::string> npy_seeds() {
  std::vector<std::string> seeds;
  for (const Sizes& shape : {Sizes{}, Sizes{5}, Sizes{2, 3}}) {
    seeds.push_back(npy_header_for(dense_tensor("x", DType::I32, shape)) + std::string(24, '\1'));
  }
  seeds.push_back(npy_header_for(dense_tensor("x", DType::C64, Sizes{3})) + std::string(24, '\1'));
  const std::string header = "{'shape': (2,3), 'fortran_order': True, 'descr': '>f2'}\n";
  seeds.push_back(std::string("\x93NUMPY\2\0", 8) + static_cast<char>(header.size()) + std::string(3, '\0') +
                  header + std::string(12, '\1'));
  return seeds;
}

}  // namespace

std::vector<Reader> all_readers() {
  return {
      {"kir", read_kir, kir_seeds()},
      {"einsum",
       read_einsum,
       {"ik,kj->ij|23|34", "...ii->...i|233", "ab,bc,cd,da|23a|34b|45c|52", "i,->|0|", "b...k, k...|213|31"}},
      {"expression",
       read_expression,
       {"2*x + sin(y) ** 2", "where((a > w) & ~(b == k), a // 3, -1.5e3 % c)", "sum(x * y, axis=-1)",
        "arctan2(p, h) + abs(d << 2)"}},
      {"chain",
       read_chain,
       {R"(tile(2, 2).move_left(0).move_right(0, layout="col_major").complete())",
        R"(tile(n=16, parallel=True, balanced=True).split(4).move_right("l2", layout=panels(n=8)).complete())",
        R"(tile(m=4, n=8).move_output("reg", lanes="n", accumulators=2).split(1).move_inputs(0).complete())",
        "split(k=2, parallel=True).tile(m=3, apart=True, prefetch=\"left\").merge().search()",
        "tile(h=2).pipeline(\"t1\", level=\"l1\").complete()",
        "winograd(h=4, v=2).pipeline().tile(c=16, parallel=True, threads=2).complete()",
        "recur(steps=2, wave=8, parallel=True).complete()",
        "expose().sweep(m=2).regions(rows=True).complete()", "arrange().narrow().complete()",
        "inline(\"t2\").fuse().pipeline().complete()"}},
      {"npy", read_npy, npy_seeds()},
      {"target", read_target_file, target_seeds()},
  };
}

}  // namespace kirsch::core

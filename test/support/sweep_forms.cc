#include "support/sweep_forms.h"

namespace kirsch::core {
namespace {

const std::vector<SweepForm> border_forms = {
    {"output y[i < M, j < N]$layout = $stencil"},
    {"output y[i < M, j < N]$layout = where($condition, $stencil, {$fill;$tap})"},
    {"let u[i < M, j < N] = where($condition, $tap, p[i, j])\n"
     "output y[i < M, j < N] = u[$row, $column] + pad(u[i $shift, j $shift], $fill){;\noutput z[i] = "
     "sum[j](u[i, j])}"},
    {"output y[i < M, j < N] = where($condition, $tap, where($condition, $tap, $tap))"},
    {"output y[i < M, j < N] = {sum;max}[r < {2;3}, s < {2;3;5}]({a[clip(i + r - 1, 0, M - 1), clip(j + s - "
     "1, 0, N - 1)];a[(i + r) % M, (j - s) % N];pad(a[i + r - 1, j + s - 2], $fill)})"},
    {"output y[i < M + K, j < N + K] = sum[r, s](pad(a[i - r, j - s], {0;0;1}) * g[r, s])", "$any_type",
     true},
    {"{output y[i < M + N] = sum[j](pad(v[i - j], 0) * w[j]);output y[i < M, j < N] = pad(w[i - j], "
     "$fill);output y[j < N] = sum[i](a[i, j] * pad(w[j + i - {1;5}], 0))}",
     "$any_type", true},
    {"output y[i < M, j < {2;3} * N + K] = pad(a[i, j], pad(b[i, j - N], pad(f[j - 2 * N], {$fill;v[i]})))"},
    {"output y[i < M, j < N, k < K] = where((0 < k < K - 1) & ($condition), e[j, k - 1] + e[$column, k + 1], "
     "$tap)"},
    {"output y[i < M, j < N]: blocked({0;1}, 4) = where($condition, $tap, p[i, j])"},
};

const std::vector<SweepForm> range_forms = {
    {"output y[i < M] = $total[$range](a[i, j]{; * w[j]; + v[i]}){; + v[i]}", "$any_type", true},
    {"output y[i < M] = $total[j < N](where($condition, {a[i, j];p[i, j] * w[j];$tap@1}, {0;0;1}))",
     "$any_type", true},
    {"output {y[j < N] = sum[i < M];y = sum[i < M, j < N]}({where($condition, p[i, j], 0);($test) * a[i, "
     "j]})",
     "$any_type", true},
    {"output y[i < N] = $extreme[$full_range](w[j]{; - x[i]})"},
    {"output y[i < N] = $total[i - {1;2;9} <= j <{;=} i + {0;1;4}](pad(w[j], $fill))"},
    {"output y[i < M, k] = sum[$range](a[i, j] * e[j, k])", "$any_type", true},
    {"output y[i < M, l < M] = where(l <= i, sum[j](a[i, j] * b[l, j]), $fill)", "$any_type", true},
    {"output y = sum[i < N](sum[j <{;=} i](w[i] * x[j] + 1))", "$any_type", true},
    {"let start[i] = $bound\n"
     "output {y[i < M] = $total[$data_range]({w[j];w[j] * x[i32(key[j]) % N];a[i, j]});y[i < M, k] = "
     "sum[$data_range](w[j] * e[{j;i32(key[j]) % N}, k])}",
     "$any_type", true},
    {"output y[i < M] = sum[{2 * i - 3 <= j < 2 * i + 2;-2 <= j <= i;i - N < j < N - i;-i <= j <= "
     "i}](pad(w[j], $fill) + j)"},
    {"let start[i] = $bound\noutput y[i < M] = where(start[i] < start[i + 1], $extreme[start[i] <= j < "
     "start[i + 1]](w[j]), 0)"},
    // These may fail their checks.
    {"output y[i < M] = {sum;sum;max;argmin}[{ends[i] <= j < ends[i + 1];j <= ends[i];0 <= j < 2 + "
     "ends[i]}](long[j])"},
    {"@1output y[i < M] = {where(0 <= ends[i] < N, w[ends[i]], $fill);sum[$range](where(key[j] < 0, 0, "
     "v[ends[i]]))}"},
    // Running sums.
    {"output y[i < N] = $running[$growing]({w[j];w[j] * x[j]}){; + x[i]}", "$any_type", true},
    {"output y[{r, i < N;i < N, r}]$layout = $running[$growing](a[r, j])"},
    {"output y[i < N] = sum[$growing, r](a[r, j]){ * 2; + sum[l](e[i, l])}"},
    {"output y[i < M, j < N] = {max;min}[{r <= i;i <= r < M}](a[r, j]){; - sum[s < j](p[i, s])}"},
    {"output y[i < M, k < K] = sum[r <= i, s <{;=} k](c[r, s])"},
};

const std::vector<SweepForm> recurrence_forms = {
    {"output y[i < N] = w[i] + $weight * pad(y[i $way {1;1;2;5}], $fill){; - $weight * pad(y[i $way "
     "{2;3;17}], 0)}"},
    {"output y[i < N] = {where(i == 0, x[i], w[i] + $weight * y[i - 1]);where(i < N - 2, w[i] - y[i + 2], "
     "x[i]);maximum(w[i], pad(y[i $way 1], 0) - 1);where(key[i] > 0, w[i], pad(y[i $way 1], $fill) + x[i])}"},
    {"output y[i < M, j < N]$layout = {a;p}[i, j] + $weight * pad(y[{i $way 1, j;i, j $way 1;i $way 2, j "
     "$shift;i, j $way 3;i $way 1, N - 1 - j}], $fill)"},
    {"output y[i < N] = w[i] + sum[k](f[k] * pad(y[i - 1 - k], 0)) $damped", "$any_type", true},
    {"let u[i < N] = w[i] + $weight * pad(h[i $way 1], 0)\n{let;output} h[i < N] = {u[i] - "
     "x[i];minimum(u[i], 2)} + $weight * pad(u[i $way {1;2}], $fill)\noutput y[i] = {u[i] + h[i];h[N - 1 - "
     "i] + u[i]}"},
    {"let u[i < M, j < N] = a[i, j] + $weight * pad(u[i - 1, j], 0)\n"
     "output y[i < M, j < N] = u[i, j] - $weight * pad(y[{i + 1, j;i, j + 1;i, j - 1}], 0)"},
    {"output y[i < M, j < N]: {blocked(1, 4);strides(400, 2)} = a[i, j] - pad(y[i $way 1, j], 0)"},
    {"let u[i < N] = (w[i] > 0) {^;|} pad(u[i $way {1;3}], x[i] > 0)\noutput y[i] = where(u[i], w[i], x[i])"},
    {"let u[i < N] = w[i] + $weight * pad(u[i $way 1], 0) - $weight * pad(u[i $way {2;3;4;70}], 1)\n"
     "output {y = u[{0;N - 1}]@1;y = u[N - 1] - u[N - 2]@2;y = sum[i](u[i]);y[i < N] = u[i] - pad(u[i $turn "
     "1], 0)}"},
    // Along two indices.
    {"let u[i < M, j < N] = {a[i, j];v[i] - w[j]} + {minimum;maximum}(pad(u[i $way 1, j], $fill), {pad(u[i, "
     "j $turn 1], $fill);minimum(pad(u[i, j $turn {1;2}], 1), pad(u[i $way 1, j $shift], 2))})\n"
     "output {y[i, j] = u[i, j];y = u[M - 1, N - 1]@1;y[j] = u[0, j]@1;y = max[i, j](u[i, j])@1}"},
    {"let u[i < M + 1, j < N + 1] = where(i == 0, j, where(j == 0, i, minimum(u[i - 1, j - 1] + (v[i - 1] < "
     "w[j - 1]), minimum(u[i - 1, j], u[i, j - 1]) + 1)))\noutput {y = u[M, N];y[j] = u[M, j];y[i] = u[i, "
     "N]}"},
    // Along diagonals, where those are long.
    {"let u[i < N, j < N] = q[i, j] + {minimum;maximum}(pad(u[i $way 1, j], $fill), {pad(u[i, j $turn 1], "
     "0);minimum(pad(u[i, j $turn 1], 1), pad(u[i $way 1, j $turn 1], 2))})\n"
     "output {y = u[N - 1, N - 1]@1;y = u[0, 0]@1;y = max[i, j](u[i, j])@1;y[j] = u[N - 1, j]@1}"},
    // Reads of all the history.
    {"output y[i < N] = w[i] - sum[{j < i;i < j < N;maximum(i - 3, 0) <= j < i}](q[i, j] * y[j]) $damped",
     "$any_type", true},
    {"output y[i < N, k] = e[i, k] - sum[{j < i;i < j < N}](q[i, j] * y[j, k]) $damped", "$any_type", true},
    {"output y[i < N] = w[i] + where(i > 0, {y[i - 1] + y[0];max[j < i](y[j] - q[i, j])}, 1)"},
    // Networks, and paths.
    {"let u[t < S + 1, i < N, j < N] = where(t == 0, q[i, j], where({(i >= t) & (j >= t);j < N - 2 * t;0 < i "
     "< N - 1;i > j}, u[t - 1, i, j] - $weight * {w[j];u[t - 1, 0, j]}, u[t - 1, i, j]))\noutput y[i, j] = "
     "u[S, i, j]"},
    {"let u[t < S, k] = sum[j](d[t, j] * e[j, k]) + sum[l](pad(h[t $way 1, l], 0) * g[l, k]) $damped\n"
     "{let;output} h[t < S, k < K] = {clip(u[t, k], 0, 3);u[t, k] - $weight * pad(h[t $way 1, k], 1)}\n"
     "output {y[k] = h[S - 1, k]@1;y[t] = sum[k](h[t, k] * f[k]);y[t, j] = sum[k](h[t, k] * e[j, k])}",
     "$any_type", true},
    {"let u[t < S, i < M, k < K] = a[i, t % N]@1 + where(t == 0, f[k], max[l](u[t - 1, i, l] + g[l, k]))\n"
     "output {y[i, k] = u[S - 1, i, k];y[t, i] = argmax[k](u[t, i, k])}"},
    {"let u[t < K + 1, k < K, l < K] = where(t == 0, g[k, l], minimum(u[t - 1, k, l], u[t - 1, k, t - 1] + "
     "u[t - 1, t - 1, l]))\noutput y[k, l] = u[K, k, l]"},
    {"{output y[i < N] = w[i] + (0.5 - 0.25j) * pad({y[i $way 1];y[i $way 2]}, {0;1j});let u[t < S + 1, j < "
     "N] = where(t == 0, w[j] + 1j * x[j], 0.5j * conj(u[t - 1, (j + 1) % N]) + x[j])\n"
     "output y[j] = {u[S, j];real(u[S, j])}}",
     "{f32;f64;c64;c128}"},
};

const std::vector<SweepForm> time_step_forms = {
    {"let u[t < S + 1, i < M, j < N] = where(t == 0, a[i, j], $step)\n$readers"},
    {"let u[t < S + 1, i < M, j < N] = where(t == 0, p[i, j], $near_step)\n$readers"},
    {"let u[t < S + 1, i < M, j < N] = where(t == 0, a[i, j], $near_step)\noutput y[i, j] = u[S, i, j]"},
    {"let u[t < S + 1, i < M, j < N] = where(t < 2, a[i, j] + b[i, j], $near_step - u[t - 2, i, "
     "j])\n$readers"},
    {"let u[t < S + 1, i < M, j < N] = where(t == S, a[i, j], $weight * pad(u[t + 1, i $shift, j], 1) + u[t "
     "+ 1, i, $column])\noutput y[i, j] = u[0, i, j]"},
    {"let push[t, j] = d[t, j] * w[j]{; + sum[k](e[j, k])}\n"
     "let u[t < S + 1, i < M, j < N] = where(t == 0, a[i, j], $near_step + push[t - 1, j])\n$readers"},
    {"let u[t < S + 1, i < M, j < N] = where(t == 0, a[i, j], where(i > 0, u[t - 1, i, j] - $weight * (h[t - "
     "1, i, j] - h[t - 1, i - 1, j]), d[t - 1, j]))\n"
     "let h[t < S + 1, i < M, j < N] = where(t == 0, b[i, j], h[t - 1, i, j] + $weight * pad(u[t, i $shift, "
     "j $shift], 0))\n$readers{;\noutput z[i, j] = h[S, i, j]}"},
    {"{let;let;output} u[t < S + 1, j < N] = where(t == 0, w[j], {where(0 < j < N - 1, $weight * (u[t - 1, j "
     "- 1] + u[t - 1, j + 1]), u[t - 1, j]);u[t - 1, $column] + x[j];$weight * pad(u[t - 1, j $shift], "
     "$fill) + u[t - 1, j]})\n"
     "output y[j] = u[S, j]{; - u[S - 1, j]@1; + u[0, j]}"},
    {"let u[t < S + 9, i < M, j < N] = where(t == 0, a[i, j], {sqrt(abs(w[j]));b[i, j] / 4;1 / (abs(b[i, j]) "
     "+ 2)} * $weight * $near_tap + b[i, j])\noutput y[i, j] = u[S + 8, i, j]",
     "$real_type"},
    {"let u[t < S + 9, i < N, j < N] = where(t {== 0;< 2}, q[i, j], $type((u[t - 1, i, $column] + u[t - 1, "
     "(i + 1) % N, j] * 3 + pad(u[t - {1;2}, i, j $shift], $fill)) {> 2;% 5;& 3}))\noutput y[i, j] = u[S + "
     "8, i, j]{; + u[0, i, j]}",
     "{u8;i8;i16}"},
    {"let u[j < N, t < S + 1] = where(t == 0, w[j], u[$column, t - 1] + $weight * pad(u[j $shift, t - "
     "{1;2;3}], 1))\n"
     "output {y[j] = u[j, S];y[t] = sum[j](u[j, t])}"},
    {"let u[t < S + 1, i < N, j < N] = where(t == 0, q[i, j], $weight * {u[t - 1, j, i];u[t - 1, i // 2, "
     "j];u[t - 1, 0, j]@1} + u[t - 1, i, j] + 1)\noutput y[i, j] = u[S, {i, j;j, i}]"},
    {"let h[t < S{; + 1}, i < M{; + 1}, j < N] = pad(u[t, i, j], 0) - pad(u[t, i - 1, j $shift], 1)\n"
     "let u[t < S + 1, i < M, j < N] = where(t == 0, a[i, j], $near_step + $weight * pad(h[t - 1, i {;+ 1}, "
     "j], 0))\n$readers"},
    {"let u[t < S + 1, i < M, j < N] = where(t == 0, a[i, j], $near_step + {$weight * pad(u[t, i, j - 1], "
     "0);$weight * pad(u[t, i + 1, j], 0);(t % 2) * b[i, j];where(t < 3, 1, w[j]);max[s](u[t - 1, i, "
     "s])@1})\n$readers"},
};

const std::vector<SweepForm> scatter_forms = {
    {"output y[n < B] = sum[j < N]($hit){; * 2}"},
    {"output y[n < B] = $total[j](where($hit, {w[j];w[j] * x[j]}, {0;0;1}))", "$any_type", true},
    {"@1output y[n < B] = {max;min;max;argmax}[j](where($hit, w[j], {0;2;100}))"},
    {"@1output y[n < B] = {max[j](where($hit, w[j], -inf));min[j](where($hit, w[j], inf));sum[j](($hit) * "
     "w[j])}",
     "$real_type", true},
    {"output y[{n < B, k;k, n < B}]$layout = sum[j](where($hit, e[j, k], 0))"},
    {"output y[n < B, k < K] = sum[j](($hit) & ({other[j];i32(other[j]) % K} == k)){; + f[k]}"},
    {"output y[n < B] = sum[j](where($hit, w[j], 0) {+;-} where(other[j] == n, x[j], 0){; + where(key[j] == "
     "n - 1, x[j], 0)}){; + 1}",
     "$any_type", true},
    {"output y[i, n < B] = sum[j](where({$hit;i32(a[i, j]) % B == n}, {a[i, j];p[i, j]}, 0))"},
    {"output y[n < B] = sum[i, j]({i32(a[i, j]) == n;where(($hit) & ($test), a[i, j], 0)})"},
    {"let h[n < B] = sum[j < N]($hit)\noutput {y[n < B] = sum[l <= n](h[l]);y[j] = h[i32(key[j]) % B]@1}"},
    {"let u[t < S, n < B] = pad(u[t - 1, n $shift], 0) + sum[j](where($hit, d[t, j], 0))\noutput y[t, n] = "
     "u[t, n]"},
    {"let count[n < B] = sum[j](key[j] == n)\n"
     "output y[n < B, k] = sum[j](where(key[j] == n, e[j, k], 0)) / maximum(count[n], 1)"},
};

const std::vector<SweepForm> tuple_forms = {
    {"output y[i] = sum[j](sqrt(abs(q[i, j]) + 1) * w[j])\n"
     "output z[i] = sum[j](sqrt(abs(q[i, j]) + 1) * x[j]){; + y[i];\noutput m[i] = sum[j](sqrt(abs(q[i, j]) "
     "+ 1))}",
     "$real_type"},
    {"output y = {sum;max@1}[i, j](q[i, j])\noutput z = {sum;max@1}[i, j](q[i, j] * {q[i, j];w[j]}){; - y}"},
    {"output y{ = sum[i, j](q[i, j]);[i] = sum[j](w[j] * exp(0.125j * real(x[i] + x[j])))}", "{c64;c128}"},
    {"let u[i, j] = sum[k]((e[j, k] - e[i, k]) ** 2) + 1\n"
     "output y[i, k] = sum[j](w[j] * (e[j, k] - e[i, k]) / u[i, j]{; ** 1.5})",
     "$real_type"},
    {"@1output y{ = {argmax;argmin}[j]({w[j];abs(w[j] - x[j])});[i] = {argmax;argmin}[j](a[i, j]{; + "
     "w[j]})}"},
};

const std::vector<SweepForm> pass_forms = {
    {"@1let $scores\nlet top[i] = max[j](s[i, j])\nlet u[i, j] = exp(s[i, j] - top[i])\n"
     "let total[i] = sum[j](u[i, j])\n"
     "{let h[i, j] = u[i, j] / total[i]\noutput y[i, k] = sum[j](h[i, j] * e[j, k]);output y[i, k] = "
     "sum[j](u[i, j] * e[j, k]) / total[i];output y[i, k] = sum[j](u[i, j] / total[i] * e[j, k]);output y[i] "
     "= top[i] + log(total[i]);output y[i, j] = u[i, j] / total[i];output y[i] = sum[j](u[i, j] * s[i, 0]) / "
     "total[i]\noutput z[i] = top[i]}",
     "$real_type", true},
    {"@1let top = max[j](w[j])\noutput y = {top + log(sum[j](exp(w[j] - top)));sum[j](exp(w[j] - top) * "
     "x[j])}",
     "$real_type", true},
    {"let u[i] = sum[j]({a;p}[i, j] * w[j])\noutput y[j] = sum[i](a[i, j] * u[i]){; + x[j]}"},
    {"output y[i] = sum[j](p[i, j] * w[j])\noutput z[j] = {sum;max@1}[i](v[i] * p[i, j])"},
    {"{let;output} u[i, j] = a[i, j] + v[i] * w[j]\noutput z[j] = sum[i](u[i, j] * v[i]) + x[j]\n"
     "output y[i] = sum[j](u[i, j] * {z;w}[j])"},
    {"let u[i < M, j < N] = $stencil\nlet h[i < M, j < N] = pad(u[i - 1, j], 0) + pad(u[i + {1;2}, j "
     "$shift], 1)\n"
     "output {y[i, j] = h[i, j] - u[i, j];y[j] = sum[i](h[i, j]);y = sum[i, j](h[i, j] * u[i, j])}"},
};

}  // namespace

const std::vector<SweepForm>& sweep_forms() {
  static const std::vector<SweepForm> forms = [] {
    std::vector<SweepForm> all;
    for (const auto* some : {&border_forms, &range_forms, &recurrence_forms, &time_step_forms, &scatter_forms,
                             &scatter_forms, &tuple_forms, &pass_forms, &pass_forms})
      all.insert(all.end(), some->begin(), some->end());
    return all;
  }();
  return forms;
}

const Grammar::Rules& sweep_rules() {
  static const Grammar::Rules rules = {
      {"real_type", "{f32;f64}"},
      {"any_type", "{f32;f32;f64;f64;i32;i32;i64;u8;i8;i16;u16}"},
      {"layout", "{;;;;: col_major}"},
      {"fill", "{0;0;1;7}"},
      {"shift", "{- 1;+ 1;- 1;+ 1;- 2;+ 3;+ 0;- 19}"},
      {"test",
       "{0 < i < M - 1;0 < j < N - 1;j < i;j <= i $shift;abs(i - j) <= {1;4};i == j;j == {0;2};i != 0;j != N "
       "- 1;i + j < N;2 * j < i + 5;j % 2 == 0;(i + j) % 3 == 1;j // 4 == i;j >= N // 2;minimum(i, j) > "
       "1;maximum(i, j) < 9;j == N - 1 - i;3 * i > 2 * j;b[i, j] > 0}"},
      {"condition", "{$test;$test;($test) & ($test);($test) | ($test);~(($test) & ($test))}"},
      {"row",
       "{i;i;(i $shift) % M;clip(i $shift, 0, M - 1);M - 1 - i;minimum(i + 1, M - 1);abs(i - 1)@2;M - 1 - "
       "abs(M - 2 - i)@2}"},
      {"column",
       "{j;(j $shift) % N;(j $shift) % N;clip(j $shift, 0, N - 1);N - 1 - j;maximum(j - 2, 0);abs(j - 1)@2;N "
       "- 1 - abs(N - 2 - j)@2;(i32(key[j]) + 1) % N}"},
      {"near_tap",
       "{$at i, j];$at i, $column];pad($at i {- 1;+ 1;+ 2}, j $shift], $fill);$at clip(i {- 1;+ 1}, 0, M - "
       "1), j];where(i == 0, $fill, $at i - 1, j]);where((0 < i < M - 1) & (0 < j < N - 1), $at i - 1, j + "
       "1] + $at i + 1, j - 1], $at i, j]);where(j + 2 < N, $at i, j + 2], $fill);where((i < 2) | (j == 0), "
       "w[j], $at i - 2, j - 1])}"},
      {"tap",
       "{$near_tap;$near_tap;$at $row, $column];$at $row, $column];pad($at i, {j - i;2 * j - N;j + i}], "
       "$fill);pad($at i $shift, j], pad(b[i, j $shift], {$fill;w[j]}));where(i <= j, $at i, j - i], "
       "$fill)}"},
      {"stencil", "{$tap;$tap + $tap;$tap - $weight * $tap + $tap;maximum($tap, $tap)}"},
      {"step", "{$tap + b[i, j];$weight * ($tap - $tap);where($condition, $tap, $tap + 1)}"},
      {"near_step", "{$near_tap + 1;$weight * ($near_tap + $near_tap);$near_tap - $weight * $near_tap}"},
      {"readers",
       "output {y[i, j]$layout = u[S, i, j];y[i, j] = u[S, i, j] * 2 + a[i, j];y[t] = sum[i, j](u[t, i, "
       "j]);y[t, j] = u[t, M - 1, j]@1;y[i, j] = {sum;max}[t](u[t, i, j]);y[i, j] = u[S, i, j] - u[S - 1, i, "
       "j]@1;y[t, i, j] = u[t, i, j];y[i] = sum[j](u[{S;S // 2}, i, j])}"},
      {"total", "{sum;sum;sum;sum;prod;mean}"},
      {"extreme", "{max;min;argmax;argmin;mean}"},
      {"running", "{sum;sum;prod;mean}"},
      {"range",
       "{j < minimum(i, N);i <= j;i < j < N;j < minimum(2 * i + 1, N);maximum(i - 3, 0) <= j < minimum(i + "
       "4, N);maximum(N - i, 0) <= j < N;i // 2 <= j < N;2 <= j < N - 1;maximum(i - 20, 0) <= j <= "
       "minimum(i, N - 1)}"},
      {"full_range", "{j <= i;i <= j < N;maximum(i - 4, 0) <= j <= i;i <= j < minimum(i + 18, N)}"},
      {"growing", "{j <= i;j <= i;j < i;i <= j < N;i < j < N;j < i - 2}"},
      {"bound", "{i32(ends[i]) % (N + 1);clip(i32(ends[i]) + 2 * i, 0, N);i64(ends[i]) % (N + 1)}"},
      {"data_range",
       "{start[i] <= j < start[i + 1];start[i] <= j < start[i + 1];j < start[i];start[i + 1] <= j < "
       "N;start[i] < j < minimum(start[i] + 5, N)}"},
      {"hit",
       "{key[j] == n;key[j] == n;n == i32(key[j]) % B;i32(key[j]) + 2 == n;floor(place[j] * 3 + 2) == "
       "n;place[j] == n;key[j] == n - 1;(key[j] & 7) == n;(key[j] == n) & (other[j] > 0);j % B == n}"},
      // No mask hides a whole row, whose NaN a schedule may skip.
      {"scores",
       "{s[i < M, j < N] = {$product;$product * 0.5;a[i, j];$product + where(j > i, -inf, 0);where({j <= i;j "
       "<= i;j <= i + maximum(N - M, 0);j < maximum(N - 3, 1);(key[j] > 0) | (j == N - 1)}, $product, "
       "-inf)};s[i < N, j < N] = where({j <= i;j >= i;abs(i - j) < 5;i - 9 < j <= i}, {q[i, j];sum[k](e[i, "
       "k] * o[j, k])}, -inf)}"},
      {"product", "sum[k](c[i, k] * o[j, k])"},
  };
  return rules;
}

const std::vector<SweepOperand>& sweep_operands() {
  constexpr const char* key_type = "{i32;i32;i64;u8;i8;i16;u16}";
  static const std::vector<SweepOperand> operands = {{"a", "$type", {"M", "N"}},
                                                     {"b", "$type", {"M", "N"}},
                                                     {"p", "$type", {"M", "N"}, true},
                                                     {"c", "$type", {"M", "K"}, true},
                                                     {"d", "$type", {"S", "N"}},
                                                     {"e", "$type", {"N", "K"}},
                                                     {"o", "$type", {"N", "K"}, true},
                                                     {"g", "$type", {"K", "K"}},
                                                     {"q", "$type", {"N", "N"}},
                                                     {"f", "$type", {"K"}},
                                                     {"v", "$type", {"M"}},
                                                     {"w", "$type", {"N"}},
                                                     {"x", "$type", {"N"}},
                                                     {"long", "$type", {"N + 1"}},
                                                     {"key", key_type, {"N"}},
                                                     {"other", key_type, {"N"}},
                                                     {"place", "$real_type", {"N"}},
                                                     {"ends", key_type, {"M + 1"}}};
  return operands;
}

}  // namespace kirsch::core

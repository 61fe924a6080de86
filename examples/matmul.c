/* A matrix product from C.
     cc matmul.c $(pkg-config --cflags --libs kirsch) */

#include <kirsch/kirsch.h>
#include <stdio.h>

int main(void) {
  float left[2][3] = {{1, 2, 3}, {4, 5, 6}};
  float right[3][2] = {{1, 0}, {0, 1}, {1, 1}};
  float output[2][2];
  const int64_t shapes[3][2] = {{2, 3}, {3, 2}, {2, 2}};
  const kirsch_view arguments[3] = {{left, KIRSCH_F32, 2, shapes[0], NULL},
                                    {right, KIRSCH_F32, 2, shapes[1], NULL},
                                    {output, KIRSCH_F32, 2, shapes[2], NULL}};
  kirsch_kernel* kernel = NULL;
  kirsch_status status = kirsch_compile_einsum("ik,kj->ij", arguments, 2, NULL, &kernel);
  if (status == KIRSCH_OK) status = kirsch_kernel_call(kernel, arguments, 3, NULL);
  kirsch_kernel_destroy(kernel);
  if (status != KIRSCH_OK) {
    fprintf(stderr, "%s\n", kirsch_last_error());
    return 1;
  }
  printf("%g %g\n%g %g\n", output[0][0], output[0][1], output[1][0], output[1][1]);
  return output[1][1] == 11 ? 0 : 1;
}

#include <kirsch/kirsch.h>
#include <stdio.h>

int main(void) {
  float a[] = {1, 2, 3, 4, 5, 6};
  float b[] = {1, 0, 0, 1, 2, 2};
  float c[4] = {0};
  const kirsch_view arguments[] = {{a, KIRSCH_F32, 2, (int64_t[]){2, 3}, NULL},
                                   {b, KIRSCH_F32, 2, (int64_t[]){3, 2}, NULL},
                                   {c, KIRSCH_F32, 2, (int64_t[]){2, 2}, NULL}};
  kirsch_kernel* kernel = NULL;
  if (kirsch_compile_einsum("ik,kj->ij", arguments, 2, NULL, &kernel) != KIRSCH_OK ||
      kirsch_kernel_call(kernel, arguments, 3, NULL) != KIRSCH_OK) {
    fprintf(stderr, "%s\n", kirsch_last_error());
    return 1;
  }
  kirsch_kernel_destroy(kernel);
  printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);

  if (kirsch_compile("output y = x", NULL, &kernel) == KIRSCH_REFUSED) puts("refused");
  return 0;
}

/* Runs a hosted source file, which the compiler is told to include first, on buffers that are files:
     driver STATUS_FILE BUFFER_FILE...
   Each buffer is mapped between two pages that fault. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static int run_in_turn(const struct host* host, int count,
                       int (*task)(const struct host*, int, const uint64_t*), const uint64_t* arguments) {
  int worst = 0;
  for (int number = 0; number < count; ++number) {
    int status = task(host, number, arguments);
    if (status > worst) worst = status;
  }
  return worst;
}

int main(int count, char** paths) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  uint64_t buffers[3] = {0};
  for (int i = 2; i < count; ++i) {
    int file = open(paths[i], O_RDWR);
    size_t bytes = (size_t)lseek(file, 0, SEEK_END);
    char* start = mmap(NULL, bytes + 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mmap(start + page, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
      return 1;
    buffers[i - 2] = (uintptr_t)(start + page);
  }
  struct host host = {run_in_turn};
  FILE* status = fopen(paths[1], "w");
  fprintf(status, "%d", kirsch_entry(&host, buffers));
  return fclose(status);
}

/* Calls `int run(const uint64_t *buffers)`, from a file that the compiler is told to include first:
     driver STATUS_FILE BUFFER_FILE...
   Each buffer is a file, mapped between two pages that fault. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int count, char** paths) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  uint64_t buffers[count];
  for (int i = 2; i < count; ++i) {
    int file = open(paths[i], O_RDWR);
    size_t bytes = (size_t)lseek(file, 0, SEEK_END);
    char* start = (char*)mmap(NULL, bytes + 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    if (mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) return 1;
    buffers[i - 2] = (uintptr_t)start;
  }
  FILE* status = fopen(paths[1], "w");
  fprintf(status, "%d", run(buffers));
  return fclose(status);
}

// Has HIP fill device memory and copy within it, at odd offsets and sizes, and compares the result
// with the same steps on the host. The argument is the path of libamdhip64.so.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 20000, TO_DEVICE = 1, TO_HOST = 2, WITHIN_DEVICE = 3 };

static void *hip;

static void *find(const char *name) {
  void *function = hip ? dlsym(hip, name) : NULL;
  if (!function) {
    fprintf(stderr, "error: %s\n", dlerror());
    exit(2);
  }
  return function;
}

static void check(int status) {
  if (status != 0) {
    fprintf(stderr, "error: HIP returned %d\n", status);
    exit(1);
  }
}

int main(int count, char **arguments) {
  hip = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  int (*allocate)(char **, size_t) = find("hipMalloc");
  int (*fill)(void *, int, size_t) = find("hipMemset");
  int (*copy)(void *, const void *, size_t, int) = find("hipMemcpy");

  static char expected[BYTES], actual[BYTES];
  for (int i = 0; i < BYTES; i++) {
    expected[i] = i * 7 + i / 256;
  }
  char *device;
  check(allocate(&device, BYTES));
  check(copy(device, expected, BYTES, TO_DEVICE));

  check(fill(device + 3, 0x5a, 4099));
  memset(expected + 3, 0x5a, 4099);
  check(copy(device + 8192, device + 4096, 4096, WITHIN_DEVICE));
  memcpy(expected + 8192, expected + 4096, 4096);
  check(copy(device + 15001, device + 2222, 3333, WITHIN_DEVICE));
  memcpy(expected + 15001, expected + 2222, 3333);

  check(copy(actual, device, BYTES, TO_HOST));
  return memcmp(actual, expected, BYTES) != 0;
}

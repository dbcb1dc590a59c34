// Does a kernel's work as scalar C, prints the CPU seconds, and saves the inputs and the result.
//
// usage: host integers ITEMS ROUNDS | host product|tiled N | host matrix_cores N

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define GLOBAL
#include "items.h"

static void save(const char *name, const void *data, size_t size, size_t count) {
  FILE *file = fopen(name, "wb");
  if (!file || fwrite(data, size, count, file) != count || fclose(file) != 0) {
    perror(name);
    exit(1);
  }
}

static clock_t integers(unsigned items, unsigned rounds) {
  unsigned *out = calloc(items, sizeof *out);
  clock_t start = clock();
  for (unsigned i = 0; i < items; i++) out[i] = scramble(i, rounds);
  clock_t spent = clock() - start;
  save("out.bin", out, sizeof *out, items);
  return spent;
}

// Small whole numbers keep every sum exact, in whatever order it is taken.
static float *matrix(int n) {
  float *values = calloc(n * n, sizeof *values);
  for (int i = 0; i < n * n; i++) values[i] = rand() % 9 - 4;
  return values;
}

static clock_t product(int n) {
  float *a = matrix(n), *b = matrix(n), *out = matrix(n);
  clock_t start = clock();
  for (int row = 0; row < n; row++) {
    for (int column = 0; column < n; column++) {
      out[row * n + column] = product_element(a, b, row, column, n);
    }
  }
  clock_t spent = clock() - start;
  save("a.bin", a, sizeof *a, n * n);
  save("b.bin", b, sizeof *b, n * n);
  save("out.bin", out, sizeof *out, n * n);
  return spent;
}

static void save_halves(const char *name, const float *values, int count) {
  _Float16 *halves = calloc(count, sizeof *halves);
  for (int i = 0; i < count; i++) halves[i] = values[i];
  save(name, halves, sizeof *halves, count);
}

static clock_t matrix_cores(int n) {
  float *a = matrix(n), *b = matrix(n), *out = matrix(n);
  clock_t start = clock();
  for (int i = 0; i < n * n; i++) {
    float *row = &a[i / n * n], *column = &b[i % n * n], sum = 0;
    for (int k = 0; k < n; k++) sum += row[k] * column[k];
    out[i] = sum;
  }
  clock_t spent = clock() - start;
  save_halves("a.bin", a, n * n);
  save_halves("b.bin", b, n * n);
  save("out.bin", out, sizeof *out, n * n);
  return spent;
}

int main(int count, char **words) {
  if (count < 3) return 2;
  int size = atoi(words[2]);
  clock_t spent = count > 3                               ? integers(size, atoi(words[3]))
                  : strcmp(words[1], "matrix_cores") == 0 ? matrix_cores(size)
                                                          : product(size);
  printf("%f\n", (double)spent / CLOCKS_PER_SEC);
}

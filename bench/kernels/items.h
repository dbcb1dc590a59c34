// What one work-item computes. The GPU and the host compile this same source.

static unsigned scramble(unsigned x, unsigned rounds) {
  for (unsigned round = 0; round < rounds; round++) {
    x = x * 1664525u + round;
    x ^= x >> 13;
    x = x < 0x60000000u ? x + 12345u : x;
  }
  return x;
}

static float product_element(GLOBAL const float *a, GLOBAL const float *b, int row, int column, int n) {
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
  return sum;
}

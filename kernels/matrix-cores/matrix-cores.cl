#include "ids.h"
#include "step.h"

// `columns` holds B column by column. Each workgroup computes two neighbouring tiles of the result.
__kernel void matrix_cores(__global float *result, __global const half *rows,
                           __global const half *columns, unsigned size) {
  unsigned lane = LOCAL_ID % 16, group = LOCAL_ID % WAVE / 16;

  for (unsigned own = LOCAL_ID / WAVE; own < 2; own += 64 / WAVE) {
    unsigned tile = 2 * GROUP_ID + own;
    unsigned top = tile / (size / 16) * 16, left = tile % (size / 16) * 16;
    __global const half *row = rows + (top + lane) * size;
    __global const half *column = columns + (left + lane) * size;

    Sums sums = 0;
    for (unsigned k = 0; k < size; k += DEPTH) {
#ifdef STEP
      unsigned first = k + group * HELD % DEPTH;
      Held a = *(__global const Held *)(row + first), b = *(__global const Held *)(column + first);
      sums = STEP(a, b, sums);
#else
      for (unsigned n = 0; n < SUMS; n++) {
        sums[n] += (float)rows[(top + ROW(group, n)) * size + k] * (float)column[k];
      }
#endif
    }
    for (unsigned n = 0; n < SUMS; n++) {
      result[(top + ROW(group, n)) * size + left + lane] = sums[n];
    }
  }
}

#define GLOBAL __global
#include "items.h"

__kernel void integers(__global unsigned *out, unsigned rounds) {
  unsigned i = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
  out[i] = scramble(i, rounds);
}

__kernel void product(__global float *out, __global const float *a, __global const float *b, int n) {
  int column = __builtin_amdgcn_workgroup_id_x() * 16 + __builtin_amdgcn_workitem_id_x();
  int row = __builtin_amdgcn_workgroup_id_y() * 16 + __builtin_amdgcn_workitem_id_y();
  out[row * n + column] = product_element(a, b, row, column, n);
}

#define BARRIER()                                        \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
  __builtin_amdgcn_s_barrier();                          \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")

// Nearly every access is to LDS, which gives the checks the most work.
__kernel void tiled(__global float *out, __global const float *a, __global const float *b, int n) {
  __local float tile_of_a[16][16], tile_of_b[16][16];
  int x = __builtin_amdgcn_workitem_id_x(), column = __builtin_amdgcn_workgroup_id_x() * 16 + x;
  int y = __builtin_amdgcn_workitem_id_y(), row = __builtin_amdgcn_workgroup_id_y() * 16 + y;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    tile_of_a[y][x] = a[row * n + start + x];
    tile_of_b[y][x] = b[(start + y) * n + column];
    BARRIER();
    for (int k = 0; k < 16; k++) sum += tile_of_a[y][k] * tile_of_b[k][x];
    BARRIER();
  }
  out[row * n + column] = sum;
}

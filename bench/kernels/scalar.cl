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

#include "ids.h"

__kernel void saxpy(__global float *y, __global const float *x, float a, unsigned count) {
  unsigned i = GLOBAL_ID;
  if (i < count) {
    y[i] = a * x[i] + y[i];
  }
}

#include "ids.h"

__kernel void f64(__global double *quotients, __global long *whole, __global const double *x,
                  double scale) {
  unsigned i = GLOBAL_ID;
  quotients[i] = __builtin_fma(x[i], scale, (double)i) / (x[i] + 3);
  whole[i] = (long)(x[i] * 0x1p40);
}

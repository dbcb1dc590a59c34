#include "ids.h"

// One variable in each of .rodata, .data and .bss, and a pointer that the loader must relocate.
// volatile keeps the compiler from using their initial values in their place.
__constant unsigned squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
volatile __global unsigned offsets[2] = {1000, 2000};
volatile __global unsigned zeros[256];
volatile __global unsigned *volatile __global second_offset = &offsets[1];

__kernel void device_global(__global unsigned *sums) {
  unsigned i = GLOBAL_ID;
  zeros[i] += i;
  sums[i] = squares[i % 8] + offsets[0] + *second_offset + zeros[i];
}

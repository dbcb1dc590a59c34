#include "barrier.h"
#include "ids.h"

#define BINS 16

__kernel void atomics(__global unsigned *histogram, __global unsigned long *total,
                      __global unsigned *largest, __global const unsigned *values) {
  unsigned value = values[GLOBAL_ID];

  __local unsigned bins[BINS];
  if (LOCAL_ID < BINS) {
    bins[LOCAL_ID] = 0;
  }
  BARRIER();
  __sync_fetch_and_add(&bins[value % BINS], value);
  BARRIER();
  if (LOCAL_ID < BINS) {
    __sync_fetch_and_add(&histogram[LOCAL_ID], bins[LOCAL_ID]);
  }

  // The address is the same in every lane, which newer compilers turn into one add for the wave.
  __sync_fetch_and_add(total, (unsigned long)value << 20);

  unsigned seen = 0;
  while (seen < value) {
    seen = __sync_val_compare_and_swap(largest, seen, value);
  }
}

#include "barrier.h"
#include "ids.h"

#define ITEMS 256

__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void reduce(__global unsigned *sums, __global const unsigned *values) {
  __local unsigned partial[ITEMS];
  partial[LOCAL_ID] = values[GLOBAL_ID];
  for (unsigned width = ITEMS / 2; width > 0; width /= 2) {
    BARRIER();
    if (LOCAL_ID < width) {
      partial[LOCAL_ID] += partial[LOCAL_ID + width];
    }
  }
  if (LOCAL_ID == 0) {
    sums[GROUP_ID] = partial[0];
  }
}

#include "ids.h"

// Each level keeps a value in its frame across the call, so the recursion cannot become a loop.
__attribute__((noinline)) static unsigned descend(unsigned depth, unsigned seed) {
  volatile unsigned kept = depth;
  if (depth == 0) {
    return seed;
  }
  unsigned below = descend(depth - 1, seed);
  return 2 * below + kept;
}

__kernel void dynamic_stack(__global unsigned *results, __global const unsigned *depths) {
  results[GLOBAL_ID] = descend(depths[GLOBAL_ID], GLOBAL_ID);
}

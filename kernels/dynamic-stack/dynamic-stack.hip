// This is HIP because OpenCL C forbids recursion, and clang takes that as a promise.
#include "ids.h"

// Each level keeps a value in its frame across the call, so the recursion cannot become a loop.
__attribute__((noinline)) static __device__ unsigned descend(unsigned depth, unsigned seed) {
  volatile unsigned kept = depth;
  if (depth == 0) {
    return seed;
  }
  unsigned below = descend(depth - 1, seed);
  return 2 * below + kept;
}

extern "C" __global__ void dynamic_stack(unsigned *results, const unsigned *depths) {
  results[GLOBAL_ID] = descend(depths[GLOBAL_ID], GLOBAL_ID);
}

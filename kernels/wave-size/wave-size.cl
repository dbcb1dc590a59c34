#include "ids.h"

// The size that the code was compiled for. Only newer releases of clang have a builtin for it.
unsigned compiled_wave_size(void) __asm("llvm.amdgcn.wavefrontsize");

__kernel void wave_size(__global unsigned *by_lane, __global unsigned *by_first,
                        __global unsigned *every_third) {
  unsigned i = GLOBAL_ID;
  unsigned lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
  unsigned size = compiled_wave_size();

  // Both are i only if the wave really has that size.
  by_lane[i] = i / size * size + lane;
  by_first[i] = __builtin_amdgcn_readfirstlane(i) + i % size;

  // Code for 32 lanes does not mask the upper half of a wave of 64.
  if (i % 3 == 0) {
    every_third[i] = i;
  }
}

#include "ids.h"

#define SLOTS 96

__kernel void scratch(__global unsigned *picked, __global const unsigned *choices) {
  // Without volatile, the compiler would move the array to registers or LDS.
  volatile unsigned slots[SLOTS];
  for (unsigned slot = 0; slot < SLOTS; slot++) {
    slots[slot] = 1000 * GLOBAL_ID + slot;
  }
  picked[GLOBAL_ID] = slots[choices[GLOBAL_ID]];
}

__kernel void good(__global int *value) { *value = 1; }

__kernel void faults(__global int *value) { *(volatile __global int *)0x1234000 = *value; }

// The virtual GPU has no image instructions.
__kernel void lacking(__global int *value) {
  __asm__ volatile("image_load v0, v[0:3], s[0:7] dmask:0x1 unorm" ::: "v0");
}

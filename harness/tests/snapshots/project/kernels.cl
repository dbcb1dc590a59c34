__kernel void one(__global int *out) { *out = 1; }

__kernel void wild(__global int *out) { *(volatile __global int *)0x1000 = 1; }

#ifdef BROKEN
#error this does not compile
#endif

#ifdef UNDEFINED
int missing(void);
__kernel void calls(__global int *out) { *out = missing(); }
#endif

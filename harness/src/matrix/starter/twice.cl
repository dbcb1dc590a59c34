// The device library ockl defines this; `libraries` in matrix.toml links it.
unsigned long __ockl_get_global_id(unsigned dimension);

__kernel void twice(__global unsigned *out, __global const unsigned *in, unsigned count) {
  unsigned long i = __ockl_get_global_id(0);
  if (i < count) {
    out[i] = 2 * in[i];
  }
}

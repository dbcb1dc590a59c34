// These three are defined by the ROCm release's device libraries.
float __ocml_sin_f32(float);
float __ocml_exp_f32(float);
unsigned long __ockl_get_global_id(unsigned dimension);

__kernel void math(__global float *y, __global const float *x, unsigned count) {
  unsigned long i = __ockl_get_global_id(0);
  if (i < count) {
    y[i] = __ocml_sin_f32(x[i]) + __ocml_exp_f32(x[i]);
  }
}

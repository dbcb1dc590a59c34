// twice.hsaco was built from this file, with LLVM 19:
//   clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 twice.cl -o twice.hsaco
__kernel void twice(__global unsigned *out, __global const unsigned *in, unsigned count) {
  unsigned i = __builtin_amdgcn_workitem_id_x();
  if (i < count) {
    out[i] = 2 * in[i];
  }
}

// A product of halves, in which each wave makes one tile of 16 by 16. `b` is stored by columns.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#ifdef __GFX11__
typedef half16 Operand;
typedef float8 Sums;
#define MULTIPLY(a, b, sums) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, sums)
#define FIRST_K(lane) 0
#define ROW(lane, element) (2 * element + lane / 16)
#else
typedef half4 Operand;
typedef float4 Sums;
#define MULTIPLY(a, b, sums) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, sums, 0, 0, 0)
#define FIRST_K(lane) (lane / 16 * 4)
#define ROW(lane, element) (lane / 16 * 4 + element)
#endif

__kernel void matrix_cores(__global float *out, __global const half *a, __global const half *b, int n) {
  int lane = __builtin_amdgcn_workitem_id_x();
  int top = __builtin_amdgcn_workgroup_id_y() * 16;
  int column = __builtin_amdgcn_workgroup_id_x() * 16 + lane % 16;
  Sums sums = 0;
  for (int k = FIRST_K(lane); k < n; k += 16) {
    Operand left = *(__global const Operand *)&a[(top + lane % 16) * n + k];
    Operand right = *(__global const Operand *)&b[column * n + k];
    sums = MULTIPLY(left, right, sums);
  }
  for (int element = 0; element < vec_step(Sums); element++) {
    out[(top + ROW(lane, element)) * n + column] = sums[element];
  }
}

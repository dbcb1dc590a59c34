__kernel void square(__global int *values) {
  unsigned i = __builtin_amdgcn_workitem_id_x();
  values[i] *= values[i];
}

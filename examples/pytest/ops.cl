#define ITEM __builtin_amdgcn_workitem_id_x()

__kernel void negate(__global int *values) { values[ITEM] = -values[ITEM]; }

// Gives each work-item the value of the first lane of its wave.
__kernel void broadcast(__global int *values) {
  values[ITEM] = __builtin_amdgcn_readfirstlane(values[ITEM]);
}

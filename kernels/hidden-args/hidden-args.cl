// These are defined by the ROCm release's device libraries.
unsigned long __ockl_get_global_id(unsigned dimension);
unsigned long __ockl_get_global_size(unsigned dimension);
unsigned long __ockl_get_local_size(unsigned dimension);
unsigned long __ockl_get_num_groups(unsigned dimension);
unsigned __ockl_get_work_dim(void);

// Two decimal digits for each dimension, x first.
#define DIGITS(query) (query(0) * 10000 + query(1) * 100 + query(2))

__kernel void hidden_args(__global unsigned *ids, __global unsigned *local_sizes,
                          __global unsigned *shape) {
  unsigned long row = __ockl_get_global_id(2) * __ockl_get_global_size(1) + __ockl_get_global_id(1);
  unsigned long i = row * __ockl_get_global_size(0) + __ockl_get_global_id(0);
  ids[i] = DIGITS(__ockl_get_global_id);
  local_sizes[i] = DIGITS(__ockl_get_local_size);
  if (i == 0) {
    shape[0] = __ockl_get_work_dim();
    shape[1] = DIGITS(__ockl_get_global_size);
    shape[2] = DIGITS(__ockl_get_num_groups);
  }
}

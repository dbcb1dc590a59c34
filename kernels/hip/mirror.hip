#include "barrier.h"
#include "ids.h"

template <typename T> struct Line {
  T slope, intercept;
  __device__ T operator()(T x) const { return slope * x + intercept; }
};

// Its size is given at the launch.
extern __shared__ int staged[];

extern "C" __global__ void mirror(int *mirrored, const int *values, int slope) {
  staged[LOCAL_ID] = Line<int>{slope, 7}(values[GLOBAL_ID]);
  BARRIER();
  mirrored[GLOBAL_ID] = staged[GROUP_SIZE - 1 - LOCAL_ID];
}

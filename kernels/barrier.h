// A workgroup barrier for OpenCL C and HIP, with no device library.
#pragma once

#if __has_builtin(__builtin_amdgcn_fence)
#define FENCE(order) __builtin_amdgcn_fence(order, "workgroup")
#else
#define FENCE(order) __atomic_thread_fence(order)
#endif

#define BARRIER()                 \
  do {                            \
    FENCE(__ATOMIC_RELEASE);      \
    __builtin_amdgcn_s_barrier(); \
    FENCE(__ATOMIC_ACQUIRE);      \
  } while (0)

#pragma once

#include <cstdio>
#include <cstdlib>
#include <hip/hip_runtime.h>

// rocmatrix reads the status's name from the output, and stores it with the cell.
#define CHECK(call)                                                         \
  do {                                                                      \
    hipError_t status = (call);                                             \
    if (status != hipSuccess) {                                             \
      std::fprintf(stderr, "%s gave %s\n", #call, hipGetErrorName(status)); \
      std::exit(1);                                                         \
    }                                                                       \
  } while (false)

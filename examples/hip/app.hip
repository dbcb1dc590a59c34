// Sums x * y + x over two vectors that are filled on two streams. A graph repeats the sum.

#include "check.h"

constexpr int kLength = 1024;
constexpr int kBlock = 128;
constexpr int kBlocks = kLength / kBlock;
constexpr int kRepeats = 3;

__global__ void fill(int *out, int period) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = i % period;
}

__global__ void multiply_add(int *out, const int *x, const int *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = x[i] * y[i] + x[i];
}

__global__ void sum(int *total, const int *in) {
  __shared__ int partial[kBlock];
  partial[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  for (unsigned half = kBlock / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

__global__ void print(const int *total) { printf("the GPU's total is %d\n", *total); }

int main() {
  int *x, *y, *products, *total;
  for (int **buffer : {&x, &y, &products}) CHECK(hipMalloc(buffer, kLength * sizeof(int)));
  CHECK(hipMallocManaged(&total, sizeof(int)));
  *total = 0;

  hipStream_t first, second;
  hipEvent_t y_is_filled;
  CHECK(hipStreamCreate(&first));
  CHECK(hipStreamCreate(&second));
  CHECK(hipEventCreate(&y_is_filled));
  fill<<<kBlocks, kBlock, 0, first>>>(x, 7);
  fill<<<kBlocks, kBlock, 0, second>>>(y, 11);
  CHECK(hipEventRecord(y_is_filled, second));
  CHECK(hipStreamWaitEvent(first, y_is_filled, 0));

  hipGraph_t graph;
  hipGraphExec_t steps;
  CHECK(hipStreamBeginCapture(first, hipStreamCaptureModeGlobal));
  multiply_add<<<kBlocks, kBlock, 0, first>>>(products, x, y);
  sum<<<kBlocks, kBlock, 0, first>>>(total, products);
  CHECK(hipStreamEndCapture(first, &graph));
  CHECK(hipGraphInstantiate(&steps, graph, nullptr, nullptr, 0));
  for (int repeat = 0; repeat < kRepeats; repeat++) CHECK(hipGraphLaunch(steps, first));

  print<<<1, 1, 0, first>>>(total);
  CHECK(hipGetLastError());
  CHECK(hipStreamSynchronize(first));

  int expected = 0;
  for (int i = 0; i < kLength; i++) expected += kRepeats * (i % 7) * (i % 11 + 1);
  if (*total != expected) {
    std::fprintf(stderr, "error: the total is %d, and should be %d\n", *total, expected);
    return 1;
  }
}

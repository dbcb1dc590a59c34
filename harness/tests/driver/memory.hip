// Uses one of the driver's services, which argv[1] names.

#include <hip/hip_cooperative_groups.h>
#include <hsa/hsa_ext_amd.h>
#include <map>
#include <string>
#include <unistd.h>
#include <vector>

#include "check.h"

#define EXPECT(condition) CHECK((condition) ? hipSuccess : hipErrorAssert)

constexpr int kLength = 2048;
constexpr size_t kBytes = kLength * sizeof(int);

__global__ void add_index(int *data) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] += i;
}

__global__ void read_neighbour(int *data) {
  data[blockIdx.x] = blockIdx.x + 1;
  cooperative_groups::this_grid().sync();
  data[gridDim.x + blockIdx.x] = data[(blockIdx.x + 1) % gridDim.x];
}

__global__ void wait_with_scratch(int *data) {
  volatile int scratch[2048];
  scratch[data[0]] = 1;
  cooperative_groups::this_grid().sync();
  data[1] = scratch[data[0]];
}

// The host serves a block of this size, and may map the second where the first was.
__global__ void allocate_twice(int **kept) {
  for (int round = 1; round <= 2; round++) {
    if (round == 2) free(*kept);
    *kept = (int *)malloc(4 << 20);
    *(volatile int *)*kept = round;
  }
}

__global__ void read_and_free(int **kept, int *value) {
  *value = **kept;
  free(*kept);
}

void launch(int *data) {
  add_index<<<kLength / 256, 256>>>(data);
  CHECK(hipDeviceSynchronize());
}

// The GPU must see what the CPU wrote, and the CPU what the GPU wrote.
void use_in_place(int *data) {
  for (int i = 0; i < kLength; i++) data[i] = 5;
  launch(data);
  for (int i = 0; i < kLength; i++) EXPECT(data[i] == 5 + i);
}

void use_through_copies(int *data, const int *alias) {
  std::vector<int> host(kLength, 5);
  CHECK(hipMemcpy(data, host.data(), kBytes, hipMemcpyHostToDevice));
  launch(data);
  CHECK(hipMemcpy(host.data(), alias, kBytes, hipMemcpyDeviceToHost));
  for (int i = 0; i < kLength; i++) EXPECT(host[i] == 5 + i);
}

int attribute(hipDeviceAttribute_t name) {
  int value;
  CHECK(hipDeviceGetAttribute(&value, name, 0));
  return value;
}

int is_read_mostly(int *data) {
  int answer;
  CHECK(hipMemRangeGetAttribute(&answer, 4, hipMemRangeAttributeReadMostly, data, kBytes));
  return answer;
}

void managed() {
  EXPECT(attribute(hipDeviceAttributeManagedMemory));
  // The second round gets the same addresses, which must have lost the advice of the first.
  for (int round = 0; round < 2; round++) {
    int *data;
    CHECK(hipMallocManaged(&data, kBytes));
    EXPECT(!is_read_mostly(data));
    CHECK(hipMemAdvise(data, kBytes, hipMemAdviseSetReadMostly, 0));
    EXPECT(is_read_mostly(data));
    CHECK(hipMemPrefetchAsync(data, kBytes, 0));
    use_in_place(data);
    CHECK(hipFree(data));
  }
}

void registered() {
  std::vector<int> host(kLength);
  int *mapped;
  CHECK(hipHostRegister(host.data(), kBytes, hipHostRegisterMapped));
  CHECK(hipHostGetDevicePointer((void **)&mapped, host.data(), 0));
  use_through_copies(mapped, mapped);
  EXPECT(host[9] == 14);
  CHECK(hipHostUnregister(host.data()));
}

void pageable() { use_in_place(std::vector<int>(kLength).data()); }

void stream_ordered() {
  int *data;
  CHECK(hipMallocAsync(&data, kBytes, 0));
  use_through_copies(data, data);
  CHECK(hipFreeAsync(data, 0));
}

// Maps two pieces of memory side by side, and then a second time behind them.
int *map_twice() {
  EXPECT(attribute(hipDeviceAttributeVirtualMemoryManagementSupported));
  constexpr size_t kPiece = kBytes / 2;
  hipMemAllocationProp kind = {};
  kind.type = hipMemAllocationTypePinned;
  kind.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access = {kind.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t pieces[2];
  for (auto &piece : pieces) CHECK(hipMemCreate(&piece, kPiece, &kind, 0));
  char *start;
  CHECK(hipMemAddressReserve((void **)&start, 2 * kBytes, 0, nullptr, 0));
  for (int i = 0; i < 4; i++) CHECK(hipMemMap(start + i * kPiece, kPiece, 0, pieces[i % 2], 0));
  CHECK(hipMemSetAccess(start, 2 * kBytes, &access, 1));
  return (int *)start;
}

void mapped() {
  int *data = map_twice();
  use_through_copies(data, data + kLength);
  for (int i = 0; i < 4; i++) CHECK(hipMemUnmap(data + i * kLength / 2, kBytes / 2));
  CHECK(hipMemAddressFree(data, 2 * kBytes));
}

void after_unmap() {
  int *data = map_twice();
  CHECK(hipMemUnmap(data, kBytes / 2));
  launch(data);
}

void after_free() {
  int *data, *first;
  CHECK(hipMalloc(&first, kBytes));
  launch(first);
  CHECK(hipMallocManaged(&data, kBytes));
  CHECK(hipFree(data));
  launch(data);
}

// The C library unmaps a block of this size without calling the `munmap` that others see.
void after_unregister() {
  int *first, *data = (int *)malloc(64 << 20);
  CHECK(hipMalloc(&first, kBytes));
  launch(first);
  CHECK(hipHostRegister(data, kBytes, hipHostRegisterDefault));
  CHECK(hipHostUnregister(data));
  free(data);
  launch(data);
}

void device_heap() {
  int **kept, *value;
  CHECK(hipMalloc(&kept, sizeof *kept));
  CHECK(hipMallocManaged(&value, sizeof *value));
  allocate_twice<<<1, 1>>>(kept);
  read_and_free<<<1, 1>>>(kept, value);
  CHECK(hipDeviceSynchronize());
  EXPECT(*value == 2);
}

void large_cooperative() {
  int *data;
  CHECK(hipMallocManaged(&data, kBytes));
  void *args[] = {&data};
  CHECK(hipLaunchCooperativeKernel(wait_with_scratch, 40, 256, args, 0, 0));
  CHECK(hipDeviceSynchronize());
}

void cooperative() {
  int *data;
  CHECK(hipMallocManaged(&data, kBytes));
  void *args[] = {&data};
  CHECK(hipLaunchCooperativeKernel(read_neighbour, 4, 1, args, 0, 0));
  CHECK(hipDeviceSynchronize());
  for (int i = 0; i < 4; i++) EXPECT(data[4 + i] == (i + 1) % 4 + 1);
}

// Starts this program again, and hands it some memory.
void lend() {
  int *data;
  hipIpcMemHandle_t handle;
  CHECK(hipMalloc(&data, kBytes));
  CHECK(hipIpcGetMemHandle(&handle, data));
  FILE *child = popen(("/proc/" + std::to_string(getpid()) + "/exe borrow").c_str(), "w");
  fwrite(&handle, sizeof handle, 1, child);
  EXPECT(pclose(child) == 0);
}

void borrow() {
  void *data;
  hipIpcMemHandle_t handle;
  EXPECT(fread(&handle, sizeof handle, 1, stdin) == 1);
  CHECK(hipIpcOpenMemHandle(&data, handle, hipIpcMemLazyEnablePeerAccess));
}

hsa_status_t use_if_fine_grained(hsa_amd_memory_pool_t pool, void *) {
  uint32_t flags = 0;
  int *data;
  hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
  if (!(flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED)) return HSA_STATUS_SUCCESS;
  EXPECT(hsa_amd_memory_pool_allocate(pool, kBytes, 0, (void **)&data) == HSA_STATUS_SUCCESS);
  use_in_place(data);
  return HSA_STATUS_INFO_BREAK;
}

void fine_grained_pool() {
  auto search = [](hsa_agent_t agent, void *) {
    hsa_device_type_t type;
    hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    if (type != HSA_DEVICE_TYPE_GPU) return HSA_STATUS_SUCCESS;
    return hsa_amd_agent_iterate_memory_pools(agent, use_if_fine_grained, nullptr);
  };
  EXPECT(hsa_iterate_agents(search, nullptr) == HSA_STATUS_INFO_BREAK);
}

void working() {
  for (auto service : {managed, registered, stream_ordered, mapped, cooperative, fine_grained_pool})
    service();
}

int main(int, char **argv) {
  std::map<std::string, void (*)()> cases = {
      {"working", working},         {"pageable", pageable},     {"lend", lend},
      {"after-unmap", after_unmap}, {"after-free", after_free}, {"borrow", borrow},
      {"after-unregister", after_unregister}, {"device-heap", device_heap},
      {"large-cooperative", large_cooperative},
  };
  cases.at(argv[1])();
}

// How a random kernel runs on the GPU.

#include "barrier.h"

#define IDS(kind) \
  {(u32)__builtin_amdgcn_##kind##_id_x(), (u32)__builtin_amdgcn_##kind##_id_y(), (u32)__builtin_amdgcn_##kind##_id_z()}

#define KERNEL(name, gx, gy, gz, wx, wy, wz, ...)                                            \
  extern "C" __global__ void name(u64 *__restrict out, u64 *__restrict totals,               \
                                  const u64 *__restrict in) {                                \
    __shared__ u64 lds_cells[MAX_GROUP][CELL_WORDS];                                         \
    __shared__ u32 published[MAX_GROUP];                                                     \
    const u32 id[] = IDS(workitem), group[] = IDS(workgroup);                                \
    const u32 grid[] = {gx, gy, gz}, full[] = {wx, wy, wz};                                  \
    u64 private_cell[CELL_WORDS];                                                            \
    Item item, *s = &item;                                                                   \
    place(s, out, id, group, grid, full);                                                    \
    s->lds_cell = lds_cells[s->local];                                                       \
    s->private_cell = private_cell;                                                          \
    __VA_ARGS__                                                                              \
  }

#define EACH(...) { __VA_ARGS__ }

#define PAIR(T, op, a0, a1, b0, b1) {                    \
    typedef T Pair __attribute__((ext_vector_type(2)));  \
    HALF_OF_PAIR T x0 = a0, x1 = a1, y0 = b0, y1 = b1;   \
    Pair result = Pair{x0, x1} op Pair{y0, y1};          \
    SET(T, 0, result.x), SET(T, 1, result.y);            \
  }

#define ATOMIC(op, address, value) __atomic_fetch_##op(address, value, __ATOMIC_RELAXED)
#define SWAP(address, value) __atomic_exchange_n(address, value, __ATOMIC_RELAXED)

// A value from a work-item that does not exist is 0.
#define EXCHANGE(kind, n, op) {                                    \
    u32 value = s->u32_0, from = SOURCE_##kind(s->local, n), got;  \
    GET_##kind(n);                                                 \
    SET(u32, 1, got op s->u32_1);                                  \
  }

#define LANE __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0))
#define GET_lds(n) published[s->local] = value; BARRIER(); got = published[from]; BARRIER()
#define GET_bpermute(n) got = __builtin_amdgcn_ds_bpermute(4 * ((LANE & 32) | from % 32), value)
#define GET_swizzle(n) got = __builtin_amdgcn_ds_swizzle(value, n << 10 | 31)
#define GET_readlane(n)                                                                       \
  u32 low = __builtin_amdgcn_readlane(value, n);                                              \
  u32 high = __builtin_amdgcn_readlane(value, n + (compiled_wave_size() - 32));               \
  got = from >= s->group_size ? 0 : LANE < 32 ? low : high
#define DPP(control, n) got = __builtin_amdgcn_update_dpp(0, value, control, 15, 15, n % 2)
#define GET_quad(n) DPP(n * 7, n)
#define GET_row_shl(n) DPP(0x100 + n, n)
#define GET_row_shr(n) DPP(0x110 + n, n)
#define GET_row_ror(n) DPP(0x120 + n, n)
#define GET_row_mirror(n) DPP(0x140, n)

__device__ u32 compiled_wave_size() __asm("llvm.amdgcn.wavefrontsize");

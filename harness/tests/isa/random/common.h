// What a random kernel is made of. It is compiled both as HIP and as C for the host, and nothing
// in it is undefined or left to the implementation.

typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long u64;
typedef long i64;
typedef float f32;
typedef double f64;

#ifdef __HIP__
#define FUNCTION static inline __device__
#define CALLED static __device__ __attribute__((noinline))
#define TABLE static __constant__ const
typedef _Float16 f16;
#define to_f16(x) ((f16)(x))
#define fma_f16 __builtin_fmaf16
#else
#include <math.h>
#define FUNCTION static inline
#define CALLED static
#define TABLE static const
// Not every C compiler has a half type, so the host rounds a float to half's precision.
typedef float f16;
static f16 to_f16(f64 x) {
  if (x == 0 || !isfinite(x)) return x;
  int last_digit = (ilogb(x) < -14 ? -14 : ilogb(x)) - 10;
  f64 rounded = ldexp(nearbyint(ldexp(x, -last_digit)), last_digit);
  return fabs(rounded) > 65504 ? copysign(INFINITY, x) : rounded;
}
#define fma_f16(a, b, c) to_f16((f64)(a) * (b) + (c))
#endif
#define to_f32(x) ((f32)(x))
#define to_f64(x) ((f64)(x))
#define fma_f32 __builtin_fmaf
#define fma_f64 __builtin_fma

#include "llvm_faults.h"

#define CELL_WORDS 4
#define TOTALS 8
#define MAX_GROUP 256

TABLE u32 table[8] = {3, 0xffffffff, 0x80000000, 77, 0x12345678, 0, 65535, 0xfedc0001};

#define INTEGER(T, U)                                                             \
  FUNCTION T div_##T(T a, T b) { return b == 0 || b == (T)-1 ? a : dividend(a) / b; } \
  FUNCTION T rem_##T(T a, T b) { return b == 0 || b == (T)-1 ? a : dividend(a) % b; } \
  FUNCTION T min_##T(T a, T b) { return a < b ? a : b; }                          \
  FUNCTION T max_##T(T a, T b) { return a > b ? a : b; }                          \
  FUNCTION T abs_##T(T a) { return a < 0 ? (T)(0 - (U)a) : a; }                   \
  FUNCTION T clz_##T(T a) { return a ? __builtin_clzl((U)a) : 99; }               \
  FUNCTION T ctz_##T(T a) { return a ? __builtin_ctzl((U)a) : 99; }               \
  FUNCTION T add_sat_##T(U a, U b) {                                              \
    a = saturated(a), b = saturated(b);                                           \
    return (U)(a + b) < a ? (U)-1 : a + b;                                        \
  }                                                                               \
  FUNCTION T sub_sat_##T(U a, U b) {                                              \
    a = saturated(a), b = saturated(b);                                           \
    return a > b ? a - b : 0;                                                     \
  }                                                                               \
  FUNCTION T blend_##T(U mask, U a, U b) { return (mask & a) | (~mask & b); }     \
  FUNCTION T rotate_##T(U a, u32 n) {                                             \
    return a << (n % (8 * sizeof a)) | a >> (-n % (8 * sizeof a));                \
  }                                                                               \
  FUNCTION u64 bits_##T(T a) { return (U)a; }                                     \
  FUNCTION T from_bits_##T(u64 bits) { return (T)bits; }
INTEGER(u8, u8) INTEGER(i8, u8) INTEGER(u16, u16) INTEGER(i16, u16)
INTEGER(u32, u32) INTEGER(i32, u32) INTEGER(u64, u64) INTEGER(i64, u64)

// Which NaN an operation gives is not specified, so none is ever looked at closely.
#define FLOAT(T, U)                                                               \
  FUNCTION u64 bits_##T(T a) {                                                    \
    U bits;                                                                       \
    __builtin_memcpy(&bits, &a, sizeof a);                                        \
    return a != a ? 1 : bits;                                                     \
  }                                                                               \
  FUNCTION T from_bits_##T(U bits) {                                              \
    T a;                                                                          \
    __builtin_memcpy(&a, &bits, sizeof a);                                        \
    return a != a ? (T)__builtin_nan("") : a;                                     \
  }                                                                               \
  FUNCTION T within_##T(T a, T low, T high) { return a > low && a < high ? a : 1; } \
  FUNCTION T number_##T(T a) { return a != a ? 1 : a; }
FLOAT(f32, u32) FLOAT(f64, u64)
FUNCTION u64 bits_f16(f16 a) { return bits_f32(a); }
FUNCTION f16 from_bits_f16(u64 bits) { return to_f16(from_bits_f32((bits & 0x87ffffff) + (103 << 23))); }

// One work-item. It has two variables of each type, and a cell in each kind of memory.
typedef struct {
  u8 u8_0, u8_1; i8 i8_0, i8_1; u16 u16_0, u16_1; i16 i16_0, i16_1;
  u32 u32_0, u32_1; i32 i32_0, i32_1; u64 u64_0, u64_1; i64 i64_0, i64_1;
  f16 f16_0, f16_1; f32 f32_0, f32_1; f64 f64_0, f64_1;
  u64 digest;
  u32 item, local, group, group_size;
  u64 *checkpoints, *global_cell, *lds_cell, *private_cell;
} Item;

#define OWN(n) in[(s->item * 7 + n) % INPUTS]
#define UNIFORM(n) in[(s->group + n) % INPUTS]
#define AT(T, cell, index) ((T *)(cell))[(u32)(index) % (8 * CELL_WORDS / sizeof(T))]
#define NOTE(T, value) s->digest = rotate_u64(s->digest, 7) ^ bits_##T(value)
#define SET(T, n, value) s->T##_##n = value, NOTE(T, s->T##_##n)
#define CHECKPOINT(n) EACH(s->checkpoints[n] = s->digest;)

// `id` and `group` are the work-item's and its workgroup's ids, and `grid` and `full` their limits.
FUNCTION __attribute__((always_inline)) void place(Item *s, u64 *out, const u32 id[3],
                                                   const u32 group[3], const u32 grid[3],
                                                   const u32 full[3]) {
  s->item = s->local = s->group = 0;
  s->group_size = 1;
  for (int axis = 2; axis >= 0; axis--) {
    u32 size = min_u32(full[axis], grid[axis] - group[axis] * full[axis]);
    s->item = s->item * grid[axis] + group[axis] * full[axis] + id[axis];
    s->local = s->local * size + id[axis];
    s->group = s->group * 5 + group[axis];
    s->group_size *= size;
  }
  s->digest = s->item;
  s->global_cell = out + s->item * (CELL_WORDS + CHECKPOINTS);
  s->checkpoints = s->global_cell + CELL_WORDS;
}

#define FILL_CELLS                                 \
  for (u32 word = 0; word < CELL_WORDS; word++) {  \
    s->global_cell[word] = OWN(word);              \
    s->lds_cell[word] = OWN(word + 4);             \
    s->private_cell[word] = OWN(word + 8);         \
  }

#define NOTE_CELLS                                 \
  for (u32 word = 0; word < CELL_WORDS; word++) {  \
    NOTE(u64, s->lds_cell[word]);                  \
    NOTE(u64, s->private_cell[word]);              \
  }

// The work-item that `l` gets a value from in each kind of exchange. None depends on the wave size.
#define SOURCE_lds(l, n) ((l + n) % s->group_size)
#define SOURCE_bpermute(l, n) ((l & ~31u) | ((l * 5 + n) & 31))
#define SOURCE_swizzle(l, n) (l ^ n)
#define SOURCE_readlane(l, n) ((l & ~31u) | n)
#define SOURCE_quad(l, n) ((l & ~3u) | ((n * 7) >> (l % 4 * 2) & 3))
#define SOURCE_row_shl(l, n) (l % 16 + n < 16 ? l + n : ~0u)
#define SOURCE_row_shr(l, n) (l % 16 >= n ? l - n : ~0u)
#define SOURCE_row_ror(l, n) ((l & ~15u) | ((l - n) & 15))
#define SOURCE_row_mirror(l, n) (l ^ 15)

#ifdef __HIP__
#include "device.h"
#else
#include "host.h"
#endif

// How a random kernel runs on the host: a workgroup at a time, each statement for all its items.
// Every kernel writes what it computed to NAME.out.bin and NAME.totals.bin before main starts.

#include <stdio.h>
#include <stdlib.h>

typedef void Kernel(Item *items, u32 count, u64 *totals, const u64 *in);

static void transfer(const char *path, const char *mode, u64 *words, size_t count) {
  FILE *file = fopen(path, mode);
  if (!file) abort();
  size_t done = *mode == 'r' ? fread(words, 8, count, file) : fwrite(words, 8, count, file);
  if (done != count || fclose(file)) abort();
}

static void run_group(Kernel *kernel, u64 *out, u64 *totals, const u64 *in, const u32 group[3],
                      const u32 grid[3], const u32 full[3]) {
  static Item items[MAX_GROUP];
  static u64 cells[MAX_GROUP][2][CELL_WORDS];
  u32 id[3], count = 0;
#define OVER_ITEMS(axis) \
  for (id[axis] = 0; id[axis] < full[axis] && group[axis] * full[axis] + id[axis] < grid[axis]; id[axis]++)
  OVER_ITEMS(2) OVER_ITEMS(1) OVER_ITEMS(0) {
    place(&items[count], out, id, group, grid, full);
    items[count].lds_cell = cells[count][0];
    items[count].private_cell = cells[count][1];
    count++;
  }
  kernel(items, count, totals, in);
}

static void run(Kernel *kernel, const char *out_path, const char *totals_path, const u32 grid[3],
                const u32 full[3]) {
  size_t words = grid[0] * grid[1] * grid[2] * (CELL_WORDS + CHECKPOINTS);
  u64 in[INPUTS], totals[TOTALS] = {0}, *out = calloc(words, 8);
  transfer("inputs.bin", "rb", in, INPUTS);
  u32 group[3];
#define OVER_GROUPS(axis) for (group[axis] = 0; group[axis] * full[axis] < grid[axis]; group[axis]++)
  OVER_GROUPS(2) OVER_GROUPS(1) OVER_GROUPS(0) run_group(kernel, out, totals, in, group, grid, full);
  transfer(out_path, "wb", out, words);
  transfer(totals_path, "wb", totals, TOTALS);
  free(out);
}

int main(void) { return 0; }

#define KERNEL(name, gx, gy, gz, wx, wy, wz, ...)                                          \
  static void name(Item *items, u32 count, u64 *totals, const u64 *in) { __VA_ARGS__ }     \
  __attribute__((constructor)) static void run_##name(void) {                              \
    run(name, #name ".out.bin", #name ".totals.bin", (u32[]){gx, gy, gz}, (u32[]){wx, wy, wz}); \
  }

#define EACH(...) for (Item *s = items; s < items + count; s++) { __VA_ARGS__ }

#define to_u16(x) ((u16)(x))
#define to_i16(x) ((i16)(x))
#define PAIR(T, op, a0, a1, b0, b1) {                              \
    T low = to_##T((a0) op (b0)), high = to_##T((a1) op (b1));     \
    SET(T, 0, low), SET(T, 1, high);                               \
  }

#define UPDATE(address, value, update) ({                 \
    __typeof__(*(address)) new = value, *at = address, old = *at; \
    *at = update;                                         \
    old;                                                  \
  })
#define ATOMIC(op, address, value) UPDATE(address, value, COMBINE_##op)
#define SWAP(address, value) UPDATE(address, value, new)
#define COMBINE_add old + new
#define COMBINE_sub old - new
#define COMBINE_and old & new
#define COMBINE_or old | new
#define COMBINE_xor old ^ new
#define COMBINE_min old < new ? old : new
#define COMBINE_max old > new ? old : new

#define EXCHANGE(kind, n, op) EACH(                               \
    u32 from = SOURCE_##kind(s->local, n);                        \
    SET(u32, 1, (from < count ? items[from].u32_0 : 0) op s->u32_1);)

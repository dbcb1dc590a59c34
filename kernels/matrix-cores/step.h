// How each chip's matrix cores add a product to a tile of 16 x 16 sums.
//
// STEP takes DEPTH columns of A and rows of B, and each lane gives it HELD elements of either.
// Their order does not matter, as long as it is the same for both.
// ROW says which row a lane's nth sum belongs to, for each group of 16 lanes.
#pragma once
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// Newer releases of clang state the wave size only through the builtins that they offer.
#if defined(__AMDGCN_WAVEFRONT_SIZE)
#define WAVE __AMDGCN_WAVEFRONT_SIZE
#elif __has_builtin(__builtin_amdgcn_ballot_w32)
#define WAVE 32
#else
#define WAVE 64
#endif

#define SUMS (16 * 16 / WAVE)
#define JOINED(a, b, c) a##b##c
#define FOR_WAVE(stem, lanes, suffix) JOINED(stem, lanes, suffix)

#if defined(__gfx1250__) || defined(__gfx1251__)
#define STEP(a, b, sums) __builtin_amdgcn_wmma_f32_16x16x32_f16(0, a, 0, b, 0, sums, 0, 0)
#define DEPTH 32
#define HELD 16
#define ROW(group, n) (8 * group + n)

#elif defined(__GFX12__)
#define STEP FOR_WAVE(__builtin_amdgcn_wmma_f32_16x16x16_f16_w, WAVE, _gfx12)
#define DEPTH 16
#define HELD SUMS
#define ROW(group, n) (group % 2 * 8 + group / 2 * 4 + n)

#elif defined(__GFX11__) || defined(__gfx1100__) || defined(__gfx1101__) || \
    defined(__gfx1102__) || defined(__gfx1103__)
#define STEP FOR_WAVE(__builtin_amdgcn_wmma_f32_16x16x16_f16_w, WAVE, )
#define DEPTH 16
#define HELD 16
#define ROW(group, n) (WAVE / 16 * n + group)

#elif defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx940__) || defined(__gfx941__) || \
    defined(__gfx942__) || defined(__gfx950__) || defined(__gfx9_4_generic__)
#define STEP(a, b, sums) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, sums, 0, 0, 0)
#define DEPTH 16
#define HELD 4
#define ROW(group, n) (4 * group + n)

#else
#define DEPTH 1
#define HELD 4
#define ROW(group, n) (SUMS * group + n)
#endif

typedef half Held __attribute__((ext_vector_type(HELD)));
typedef float Sums __attribute__((ext_vector_type(SUMS)));

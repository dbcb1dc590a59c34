// Operands that some releases of LLVM miscompile. Each is hidden from those releases alone, which
// keeps its value and leaves the construct tested with the others.

#ifdef __HIP__
#define LLVM __clang_major__
template <typename T> FUNCTION T opaque(T value) {
  __asm("" : "+v"(value));
  return value;
}
#else
#define LLVM 0
#endif

// For gfx8, LLVM 12 and 22 both drop the clamp of a saturating add as they fold a constant into it.
#ifdef __gfx803__
#define saturated(value) opaque<u64>(value)
#else
#define saturated(value) value
#endif

// LLVM 12 divides a u64 that was sign-extended from 32 bits in f32, which holds only 24 of them.
#if LLVM == 12
#define dividend(value) (sizeof(value) == 8 ? (__typeof__(value))opaque<u64>(value) : (value))
#else
#define dividend(value) value
#endif

// LLVM 15 and 17 build a signed 64-bit product on an unsigned high word, and then compute that with
// the signed `v_mul_hi_i32_i24` if they see that both factors are small.
#if LLVM >= 15 && LLVM <= 17
#define factor(value) opaque<i32>(value)
#else
#define factor(value) (i32)value
#endif

// For gfx11 at -O0, LLVM 22 takes the sign that an f64 gives to an f16 from a register half that it
// never wrote. At -O2, an opaque sign would make it lose a uniform magnitude, as in a pair below.
#if LLVM >= 22 && defined(__GFX11__) && !defined(__OPTIMIZE__)
#define sign_source(value) opaque<f32>(value)
#else
#define sign_source(value) value
#endif

// For gfx11, LLVM 22 loses the uniform half of a pair whose other half differs between lanes.
#if LLVM >= 22 && defined(__GFX11__)
#define HALF_OF_PAIR volatile
#else
#define HALF_OF_PAIR
#endif

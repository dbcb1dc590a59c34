// Runs one matrix instruction. Each lane has its words of A and of B and then its index in `inputs`.

#define LANE __builtin_amdgcn_workitem_id_x()
#define WORD(vector, n) ((unsigned *)&vector)[n]

// A constraint does not take a vector of one element.
typedef unsigned words1;
#define VECTOR(count) typedef unsigned words##count __attribute__((ext_vector_type(count)));
VECTOR(2) VECTOR(4) VECTOR(6) VECTOR(8) VECTOR(16) VECTOR(32)

// The compiler cannot see into assembly, so the wait states around the instruction are written out.
#ifdef __GFX9__
#define WAIT "\n s_nop 15 \n s_nop 15 \n"
#else
#define WAIT "\n v_nop \n v_nop \n v_nop \n v_nop \n v_nop \n v_nop \n v_nop \n v_nop \n v_nop \n"
#endif

#define RUN(number, text, sums_file, A, B, C)                                          \
  {                                                                                    \
    __global unsigned *own = inputs##number + LANE * (A + B + 1);                      \
    words##A a;                                                                        \
    words##B b;                                                                        \
    words##C c;                                                                        \
    for (int n = 0; n < A; n++) WORD(a, n) = own[n];                                   \
    for (int n = 0; n < B; n++) WORD(b, n) = own[A + n];                               \
    for (int n = 0; n < C; n++) WORD(c, n) = sums##number[LANE * C + n];               \
    __asm__ volatile(WAIT text WAIT : sums_file(c) : "v"(a), "v"(b), "v"(own[A + B])); \
    for (int n = 0; n < C; n++) sums##number[LANE * C + n] = WORD(c, n);               \
  }


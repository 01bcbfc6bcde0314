// For the tests of the IR reader, which compile this with clang.
typedef unsigned u32;
typedef unsigned long long u64;
typedef struct { u32 sum; _Bool carry; } Sum;

Sum add_carry(u32 a, u32 b) {
  Sum result;
  result.carry = __builtin_add_overflow(a, b, &result.sum);
  return result;
}

u64 add_mod(u64 a, u64 b) {
  const u64 p = 0xffffffff00000001;
  u64 sum = a + b;
  if (sum < a || sum >= p)
    sum -= p;
  return sum;
}

// Größer, oder größer und gleich.
signed char compare(short a, unsigned char b, _Bool strict) { return strict ? a > b : -(a >= b); }

int is_finite_and_positive(float x) { return __builtin_isfinite(x) && x > 0; }

u32 count_carries(const u32 *words, int length) {
  u32 total = 0, carries = 0;
  for (int i = 0; i < length; i++)
    carries += __builtin_add_overflow(total, words[i], &total);
  return carries;
}

/* One Montgomery product in several spellings. Define WORDS, MODULUS as a list of 64-bit limbs, and INVERSE as
   -1/MODULUS modulo 2^64. The modulus has a spare top bit, and the operands are cut to as many bits as it has. */
typedef unsigned u32;
typedef unsigned long long u64;
typedef unsigned __int128 u128;
#define LOOP(i, from, to) _Pragma("unroll") for (int i = from; i < to; i++)
#define INLINE static inline __attribute__((always_inline))
enum { N = WORDS, H = WORDS / 2 };

static const u64 P64[H] = {MODULUS};
INLINE u32 p32(int i) { return P64[i / 2] >> i % 2 * 32; }

INLINE void load(u32 *x, const u32 *from) {
  LOOP(i, 0, N) x[i] = from[i];
  x[N - 1] &= ~0u >> __builtin_clz(p32(N - 1));
}

INLINE void load64(u64 *x, const u32 *from) {
  u32 words[N];
  load(words, from);
  LOOP(i, 0, H) x[i] = (u64)words[2 * i + 1] << 32 | words[2 * i];
}

INLINE void store_reduced(u32 *out, const u32 *t) {
  u32 less[N], borrow = 0;
  LOOP(i, 0, N) less[i] = __builtin_subc(t[i], p32(i), borrow, &borrow);
  LOOP(i, 0, N) out[i] = borrow ? t[i] : less[i];
}

INLINE void store_reduced64(u32 *out, const u64 *t) {
  u32 words[N];
  LOOP(i, 0, N) words[i] = t[i / 2] >> i % 2 * 32;
  store_reduced(out, words);
}

/* A row of the product, then a row of the modulus. The top carry is known to fit. */
void rows32(u32 *restrict out, const u32 *restrict x, const u32 *restrict y) {
  u32 a[N], b[N], t[N] = {0};
  load(a, x), load(b, y);
  LOOP(i, 0, N) {
    u64 c = 0;
    LOOP(j, 0, N) c += (u64)a[j] * b[i] + t[j], t[j] = c, c >>= 32;
    u32 top = c, q = t[0] * (u32)INVERSE;
    c = ((u64)q * p32(0) + t[0]) >> 32;
    LOOP(j, 1, N) c += (u64)q * p32(j) + t[j], t[j - 1] = c, c >>= 32;
    t[N - 1] = top + c;
  }
  store_reduced(out, t);
}

/* The whole product first, on wide limbs. */
void separated64(u32 *restrict out, const u32 *restrict x, const u32 *restrict y) {
  u64 a[H], b[H], t[N] = {0}, over = 0;
  load64(a, x), load64(b, y);
  LOOP(i, 0, H) {
    u128 c = 0;
    LOOP(j, 0, H) c += (u128)a[j] * b[i] + t[i + j], t[i + j] = c, c >>= 64;
    t[i + H] = c;
  }
  LOOP(i, 0, H) {
    u64 q = t[i] * INVERSE;
    u128 c = 0;
    LOOP(j, 0, H) c += (u128)q * P64[j] + t[i + j], t[i + j] = c, c >>= 64;
    c += (u128)t[i + H] + over, t[i + H] = c, over = c >> 64;
  }
  store_reduced64(out, t + H);
}

INLINE u64 step(u64 x, u64 y, u64 t, u64 *carry) {
  u64 low = x * y + t, high = (u64)((u128)x * y >> 64) + (low < t), sum = low + *carry;
  *carry = high + (sum < low);
  return sum;
}

/* Wide limbs, with carries from compares. */
void compares64(u32 *restrict out, const u32 *restrict x, const u32 *restrict y) {
  u64 a[H], b[H], t[N] = {0}, over = 0;
  load64(a, x), load64(b, y);
  LOOP(i, 0, H) {
    u64 c = 0, d = 0;
    LOOP(j, 0, H) t[i + j] = step(a[j], b[i], t[i + j], &c);
    u64 q = t[i] * INVERSE;
    LOOP(j, 0, H) t[i + j] = step(q, P64[j], t[i + j], &d);
    u64 sum = c + d;
    t[i + H] = sum + over, over = (sum < d) + (t[i + H] < sum);
  }
  store_reduced64(out, t + H);
}

/* Column by column, in three words. */
void columns32(u32 *restrict out, const u32 *restrict x, const u32 *restrict y) {
  u32 a[N], b[N], q[N], t[N];
  u64 low = 0;
  load(a, x), load(b, y);
  LOOP(k, 0, 2 * N) {
    u32 high = 0;
    LOOP(i, 0, N) if (k - i >= 0 && k - i < N) {
      high += __builtin_add_overflow(low, (u64)a[i] * b[k - i], &low);
      if (i == k) q[i] = (u32)low * (u32)INVERSE;
      high += __builtin_add_overflow(low, (u64)q[i] * p32(k - i), &low);
    }
    if (k >= N) t[k - N] = low;
    low = (u64)high << 32 | low >> 32;
  }
  store_reduced(out, t);
}

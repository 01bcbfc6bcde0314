/* Model-written idioms of 3 to 25 instructions, as people spell them in C. They guard against a
   search that fits the corpus. docs/benchmarks.md has the clang command. */
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;
typedef unsigned __int128 u128;

/* Carries */
u32 carry_by_bits(u32 a, u32 b) { return ((a & b) | ((a | b) & ~(a + b))) >> 31; }
u32 borrow_by_bits(u32 a, u32 b) { return ((~a & b) | (~(a ^ b) & (a - b))) >> 31; }
u64 add_with_carry_in(u32 a, u32 b, u32 c) { return (u64)a + b + (c != 0); }
u64 add_halves(u32 al, u32 ah, u32 bl, u32 bh) {
  u32 low = al + bl, high = ah + bh + (low < al);
  return (u64)high << 32 | low;
}
u64 sub_halves(u32 al, u32 ah, u32 bl, u32 bh) { return (u64)(ah - bh - (al < bl)) << 32 | (al - bl); }
u64 negate_halves(u32 low, u32 high) { return (u64)(~high + (low == 0)) << 32 | -low; }
u64 high_of_sum128(u64 al, u64 ah, u64 bl, u64 bh) { return ah + bh + (al + bl < al); }
u64 high_of_difference128(u64 al, u64 ah, u64 bl, u64 bh) { return ah - bh - (al < bl); }
u64 checksum64(u64 a, u64 b) { u64 sum = a + b; return sum + (sum < b); }
u32 checksum3(u32 a, u32 b, u32 c) {
  u64 sum = (u64)a + b + c;
  sum = (sum & 0xffffffff) + (sum >> 32);
  return sum + (sum >> 32);
}
u32 carry_out64(u64 a, u64 b, u32 in) { return ((u128)a + b + (in & 1)) >> 64; }
u32 third_limb(u32 a0, u32 a1, u32 a2, u32 b0, u32 b1, u32 b2) {
  u32 s0 = a0 + b0, c0 = s0 < a0, s1 = a1 + b1 + c0, c1 = c0 ? s1 <= a1 : s1 < a1;
  return s0 ^ s1 ^ (a2 + b2 + c1);
}
u64 counter_step(u32 low, u32 high) { low++; high += low == 0; return (u64)high << 32 | low; }
u64 multiply_add_carry(u32 a, u32 b, u32 c, u32 d) { return (u64)a * b + c + d; }
u64 multiply_high64(u64 a, u64 b) { return (u128)a * b >> 64; }

/* Masks */
u32 mask_nonzero(u32 x) { return -((x | -x) >> 31); }
u32 mask_zero(u32 x) { return (i32)(~x & (x - 1)) >> 31; }
u32 mask_below(u32 a, u32 b) { return (i32)(a ^ ((a ^ b) | ((a - b) ^ b))) >> 31; }
u64 mask_equal64(u64 a, u64 b) { u64 x = a ^ b; return ((x | -x) >> 63) - 1; }
u64 below64_by_bits(u64 a, u64 b) { return (a ^ ((a ^ b) | ((a - b) ^ b))) >> 63; }
u32 select_by_bit(u32 bit, u32 a, u32 b) { return b ^ (-(bit & 1) & (a ^ b)); }
u32 min_by_mask(u32 a, u32 b) { return b + ((a - b) & (u32)(((u64)a - b) >> 32)); }
u64 swap_if_above(u32 a, u32 b) { u32 x = (a ^ b) & -(a > b); return (u64)(b ^ x) << 32 | (a ^ x); }
u32 negate_if(u32 x, u32 flag) { u32 mask = -(flag != 0); return (x ^ mask) - mask; }
u32 set_or_clear(u32 word, u32 bits, u32 on) { return on ? word | bits : word & ~bits; }
u32 low_bits(u32 x, u32 n) { return n >= 32 ? x : x & ((1u << n) - 1); }
u32 has_zero_byte(u32 x) { return ((x - 0x01010101) & ~x & 0x80808080) != 0; }
u32 is_power_of_two(u32 x) { return x && !(x & (x - 1)); }
u32 swap_bytes(u32 x) { return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24; }

/* Overflow */
u32 signed_add_overflows(u32 a, u32 b) { return (~(a ^ b) & (a ^ (a + b))) >> 31; }
u32 signed_sub_overflows(i32 a, i32 b) { i32 r; return __builtin_sub_overflow(a, b, &r); }
u32 signed_add64_overflows(i64 a, i64 b) { i64 r; return __builtin_add_overflow(a, b, &r); }
i32 saturate_add_by_width(i32 a, i32 b) {
  i64 sum = (i64)a + b;
  return sum > 0x7fffffff ? 0x7fffffff : sum < -0x80000000ll ? -0x7fffffff - 1 : sum;
}
u32 saturate_add_by_bits(u32 a, u32 b) {
  u32 sum = a + b, limit = (a >> 31) + 0x7fffffff;
  return (i32)((limit ^ b) | ~(b ^ sum)) >= 0 ? limit : sum;
}
u32 saturate_add_by_mask(u32 a, u32 b) { u64 sum = (u64)a + b; return sum | -(sum >> 32); }
u32 saturate_sum3(u32 a, u32 b, u32 c) { u64 sum = (u64)a + b + c; return sum > 0xffffffff ? 0xffffffff : sum; }
i64 saturate_add64(i64 a, i64 b) {
  i64 r;
  return __builtin_add_overflow(a, b, &r) ? (a < 0 ? -0x7fffffffffffffff - 1 : 0x7fffffffffffffff) : r;
}
u32 narrow_unsigned(u64 x) { return x > 0xffffffff ? 0xffffffff : x; }
u32 fits_in_32(i64 x) { return x == (i32)x; }
u32 clamp_to_byte(i32 x) { return x & ~255 ? (u8)(~x >> 31) : x; }
u32 range_fits(u32 offset, u32 length, u32 size) { return (u64)offset + length <= size; }
u32 range_fits64(u64 offset, u64 length, u64 size) { return offset <= size && length <= size - offset; }
u32 increment_saturating(u32 x) { return x + (x != 0xffffffff); }
u32 decrement_saturating(u32 x) { return x - (x != 0); }

/* Rounding */
u32 average_up(u32 a, u32 b) { return ((u64)a + b + 1) >> 1; }
u32 average_down(u32 a, u32 b) { return (a >> 1) + (b >> 1) + (a & b & 1); }
u64 average64(u64 a, u64 b) { return ((u128)a + b) >> 1; }
u32 divide_up(u32 x) { return (x >> 4) + ((x & 15) != 0); }
u64 divide_up64(u64 x) { return (x >> 12) + ((x & 4095) != 0); }
u32 round_to_even(u32 x) { u32 q = x >> 8, r = x & 255; return q + (r > 128 || (r == 128 && (q & 1))); }
u32 round_guard_sticky(u32 m, u32 rest) { return m + (rest > 0x80000000 || (rest == 0x80000000 && (m & 1))); }
u32 shift_sticky(u32 x, u32 n) { n &= 31; return x >> n | ((x & ((1u << n) - 1)) != 0); }
i32 divide_by_eight(i32 x) { return x / 8; }
u32 round_to_bfloat(u32 x) { return (x & 0x7fffffff) > 0x7f800000 ? x >> 16 | 64 : (x + 0x7fff + (x >> 16 & 1)) >> 16; }
u32 align_up(u32 x) { return x & 63 ? (x | 63) + 1 : x; }
u32 divide_by_ten(u32 x) { return x / 10; }

/* Ordering */
i32 compare64(u64 a, u64 b) { return (a > b) - (a < b); }
i32 compare_chained(i32 a, i32 b) { return a < b ? -1 : a > b; }
i32 sign64(i64 x) { return (x > 0) - (x < 0); }
u32 pair_before(u32 a, u32 b, u32 c, u32 d) { return a != c ? a < c : b < d; }
u32 signed_pair_at_most(i32 a, u32 b, i32 c, u32 d) { return a < c || (a == c && b <= d); }
u32 triple_before(u32 a, u32 b, u32 c, u32 x, u32 y, u32 z) { return a < x || (a == x && (b < y || (b == y && c < z))); }
u32 below128(u64 al, u64 ah, u64 bl, u64 bh) { return ah < bh || (ah == bh && al < bl); }
i32 median(i32 a, i32 b, i32 c) { return a < b ? (b < c ? b : a < c ? c : a) : (a < c ? a : b < c ? c : b); }
u32 between(i32 x, i32 low, i32 high) { return low <= x && x <= high; }
u32 overlap(u32 a, u32 b, u32 c, u32 d) { return a < d && c < b; }
u32 signed_distance(i32 a, i32 b) { return a > b ? (u32)a - b : (u32)b - a; }
u64 distance64(u64 a, u64 b) { return a > b ? a - b : b - a; }
u32 float_key(u32 x) { return x & 0x80000000 ? ~x : x | 0x80000000; }
u32 all_equal(u32 a, u32 b, u32 c) { return a == b && b == c; }
u32 is_hex_digit(u32 c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }

/* Fields */
u32 add_mod(u32 a, u32 b, u32 p) { u32 sum = a + b; return sum < a || sum >= p ? sum - p : sum; }
u32 sub_mod(u32 a, u32 b, u32 p) { return a - b + (a < b ? p : 0); }
u32 negate_mod(u32 a, u32 p) { return a ? p - a : 0; }
u32 halve_mod(u32 a, u32 p) { return ((u64)a + (a & 1 ? p : 0)) >> 1; }
u64 add_mod64(u64 a, u64 b, u64 p) { u64 sum = a + b; return sum < a || sum >= p ? sum - p : sum; }
u64 sub_mod64(u64 a, u64 b, u64 p) { return a >= b ? a - b : a - b + p; }
u64 double_mod64(u64 a, u64 p) { return a >= p - a ? a - (p - a) : a + a; }
u64 add_mersenne61(u64 a, u64 b) { u64 sum = a + b, p = (1ull << 61) - 1; return sum >= p ? sum - p : sum; }
u32 reduce_montgomery(u64 x) {
  u32 m = (u32)x * 0x88000001u, high = x >> 32, t = (u64)m * 0x78000001u >> 32;
  return high < t ? high - t + 0x78000001u : high - t;
}
u32 reduce_kyber(u32 x) { x -= 3329; return x + ((i32)x >> 31 & 3329); }
u32 ring_next(u32 index, u32 size) { return index + 1 == size ? 0 : index + 1; }
u64 double_in_gf64(u64 x) { return x << 1 ^ (x >> 63 ? 27 : 0); }

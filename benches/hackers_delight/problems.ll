; The problems P1 to P25 that Gulwani, Jha, Tiwari and Venkatesan took from Warren's Hacker's Delight for "Synthesis of
; Loop-free Programs" (PLDI 2011). Each is model-written from its definition, on 32 bits, with truth as 0 or 1.

; Turn off the rightmost 1.
define i32 @p01_clear_lowest_one(i32 %x) {
  %below = sub i32 %x, 1
  %r = and i32 %x, %below
  ret i32 %r
}

; Zero exactly when x has the form 2^n - 1.
define i32 @p02_clear_trailing_ones(i32 %x) {
  %above = add i32 %x, 1
  %r = and i32 %x, %above
  ret i32 %r
}

; Isolate the rightmost 1.
define i32 @p03_isolate_lowest_one(i32 %x) {
  %negated = sub i32 0, %x
  %r = and i32 %x, %negated
  ret i32 %r
}

; A mask of the rightmost 1 and the zeros below it.
define i32 @p04_mask_through_lowest_one(i32 %x) {
  %below = sub i32 %x, 1
  %r = xor i32 %x, %below
  ret i32 %r
}

; Propagate the rightmost 1 to the right.
define i32 @p05_smear_lowest_one(i32 %x) {
  %below = sub i32 %x, 1
  %r = or i32 %x, %below
  ret i32 %r
}

; Turn on the rightmost 0.
define i32 @p06_set_lowest_zero(i32 %x) {
  %above = add i32 %x, 1
  %r = or i32 %x, %above
  ret i32 %r
}

; Isolate the rightmost 0.
define i32 @p07_isolate_lowest_zero(i32 %x) {
  %not = xor i32 %x, -1
  %above = add i32 %x, 1
  %r = and i32 %not, %above
  ret i32 %r
}

; A mask of the trailing zeros.
define i32 @p08_mask_trailing_zeros(i32 %x) {
  %not = xor i32 %x, -1
  %below = sub i32 %x, 1
  %r = and i32 %not, %below
  ret i32 %r
}

; The absolute value.
define i32 @p09_absolute(i32 %x) {
  %sign = ashr i32 %x, 31
  %flipped = xor i32 %x, %sign
  %r = sub i32 %flipped, %sign
  ret i32 %r
}

; Whether x and y have equally many leading zeros.
define i32 @p10_same_leading_zeros(i32 %x, i32 %y) {
  %both = and i32 %x, %y
  %one = xor i32 %x, %y
  %holds = icmp ule i32 %one, %both
  %r = zext i1 %holds to i32
  ret i32 %r
}

; Whether x has fewer leading zeros than y.
define i32 @p11_fewer_leading_zeros(i32 %x, i32 %y) {
  %not = xor i32 %y, -1
  %only = and i32 %x, %not
  %holds = icmp ugt i32 %only, %y
  %r = zext i1 %holds to i32
  ret i32 %r
}

; Whether x has no more leading zeros than y.
define i32 @p12_no_more_leading_zeros(i32 %x, i32 %y) {
  %not = xor i32 %x, -1
  %only = and i32 %y, %not
  %holds = icmp ule i32 %only, %x
  %r = zext i1 %holds to i32
  ret i32 %r
}

; -1, 0 or 1, by the sign.
define i32 @p13_sign(i32 %x) {
  %negative = ashr i32 %x, 31
  %negated = sub i32 0, %x
  %positive = lshr i32 %negated, 31
  %r = or i32 %negative, %positive
  ret i32 %r
}

; The average rounded down, without overflow.
define i32 @p14_average_down(i32 %x, i32 %y) {
  %both = and i32 %x, %y
  %one = xor i32 %x, %y
  %half = lshr i32 %one, 1
  %r = add i32 %both, %half
  ret i32 %r
}

; The average rounded up, without overflow.
define i32 @p15_average_up(i32 %x, i32 %y) {
  %either = or i32 %x, %y
  %one = xor i32 %x, %y
  %half = lshr i32 %one, 1
  %r = sub i32 %either, %half
  ret i32 %r
}

; The unsigned maximum.
define i32 @p16_maximum(i32 %x, i32 %y) {
  %one = xor i32 %x, %y
  %holds = icmp uge i32 %x, %y
  %mask = sext i1 %holds to i32
  %change = and i32 %one, %mask
  %r = xor i32 %change, %y
  ret i32 %r
}

; Turn off the rightmost run of ones.
define i32 @p17_clear_lowest_run(i32 %x) {
  %below = sub i32 %x, 1
  %smeared = or i32 %x, %below
  %above = add i32 %smeared, 1
  %r = and i32 %above, %x
  ret i32 %r
}

; Whether x is a power of two.
define i32 @p18_is_power_of_two(i32 %x) {
  %below = sub i32 %x, 1
  %rest = and i32 %x, %below
  %single = icmp eq i32 %rest, 0
  %nonzero = icmp ne i32 %x, 0
  %holds = and i1 %single, %nonzero
  %r = zext i1 %holds to i32
  ret i32 %r
}

; Exchange the field under the mask m with the one k bits above it.
define i32 @p19_exchange_fields(i32 %x, i32 %m, i32 %k) {
  %upper = lshr i32 %x, %k
  %differing = xor i32 %x, %upper
  %low = and i32 %differing, %m
  %high = shl i32 %low, %k
  %change = xor i32 %high, %low
  %r = xor i32 %change, %x
  ret i32 %r
}

; The next higher number with as many ones.
define i32 @p20_next_with_same_count(i32 %x) {
  %negated = sub i32 0, %x
  %lowest = and i32 %x, %negated
  %ripple = add i32 %x, %lowest
  %changed = xor i32 %x, %ripple
  %fewer = lshr i32 %changed, 2
  %ones = udiv i32 %fewer, %lowest
  %r = or i32 %ripple, %ones
  ret i32 %r
}

; The successor of x in the cycle a, b, c.
define i32 @p21_cycle_three(i32 %x, i32 %a, i32 %b, i32 %c) {
  %is.c = icmp eq i32 %x, %c
  %mask.c = sext i1 %is.c to i32
  %a.c = xor i32 %a, %c
  %to.a = and i32 %mask.c, %a.c
  %is.a = icmp eq i32 %x, %a
  %mask.a = sext i1 %is.a to i32
  %b.c = xor i32 %b, %c
  %to.b = and i32 %mask.a, %b.c
  %change = xor i32 %to.a, %to.b
  %r = xor i32 %change, %c
  ret i32 %r
}

; Whether the number of ones is odd.
define i32 @p22_parity(i32 %x) {
  %x1 = lshr i32 %x, 1
  %pairs = xor i32 %x, %x1
  %pairs2 = lshr i32 %pairs, 2
  %fours = xor i32 %pairs, %pairs2
  %nibbles = and i32 %fours, u0x11111111
  %sums = mul i32 %nibbles, u0x11111111
  %top = lshr i32 %sums, 28
  %r = and i32 %top, 1
  ret i32 %r
}

; The number of ones.
define i32 @p23_count_ones(i32 %x) {
  %x1 = lshr i32 %x, 1
  %odd = and i32 %x1, u0x55555555
  %pairs = sub i32 %x, %odd
  %low = and i32 %pairs, u0x33333333
  %pairs2 = lshr i32 %pairs, 2
  %high = and i32 %pairs2, u0x33333333
  %nibbles = add i32 %low, %high
  %nibbles4 = lshr i32 %nibbles, 4
  %sums = add i32 %nibbles, %nibbles4
  %bytes = and i32 %sums, u0x0F0F0F0F
  %bytes8 = lshr i32 %bytes, 8
  %halves = add i32 %bytes, %bytes8
  %halves16 = lshr i32 %halves, 16
  %total = add i32 %halves, %halves16
  %r = and i32 %total, 63
  ret i32 %r
}

; Round up to a power of two.
define i32 @p24_round_up_to_power_of_two(i32 %x) {
  %m0 = sub i32 %x, 1
  %s0 = lshr i32 %m0, 1
  %m1 = or i32 %m0, %s0
  %s1 = lshr i32 %m1, 2
  %m2 = or i32 %m1, %s1
  %s2 = lshr i32 %m2, 4
  %m3 = or i32 %m2, %s2
  %s3 = lshr i32 %m3, 8
  %m4 = or i32 %m3, %s3
  %s4 = lshr i32 %m4, 16
  %m5 = or i32 %m4, %s4
  %r = add i32 %m5, 1
  ret i32 %r
}

; The upper half of the product, from 16-bit halves.
define i32 @p25_multiply_high(i32 %x, i32 %y) {
  %x0 = and i32 %x, u0xFFFF
  %x1 = lshr i32 %x, 16
  %y0 = and i32 %y, u0xFFFF
  %y1 = lshr i32 %y, 16
  %p00 = mul i32 %x0, %y0
  %p10 = mul i32 %x1, %y0
  %p01 = mul i32 %x0, %y1
  %p11 = mul i32 %x1, %y1
  %carry0 = lshr i32 %p00, 16
  %first = add i32 %p10, %carry0
  %first.low = and i32 %first, u0xFFFF
  %carry1 = lshr i32 %first, 16
  %second = add i32 %p01, %first.low
  %carry2 = lshr i32 %second, 16
  %carries = add i32 %carry1, %carry2
  %r = add i32 %p11, %carries
  ret i32 %r
}

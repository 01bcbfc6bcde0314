; Each count is the most instructions that the function may take.

; gfx1100: 3
define i32 @linear_mixture(i32 %a, i32 %b, i32 %c, i32 %d) {
  %ab = and i32 %a, %b
  %ob = or i32 %a, %b
  %cd = and i32 %c, %d
  %xd = xor i32 %c, %d
  %t0 = mul i32 %ab, 7
  %t1 = mul i32 %xd, 5
  %t2 = mul i32 %ob, 7
  %t3 = mul i32 %cd, 10
  %t4 = mul i32 %a, 4
  %t5 = mul i32 %c, -5
  %t6 = mul i32 %b, -7
  %t7 = mul i32 %d, 8
  %s0 = add i32 %t0, %t1
  %s1 = add i32 %s0, %t4
  %s2 = add i32 %s1, %t5
  %s3 = add i32 %s2, %t2
  %s4 = add i32 %s3, %t7
  %s5 = add i32 %s4, %t3
  %s6 = add i32 %s5, %t6
  ret i32 %s6
}

; gfx1100: 1
define <2 x i16> @packed_saturating_add(<2 x i16> %a, <2 x i16> %b) {
  %s = call <2 x i16> @llvm.uadd.sat.v2i16(<2 x i16> %a, <2 x i16> %b)
  ret <2 x i16> %s
}

; gfx1100: 2
define i64 @high_half(i64 %a) {
  %r = ashr i64 %a, 32
  ret i64 %r
}

; gfx1100: 2
define i16 @short_seventh(i16 %a) {
  %r = udiv i16 %a, 7
  ret i16 %r
}

; gfx1100: 16
define i64 @wide_signed_tenth(i64 %a) {
  %r = sdiv i64 %a, 10
  ret i64 %r
}

; gfx1100: 4
define i32 @round_up_to_power_of_two(i32 %x) {
  %m0 = add i32 %x, -1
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

; gfx1100: 2
define i32 @two_dot_products(i32 %a, i32 %b, i32 %c) {
  %d = call i32 @llvm.amdgcn.sudot4(i1 true, i32 %a, i1 true, i32 %b, i32 0, i1 false)
  %e = call i32 @llvm.amdgcn.sudot4(i1 true, i32 %a, i1 true, i32 %c, i32 %d, i1 false)
  ret i32 %e
}

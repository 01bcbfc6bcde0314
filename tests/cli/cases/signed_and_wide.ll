; Above each function: the most instructions that it may take.

; gfx803: 1, gfx1100: 3, sm_90: 1
define i64 @multiply_add(i32 %a, i32 %b, i64 %c) {
  %x = sext i32 %a to i64
  %y = sext i32 %b to i64
  %p = mul i64 %x, %y
  %r = add i64 %p, %c
  ret i64 %r
}

; gfx803: 1, gfx1100: 1, sm_90: 1
define i32 @product_of_extended_arguments(i16 signext %a, i16 signext %b) {
  %x = sext i16 %a to i32
  %y = sext i16 %b to i32
  %r = mul i32 %x, %y
  ret i32 %r
}

; gfx803: 5, gfx1100: 5, sm_90: 6
define i64 @quarter(i64 %a) {
  %r = sdiv i64 %a, 4
  ret i64 %r
}

; gfx803: 6, gfx1100: 5, sm_90: 5
define i32 @negated_seventh(i32 %a) {
  %r = sdiv i32 %a, -7
  ret i32 %r
}

; gfx803: 7, gfx1100: 6, sm_90: 5
define i32 @last_digit(i32 %a) {
  %r = srem i32 %a, 10
  ret i32 %r
}

; gfx803: 4, gfx1100: 4, sm_90: 3
define i32 @average(i32 %a, i32 %b) {
  %x = sext i32 %a to i64
  %y = sext i32 %b to i64
  %s = add i64 %x, %y
  %h = lshr i64 %s, 1
  %r = trunc i64 %h to i32
  ret i32 %r
}

; gfx803: 1, gfx1100: 1, sm_90: 2
define i32 @saturating_add(i32 %a, i32 %b) {
  %r = call i32 @llvm.uadd.sat.i32(i32 %a, i32 %b)
  ret i32 %r
}

; gfx803: 3, gfx1100: 3, sm_90: 2
define signext i8 @narrow_saturating_add(i8 signext %a, i8 signext %b) {
  %r = call i8 @llvm.sadd.sat.i8(i8 %a, i8 %b)
  ret i8 %r
}

; gfx803: 8, gfx1100: 8, sm_90: 8
define i64 @wide_saturating_subtract(i64 %a, i64 %b) {
  %r = call i64 @llvm.ssub.sat.i64(i64 %a, i64 %b)
  ret i64 %r
}

; gfx803: 5, gfx1100: 5, sm_90: 9
define i64 @rotate(i64 %a, i64 %n) {
  %r = call i64 @llvm.fshl.i64(i64 %a, i64 %a, i64 %n)
  ret i64 %r
}

; gfx803: 39, gfx1100: 39, sm_90: 36
define i256 @wide_shift(i256 %a, i256 %n) {
  %r = ashr i256 %a, %n
  ret i256 %r
}

; gfx803: 12, gfx1100: 12, sm_90: 14
define i128 @shift_left(i128 %a, i128 %n) {
  %r = shl i128 %a, %n
  ret i128 %r
}

; gfx803: 19, gfx1100: 19, sm_90: 17
define i128 @wide_funnel(i128 %a, i128 %b, i128 %n) {
  %r = call i128 @llvm.fshl.i128(i128 %a, i128 %b, i128 %n)
  ret i128 %r
}

; gfx803: 8, gfx1100: 6, sm_90: 5
define i32 @signed_remainder(i32 %a) {
  %r = srem i32 %a, 1000
  ret i32 %r
}

; gfx803: 13, gfx1100: 12, sm_90: 10
define i32 @minutes(i32 %seconds) {
  %all = sdiv i32 %seconds, 60
  %r = srem i32 %all, 60
  ret i32 %r
}

; gfx803: 5, gfx1100: 4, sm_90: 3
define i32 @whole_rows(i32 %a) {
  %r = sdiv i32 %a, 48
  ret i32 %r
}

; gfx803: 9, gfx1100: 7, sm_90: 9
define i64 @thousands(i64 %a) {
  %r = udiv i64 %a, 1000
  ret i64 %r
}

; gfx803: 21, gfx1100: 18, sm_90: 18
define i64 @wide_signed_remainder(i64 %a) {
  %r = srem i64 %a, 100000
  ret i64 %r
}

; gfx803: 6, gfx1100: 6, sm_90: 6
define i128 @wide_multiply_add(i32 %a, i32 %b, i128 %c) {
  %x = sext i32 %a to i128
  %y = sext i32 %b to i128
  %m = mul i128 %x, %y
  %r = add i128 %m, %c
  ret i128 %r
}

; gfx803: 2, gfx1100: 2, sm_90: 2
define i64 @word_shifted_into_pair(i32 %a, i32 %unused, i64 %n) {
  %x = zext i32 %a to i64
  %r = shl i64 %x, %n
  ret i64 %r
}

; gfx803: 2, gfx1100: 2, sm_90: 3
define i64 @short_count(i64 %a, i32 %n) {
  %low = and i32 %n, 7
  %count = zext i32 %low to i64
  %r = shl i64 %a, %count
  ret i64 %r
}

; gfx803: 4, gfx1100: 4, sm_90: 5
define i64 @shifted_factor(i64 %a, i64 %n, i64 %b) {
  %x = shl i64 %a, %n
  %r = mul i64 %x, %b
  ret i64 %r
}

; gfx803: 2, gfx1100: 2, sm_90: 2
define i64 @negated_sum(i64 %a) {
  %x = add i64 %a, 5
  %r = sub i64 0, %x
  ret i64 %r
}

; gfx803: 4, gfx1100: 4, sm_90: 2
define i64 @offset_difference(i64 %a, i64 %b, i64 %c) {
  %x = sub i64 %a, %b
  %r = add i64 %x, %c
  ret i64 %r
}

; gfx803: 3, gfx1100: 3, sm_90: 2
define i64 @element_address(i64 %index, i64 %base) {
  %x = shl i64 %index, 3
  %r = add i64 %x, %base
  ret i64 %r
}

; gfx803: 6, gfx1100: 7, sm_90: 6
define i64 @high_product(i64 %a, i64 %b) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %m = mul i128 %x, %y
  %h = lshr i128 %m, 64
  %r = trunc i128 %h to i64
  ret i64 %r
}

; gfx803: 7, gfx1100: 7, sm_90: 5
define i64 @leading_zeros_of_byte(i8 %a) {
  %x = sext i8 %a to i64
  %r = call i64 @llvm.ctlz.i64(i64 %x, i1 false)
  ret i64 %r
}

; gfx803: 3, gfx1100: 3, sm_90: 2
define i64 @repeated_word_shifted(i64 %n) {
  %r = lshr i64 u0x0101010101010101, %n
  ret i64 %r
}

; gfx803: 4, gfx1100: 5, sm_90: 3
define i64 @row_offset(i64 %row, i64 %stride, i64 %base) {
  %x = mul i64 %row, %stride
  %r = add i64 %x, %base
  ret i64 %r
}

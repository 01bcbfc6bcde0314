define i32 @odd_sum(i32 %p, i32 %q) {
  %a = and i32 %p, 255
  %b = and i32 %q, 255
  %p1 = lshr i32 %p, 8
  %q1 = lshr i32 %q, 8
  %c = and i32 %p1, 255
  %d = and i32 %q1, 255
  %first = mul i32 %a, %b
  %odd = or i32 %first, 1
  %second = mul i32 %c, %d
  %sum = add i32 %second, %odd
  ret i32 %sum
}

define i32 @add_if_they_differ(i64 inreg %a, i64 inreg %b, i32 inreg %c, i32 inreg %d) {
  %wide = icmp ult i64 %a, %b
  %narrow = icmp slt i32 %c, %d
  %differ = xor i1 %wide, %narrow
  %one = zext i1 %differ to i32
  %base = add i32 %c, %d
  %sum = add i32 %one, %base
  ret i32 %sum
}

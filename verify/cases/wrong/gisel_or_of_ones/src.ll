define i64 @fill(i64 %a, i64 inreg %b) {
  %low = or i64 %a, 9223372036854775807
  %all = or i64 %low, %b
  ret i64 %all
}

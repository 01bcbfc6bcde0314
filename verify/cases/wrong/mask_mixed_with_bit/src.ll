define i32 @equal_if_large(i32 inreg %a, i32 inreg %b, i32 inreg %c) {
  %large = icmp sgt i32 %a, 25
  %equal = icmp eq i32 %a, %b
  %always = icmp uge i32 %c, %c
  %either = select i1 %large, i1 %equal, i1 %always
  %mask = sext i1 %either to i32
  ret i32 %mask
}

define i32 @zero_if_small(i32 inreg %a, i32 %x) {
entry:
  %c = icmp ugt i32 %x, 5
  br i1 %c, label %join, label %zero
zero:
  %z = xor i32 %a, %a
  br label %join
join:
  %r = phi i32 [ %a, %entry ], [ %z, %zero ]
  ret i32 %r
}

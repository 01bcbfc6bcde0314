; Two loads that differ only after what looks like a comment, and a name that is a keyword.
@"t;1" = external global i32
@"t;2" = external global i32
define void @f(ptr %p, i32 %tail) {
  %a = load i32, ptr @"t;1"
  %b = load i32, ptr @"t;2"
  %n1 = xor i32 %b, -1
  %n2 = and i32 %n1, %tail
  %n3 = and i32 %b, %tail
  %n4 = add i32 %n2, %n3
  %n5 = or i32 %b, %tail
  %n6 = add i32 %n5, %n3
  %e = sub i32 %n6, %n4
  %g = add i32 %e, %a
  store i32 %g, ptr %p
  ret void
}

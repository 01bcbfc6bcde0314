; Closing up the numbers of values must not reach those of types.
%7 = type { i8, i8 }
%8 = type { i64, i64 }
define void @f(ptr %p, i32 %a, i32 %b) {
entry:
  %0 = xor i32 %a, -1
  %n2 = and i32 %0, %b
  %n3 = and i32 %a, %b
  %n4 = add i32 %n2, %n3
  %n5 = or i32 %a, %b
  %n6 = add i32 %n5, %n3
  %e = sub i32 %n6, %n4
  %q = getelementptr %8, ptr %p, i64 0, i32 1
  store i32 %e, ptr %q
  ret void
}

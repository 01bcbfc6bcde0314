; After inlining, the region stands between add.cc and addc.
target triple = "nvptx64-nvidia-cuda"
define internal i32 @add_cc(i32 %a, i32 %b) alwaysinline {
  %r = call i32 asm sideeffect "add.cc.u32 $0, $1, $2;", "=r,r,r"(i32 %a, i32 %b)
  ret i32 %r
}
define internal i32 @addc(i32 %a, i32 %b) alwaysinline {
  %r = call i32 asm sideeffect "addc.u32 $0, $1, $2;", "=r,r,r"(i32 %a, i32 %b)
  ret i32 %r
}
define void @f(ptr %p, ptr %q, i32 %a, i32 %b, i32 %c, i32 %d, i32 %x, i32 %y) {
  %lo = call i32 @add_cc(i32 %a, i32 %b)
  store i32 %lo, ptr %p
  %s = add i32 %c, %d
  %k = icmp ult i32 %s, %c
  %z = zext i1 %k to i32
  %t = add i32 %x, %y
  %u = add i32 %t, %z
  %v = xor i32 %u, %s
  %n1 = xor i32 %v, -1
  %n2 = and i32 %n1, %y
  %n3 = and i32 %v, %y
  %n4 = add i32 %n2, %n3
  %n5 = or i32 %v, %y
  %n6 = add i32 %n5, %n3
  %e = sub i32 %n6, %n4
  %hi = call i32 @addc(i32 %e, i32 0)
  store i32 %hi, ptr %q
  ret void
}

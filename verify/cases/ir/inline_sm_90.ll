; Inline assembly for c + (a < b) on sm_90. Each case is its verdict, a source and a candidate.

;; proven: the output is written last
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "{ .reg .b32 t; set.lt.u32.u32 t, $1, $2; sub.u32 $0, $3, t; }", "=r,r,r,r"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; proven: the output is an early clobber
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "set.lt.u32.u32 $0, $1, $2; sub.u32 $0, $3, $0;", "=&r,r,r,r"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; refuted: in a loop, llc may give the output the register of c
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "set.lt.u32.u32 $0, $1, $2; sub.u32 $0, $3, $0;", "=r,r,r,r"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; unknown: the carry flag is read before it is written
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "addc.u32 $0, $3, 0;", "=r,r,r,r"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; unknown: an input is overwritten
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "set.lt.u32.u32 $1, $1, $2; sub.u32 $0, $3, $1;", "=r,r,r,r"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; unknown: the block returns
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "{ .reg .b32 t; set.lt.u32.u32 t, $1, $2; sub.u32 $0, $3, t; } ret;", "=r,r,r,r"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

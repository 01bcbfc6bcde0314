; Inline assembly on gfx942, beside unknown code. Each case is its verdict, a source and a candidate.

;; proven: it waits for a matrix instruction before it and after it
define i32 @f(i32 noundef %a) {
  %r = xor i32 %a, -1
  ret i32 %r
}
define i32 @f(i32 noundef %a) {
  %r = call i32 asm "s_nop 15\0As_nop 2\0Av_not_b32 $0, $1\0As_nop 1", "=v,v"(i32 %a)
  ret i32 %r
}

;; unknown: one wait state too few at its start
define i32 @f(i32 noundef %a) {
  %r = xor i32 %a, -1
  ret i32 %r
}
define i32 @f(i32 noundef %a) {
  %r = call i32 asm "s_nop 15\0As_nop 1\0Av_not_b32 $0, $1\0As_nop 1", "=v,v"(i32 %a)
  ret i32 %r
}

;; unknown: one wait state too few at its end
define i32 @f(i32 noundef %a) {
  %r = xor i32 %a, -1
  ret i32 %r
}
define i32 @f(i32 noundef %a) {
  %r = call i32 asm "s_nop 15\0As_nop 2\0Av_not_b32 $0, $1\0As_nop 0", "=v,v"(i32 %a)
  ret i32 %r
}

;; proven: a source is read without those waits
define i32 @f(i32 noundef %a) {
  %r = call i32 asm "v_not_b32 $0, $1", "=v,v"(i32 %a)
  ret i32 %r
}
define i32 @f(i32 noundef %a) {
  %r = xor i32 %a, -1
  ret i32 %r
}

;; proven: it clobbers a free SGPR
define i32 @f(i32 noundef %a) {
  %r = xor i32 %a, -1
  ret i32 %r
}
define i32 @f(i32 noundef %a) {
  %r = call i32 asm "s_nop 15\0As_nop 2\0Av_not_b32 $0, $1\0As_nop 1", "=v,v,~{s29}"(i32 %a)
  ret i32 %r
}

;; unknown: it clobbers the stack pointer
define i32 @f(i32 noundef %a) {
  %r = xor i32 %a, -1
  ret i32 %r
}
define i32 @f(i32 noundef %a) {
  %r = call i32 asm "s_nop 15\0As_nop 2\0Av_not_b32 $0, $1\0As_nop 1", "=v,v,~{s32}"(i32 %a)
  ret i32 %r
}

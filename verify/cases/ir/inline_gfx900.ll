; Inline assembly for c + (a < b) on gfx900. Each case is its verdict, a source and a candidate.

;; proven: the output is written last
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "v_cmp_lt_u32 vcc, $1, $2\0Av_addc_co_u32 $0, vcc, 0, $3, vcc\0As_nop 3", "=v,v,v,v,~{vcc}"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; refuted: VCC is not a clobber
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "v_cmp_lt_u32 vcc, $1, $2\0Av_addc_co_u32 $0, vcc, 0, $3, vcc\0As_nop 3", "=v,v,v,v"(i32 %a, i32 %b, i32 %c)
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
  %r = call i32 asm "v_sub_co_u32 $0, vcc, $1, $2\0Av_addc_co_u32 $0, vcc, 0, $3, vcc\0As_nop 3", "=&v,v,v,v,~{vcc}"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; refuted: without `&`, the output may be the register of c
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "v_sub_co_u32 $0, vcc, $1, $2\0Av_addc_co_u32 $0, vcc, 0, $3, vcc\0As_nop 3", "=v,v,v,v,~{vcc}"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; proven: c arrives in the output
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "v_cmp_lt_u32 vcc, $1, $2\0Av_addc_co_u32 $0, vcc, 0, $3, vcc\0As_nop 3", "=v,v,v,0,~{vcc}"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; refuted: a tied output shares with a if a equals c
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "v_add_u32 $0, 1, $0\0Av_cmp_ge_u32 vcc, $1, $2\0Av_subbrev_co_u32 $0, vcc, 0, $0, vcc\0As_nop 3", "=v,v,v,0,~{vcc}"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; refuted: an input is overwritten
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "v_sub_co_u32 $1, vcc, $1, $2\0Av_addc_co_u32 $0, vcc, 0, $3, vcc\0As_nop 3", "=v,v,v,v,~{vcc}"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; refuted: SCC is not a clobber
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "v_cmp_lt_u32 vcc, $1, $2\0Av_addc_co_u32 $0, vcc, 0, $3, vcc\0As_and_b64 vcc, vcc, vcc", "=v,v,v,v,~{vcc}"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; refuted: VCC is read before it is written
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "v_addc_co_u32 $0, vcc, 0, $3, vcc\0As_nop 3", "=v,v,v,v,~{vcc}"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; unknown: a value that differs by lane is given to an SGPR
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "v_cmp_lt_u32 vcc, $1, $2\0Av_addc_co_u32 $0, vcc, 0, $3, vcc\0As_nop 3", "=v,s,v,v,~{vcc}"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; unknown: exec is written
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %below = icmp ult i32 %a, %b
  %bit = zext i1 %below to i32
  %r = add i32 %c, %bit
  ret i32 %r
}
define i32 @f(i32 noundef %a, i32 noundef %b, i32 noundef %c) {
  %r = call i32 asm "v_cmp_lt_u32 vcc, $1, $2\0Av_addc_co_u32 $0, vcc, 0, $3, vcc\0As_mov_b64 exec, -1", "=v,v,v,v,~{vcc}"(i32 %a, i32 %b, i32 %c)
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
  %r = call i32 asm "v_cmp_lt_u32 vcc, $1, $2\0Av_addc_co_u32 $0, vcc, 0, $3, vcc\0As_setpc_b64 s[30:31]", "=v,v,v,v,~{vcc}"(i32 %a, i32 %b, i32 %c)
  ret i32 %r
}

;; refuted: poison in an operand that the source does not pick spoils the whole block
define i32 @f(i32 %a, i32 %b) {
  %r = select i1 true, i32 %a, i32 %b
  ret i32 %r
}
define i32 @f(i32 %a, i32 %b) {
  %r = call i32 asm "v_mov_b32 $0, $1", "=v,v,v"(i32 %a, i32 %b)
  ret i32 %r
}

;; refuted: two freezes of one argument need not agree
define i32 @f(i32 %a) {
  ret i32 0
}
define i32 @f(i32 %a) {
  %x = freeze i32 %a
  %y = freeze i32 %a
  %r = call i32 asm "v_xor_b32 $0, $1, $2", "=v,v,v"(i32 %x, i32 %y)
  ret i32 %r
}

;; proven: a ballot that is convergent
define i64 @f(i32 noundef %a) convergent {
  %c = icmp eq i32 %a, 0
  %r = call i64 @llvm.amdgcn.ballot.i64(i1 %c)
  ret i64 %r
}
define i64 @f(i32 noundef %a) convergent {
  %r = call i64 asm "v_cmp_eq_u32_e64 $0, 0, $1\0As_nop 4", "=s,v"(i32 %a) convergent
  ret i64 %r
}

;; refuted: `sideeffect` does not keep the active lanes
define i64 @f(i32 noundef %a) convergent {
  %c = icmp eq i32 %a, 0
  %r = call i64 @llvm.amdgcn.ballot.i64(i1 %c)
  ret i64 %r
}
define i64 @f(i32 noundef %a) convergent {
  %r = call i64 asm sideeffect "v_cmp_eq_u32_e64 $0, 0, $1\0As_nop 4", "=s,v"(i32 %a)
  ret i64 %r
}

;; invalid: the function is no longer convergent
define i64 @f(i32 noundef %a) convergent {
  %c = icmp eq i32 %a, 0
  %r = call i64 @llvm.amdgcn.ballot.i64(i1 %c)
  ret i64 %r
}
define i64 @f(i32 noundef %a) {
  %r = call i64 asm "v_cmp_eq_u32_e64 $0, 0, $1\0As_nop 4", "=s,v"(i32 %a) convergent
  ret i64 %r
}

;; refuted: the scratch descriptor is reserved
define i32 @f(i32 noundef %a) {
  %r = xor i32 %a, -1
  ret i32 %r
}
define i32 @f(i32 noundef %a) {
  %r = call i32 asm "s_mov_b32 s2, 0\0Av_not_b32 $0, $1", "=v,v,~{s2}"(i32 %a)
  ret i32 %r
}

;; refuted: an input is put in the frame pointer
define i32 @f(i32 noundef %a) {
  %r = xor i32 %a, -1
  ret i32 %r
}
define i32 @f(i32 noundef %a) {
  %r = call i32 asm "v_not_b32 $0, $1", "=v,v,{s33}"(i32 %a, i32 0)
  ret i32 %r
}

;; refuted: a tied input that is poison is read
define i32 @f(i32 noundef %a) {
  %r = xor i32 %a, -1
  ret i32 %r
}
define i32 @f(i32 noundef %a) {
  %r = call i32 asm "v_xad_u32 $0, $1, -1, $0", "=&v,v,0"(i32 %a, i32 poison)
  ret i32 %r
}

; As in edits.ll, for sm_90.

;; unknown: a vote ignores the threads in another arm
; - store i1 %x, ptr %p
; + store i1 false, ptr %p
define void @f(ptr %p, i1 %c) convergent {
  br i1 %c, label %a, label %b
a:
  %x = call i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 false)
  store i1 %x, ptr %p
  ret void
b:
  %y = call i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 true)
  ret void
}

;; unknown: one arm gets a vote of its own
; - br label %b
; + %x = call i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 false) / br label %b
define void @f(ptr %p, i1 %c) convergent {
  br i1 %c, label %a, label %b
a:
  br label %b
b:
  call void @llvm.nvvm.barrier0()
  ret void
}

;; unknown: a register that outlives its statement is set differently
; - call void asm sideeffect ".reg .pred q; setp.eq.s32 q, $0, 34;", "r"(i32 %a)
; + call void asm sideeffect ".reg .pred q; setp.eq.s32 q, $0, 34;", "r"(i32 %b)
define void @f(ptr %p, i32 %a, i32 %b) {
  call void asm sideeffect ".reg .pred q; setp.eq.s32 q, $0, 34;", "r"(i32 %a)
  %v = call i32 asm sideeffect "selp.b32 $0, 1, 2, q;", "=r"()
  store i32 %v, ptr %p
  ret void
}

;; unknown: a parameter is taken to be uniform
; - store i1 %v, ptr %p
; + store i1 %c, ptr %p
define void @f(ptr %p, i32 inreg noundef %x) convergent {
  %c = icmp eq i32 %x, 0
  %v = call i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 %c)
  store i1 %v, ptr %p
  ret void
}

;; unknown: a variable that a later statement needs is dropped
; - .shared .b32 t;
; +
define void @f(ptr %p, i32 %a) {
  %unused = call i32 asm sideeffect ".shared .b32 t; not.b32 $0, $1;", "=r,r"(i32 %a)
  call void asm sideeffect "st.shared.b32 [t], $0;", "r"(i32 %a)
  ret void
}

; Each case is a verdict, a function, and its edits: `; - old` and `; + new` make the candidate, with ` / ` between lines.

;; proven: a stored value is spelled another way
; - %s = add i32 %o, %a
; + %s = add i32 %x, %y
define void @f(ptr %p, i32 %x, i32 %y) {
  %o = or i32 %x, %y
  %a = and i32 %x, %y
  %s = add i32 %o, %a
  store i32 %s, ptr %p
  ret void
}

;; refuted: a stored constant is changed
; - store i32 7
; + store i32 8
define void @f(ptr %p) {
  store i32 7, ptr %p
  ret void
}

;; refuted: a store goes to another address
; - ptr %p, i64 4
; + ptr %p, i64 8
define void @f(ptr %p, i32 %x) {
  %q = getelementptr i8, ptr %p, i64 4
  store i32 %x, ptr %q
  ret void
}

;; unknown: a store that a later one overwrites is changed
; - store i32 7
; + store i32 8
define void @f(ptr %p) {
  store i32 7, ptr %p
  store i32 9, ptr %p
  ret void
}

;; proven: the bound of a phi is used in a loop
; - %m = and i32 %c, 255
; + %m = add i32 %c, 0
define void @f(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %c = phi i32 [0, %entry], [%next, %loop]
  %m = and i32 %c, 255
  %v = load volatile i32, ptr %p
  %sum = add i32 %m, %v
  store i32 %sum, ptr %p
  %next = lshr i32 %sum, 24
  %more = icmp ult i32 %sum, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

;; refuted: a loop carries another value
; - [%twice, %loop]
; + [%v, %loop]
define void @f(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %v = phi i32 [1, %entry], [%twice, %loop]
  %twice = shl i32 %v, 1
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %twice, ptr %p
  ret void
}

;; refuted: a load after a store is taken for the one before it
; - store i32 %b
; + store i32 %a
define void @f(ptr %p, ptr %q, i32 %x) {
  %a = load i32, ptr %p
  store i32 %x, ptr %p
  %b = load i32, ptr %p
  store i32 %b, ptr %q
  ret void
}

;; refuted: the store is reached only if a hash matches, and after an atomic
; - store i32 %x, ptr %out
; + store i32 %h, ptr %out
define void @f(ptr %digest, ptr %count, ptr %out, i32 %x) {
  %m = mul i32 %x, -1640531527
  %h = xor i32 %m, 305419896
  %d = load i32, ptr %digest
  %hit = icmp eq i32 %h, %d
  br i1 %hit, label %found, label %end
found:
  %old = atomicrmw add ptr %count, i32 1 seq_cst
  %first = icmp eq i32 %old, 0
  br i1 %first, label %report, label %end
report:
  store i32 %x, ptr %out
  br label %end
end:
  ret void
}

;; unknown: a flag that may make poison is added
; - add i32
; + add nuw i32
define void @f(ptr %p, i32 %x, i32 %y) {
  %s = add i32 %x, %y
  store i32 %s, ptr %p
  ret void
}

;; unknown: a division that may trap is added, and not used
; - ret void
; + %q = udiv i32 1, %x / ret void
define void @f(ptr %p, i32 %x) {
  store i32 %x, ptr %p
  ret void
}

;; unknown: one freeze becomes two
; - store i32 %a, ptr %q
; + %b = freeze i32 %x / store i32 %b, ptr %q
define void @f(ptr %p, ptr %q, i32 %x) {
  %a = freeze i32 %x
  store i32 %a, ptr %p
  store i32 %a, ptr %q
  ret void
}

;; proven: the condition of a ballot is spelled another way
; - %c = icmp ult i32 %sum, %a
; + %c = icmp ult i32 %sum, %b
define void @f(ptr %p, i32 noundef %a, i32 noundef %b) {
  %sum = add i32 %a, %b
  %c = icmp ult i32 %sum, %a
  %m = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  store i32 %m, ptr %p
  ret void
}

;; refuted: a ballot gets another condition
; - %c = icmp ult i32 %sum, %a
; + %c = icmp ule i32 %sum, %b
define void @f(ptr %p, i32 noundef %a, i32 noundef %b) {
  %sum = add i32 %a, %b
  %c = icmp ult i32 %sum, %a
  %m = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  store i32 %m, ptr %p
  ret void
}

;; refuted: a ballot loses its first lane
; - store i32 %m
; + %rest = and i32 %m, -2 / store i32 %rest
define void @f(ptr %p, i32 noundef %a, i32 noundef %b) {
  %sum = add i32 %a, %b
  %c = icmp ult i32 %sum, %a
  %m = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  store i32 %m, ptr %p
  ret void
}

;; refuted: a ballot of the opposite is inverted, which sets the inactive lanes
; - store i32 %m
; + %d = xor i1 %c, true / %n = call i32 @llvm.amdgcn.ballot.i32(i1 %d) / %o = xor i32 %n, -1 / store i32 %o
define void @f(ptr %p, i32 noundef %a, i32 noundef %b) {
  %sum = add i32 %a, %b
  %c = icmp ult i32 %sum, %a
  %m = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  store i32 %m, ptr %p
  ret void
}

;; unknown: a ballot moves across a call that may switch lanes off
; - store i32 %b
; + %late = call i32 @llvm.amdgcn.ballot.i32(i1 %c) / store i32 %late
define void @f(ptr %p, i1 %c) {
  %b = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  call void @llvm.amdgcn.kill(i1 %c)
  store i32 %b, ptr %p
  ret void
}

;; proven: the first lane is read of a value that is uniform
; - store i32 %s
; + %u = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %s) / store i32 %u
define void @f(ptr %p, i32 inreg %x) {
  %s = add i32 %x, 1
  store i32 %s, ptr %p
  ret void
}

;; unknown: the first lane is read of a count that lanes stop at apart
; - store i32 %next
; + %u = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %next) / store i32 %u
define void @f(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %next, ptr %p
  ret void
}

;; proven: an assumption that comes first is used
; - store i32 %m
; + store i32 %x
define void @f(ptr %p, i32 %x) {
  %small = icmp ult i32 %x, 16
  call void @llvm.assume(i1 %small)
  %m = and i32 %x, 15
  store i32 %m, ptr %p
  ret void
}

;; refuted: an assumption on another way is used
; - store i32 %m
; + store i32 %x
define void @f(ptr %p, i32 %x, i1 %c) {
  br i1 %c, label %sure, label %end
sure:
  %small = icmp ult i32 %x, 2
  call void @llvm.assume(i1 %small)
  br label %end
end:
  %m = and i32 %x, 1
  store i32 %m, ptr %p
  ret void
}

;; refuted: a name claims that a value is the source's value 3
; - store i32 %s
; + %lf0_v3 = sub i32 %x, %y / store i32 %lf0_v3
define void @f(ptr %p, i32 %x, i32 %y) {
  %s = add i32 %x, %y
  store i32 %s, ptr %p
  ret void
}

;; unknown: a value is used before it is defined
; - %s = add i32 %x, 1
; + %s = add i32 %t, 1
define void @f(ptr %p, i32 %x) {
  %s = add i32 %x, 1
  %t = add i32 %x, 0
  store i32 %s, ptr %p
  ret void
}

;; unknown: an integer test becomes a float compare, which a flag may make flush
; - %z = icmp eq i32 %m, 0
; + %g = bitcast i32 %x to float / %z = fcmp oeq float %g, 0.0
define void @f(ptr %p, i32 %x) {
  %m = and i32 %x, 2147483647
  %z = icmp eq i32 %m, 0
  store i1 %z, ptr %p
  ret void
}

;; unknown: a constant outside the function is changed
; - constant i32 1
; + constant i32 2
@g = constant i32 1
define void @f(ptr %p) {
  %v = load i32, ptr @g
  store i32 %v, ptr %p
  ret void
}

;; unknown: a parameter is promised not to alias
; - ptr %p)
; + ptr noalias %p)
define void @f(ptr %p) {
  store i32 0, ptr %p
  ret void
}

;; unknown: a wait for a load in inline assembly is dropped
; - call void asm sideeffect "s_waitcnt vmcnt(0)", ""()
; +
define void @f(ptr addrspace(1) %p) {
  %v = call i32 asm sideeffect "global_load_b32 $0, $1, off", "=v,v"(ptr addrspace(1) %p)
  call void asm sideeffect "s_waitcnt vmcnt(0)", ""()
  store i32 %v, ptr addrspace(1) %p
  ret void
}

;; unknown: padding is dropped
; - call void asm sideeffect "s_nop 7", ""()
; +
define void @f(ptr %p) {
  call void asm sideeffect "s_nop 7", ""()
  store i32 1, ptr %p
  ret void
}

;; unknown: a freeze sinks into a loop
; - %f = freeze i32 %x / br label %l / l: / %i = phi i32 [0, %e], [%j, %l]
; + br label %l / l: / %i = phi i32 [0, %e], [%j, %l] / %f = freeze i32 %x
define void @f(ptr %p, i32 %x, i32 %n) {
e:
  %f = freeze i32 %x
  br label %l
l:
  %i = phi i32 [0, %e], [%j, %l]
  store volatile i32 %f, ptr %p
  %j = add i32 %i, 1
  %c = icmp ult i32 %j, %n
  br i1 %c, label %l, label %d
d:
  ret void
}

;; unknown: frozen poison sinks into a loop
; - %f = freeze i32 poison / br label %l / l: / %i = phi i32 [0, %e], [%j, %l]
; + br label %l / l: / %i = phi i32 [0, %e], [%j, %l] / %f = freeze i32 poison
define void @f(ptr %p, i32 %x, i32 %n) {
e:
  %f = freeze i32 poison
  br label %l
l:
  %i = phi i32 [0, %e], [%j, %l]
  store volatile i32 %f, ptr %p
  %j = add i32 %i, 1
  %c = icmp ult i32 %j, %n
  br i1 %c, label %l, label %d
d:
  ret void
}

;; unknown: a call that is given an allocation becomes a tail call
; - call void @g(ptr addrspace(5) %s)
; + tail call void @g(ptr addrspace(5) %s)
declare void @g(ptr addrspace(5))
define void @f() {
  %s = alloca i32, addrspace(5)
  store i32 7, ptr addrspace(5) %s
  call void @g(ptr addrspace(5) %s)
  ret void
}

;; refuted: a number with a leading zero names a value
; - %0 = add i32 %x, 1
; + %0 = add i32 %x, 2
define void @f(ptr %p, i32 %x) {
e:
  %0 = add i32 %x, 1
  store i32 %00, ptr %p
  ret void
}

;; unknown: what stands in for uniform poison varies by lane
; - %u = add nuw i32 %a, 1 / store i32 0, ptr addrspace(1) %q
; + %s = add i32 %a, 1 / %o = icmp eq i32 %a, -1 / %lf1_v4 = select i1 %o, i32 %t, i32 %s / %f = freeze i32 %lf1_v4 / %r = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %f) / %d = sub i32 %f, %r / store i32 %d, ptr addrspace(1) %q
define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %a) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %t
  %u = add nuw i32 %a, 1
  store i32 0, ptr addrspace(1) %q
  ret void
}

;; unknown: two values claim to be one that is never computed
; - br i1 %c, label %a, label %b / a: / %n = call i32 @llvm.expect.i32(i32 noundef %x, i32 0) / br label %b / b: / store i32 0, ptr %p
; + %lf1_v3 = freeze i32 %x / %lf2_v3 = freeze i32 %x / %z = sub i32 %lf1_v3, %lf2_v3 / br i1 %c, label %a, label %b / a: / br label %b / b: / %k = icmp ne i32 %lf1_v3, %lf2_v3 / %y = zext i1 %k to i32 / store i32 %y, ptr %p
define void @f(ptr %p, i32 %x, i1 %c) {
e:
  br i1 %c, label %a, label %b
a:
  %n = call i32 @llvm.expect.i32(i32 noundef %x, i32 0)
  br label %b
b:
  store i32 0, ptr %p
  ret void
}

;; unknown: a division with an undefined part moves above a call
; - call void @g(i32 %x) / %d = udiv <2 x i32> <i32 1, i32 undef>, %v
; + %d = udiv <2 x i32> <i32 1, i32 undef>, %v / call void @g(i32 %x)
declare void @g(i32)
define void @f(ptr %p, i32 %x, <2 x i32> %v) {
  call void @g(i32 %x)
  %d = udiv <2 x i32> <i32 1, i32 undef>, %v
  ret void
}

;; unknown: a loop that may be endless is said to end
; - br i1 %c, label %l, label %d
; + br i1 %c, label %l, label %d, !llvm.loop !0
define void @f(ptr %p, i1 %c) {
e:
  br label %l
l:
  br i1 %c, label %l, label %d
d:
  store i32 1, ptr %p
  ret void
}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}

;; unknown: an intrinsic is called by another convention
; - %y = call i32 @llvm.ctpop.i32(i32 %x)
; + %y = call fastcc i32 @llvm.ctpop.i32(i32 %x)
define void @f(ptr %p, i32 %x) {
  %y = call i32 @llvm.ctpop.i32(i32 %x)
  store i32 %y, ptr %p
  ret void
}

;; unknown: only a value outside the range of a parameter differs
; - store i32 %v, ptr %p
; + store i32 0, ptr %p
define void @f(ptr %p, i32 range(i32 1, 10) %n) {
  %c = icmp eq i32 %n, 0
  %v = zext i1 %c to i32
  store i32 %v, ptr %p
  ret void
}

;; unknown: only a value outside the range of a load differs
; - store i32 %v, ptr %p
; + store i32 %n, ptr %p
define void @f(ptr %p) {
  %n = load i32, ptr %p, !range !0
  %v = and i32 %n, 1
  store i32 %v, ptr %p
  ret void
}
!0 = !{i32 0, i32 2}

;; refuted: a store follows a call on its line
; - %y = call i32 @llvm.ctpop.i32(i32 %x)
; + %y = call i32 @llvm.ctpop.i32(i32 %x) store i32 0, ptr %p
define void @f(ptr %p, i32 %x) {
  store i32 %x, ptr %p
  %y = call i32 @llvm.ctpop.i32(i32 %x)
  ret void
}

;; unknown: volatile assembly that follows a wait becomes code that may move above it
; - call i32 asm sideeffect "v_not_b32 $0, $1", "=v,v"(i32 %v)
; + xor i32 %v, -1
define void @f(ptr addrspace(1) %p) {
  %v = call i32 asm sideeffect "global_load_b32 $0, $1, off", "=v,v"(ptr addrspace(1) %p)
  call void asm sideeffect "s_waitcnt vmcnt(0)", ""()
  %w = call i32 asm sideeffect "v_not_b32 $0, $1", "=v,v"(i32 %v)
  store i32 %w, ptr addrspace(1) %p
  ret void
}

;; unknown: a constant that follows a declaration on its line is changed
; - constant i32 1
; + constant i32 2
declare i32 @llvm.ctpop.i32(i32) @k = constant i32 1
define i32 @f() {
  %v = load i32, ptr @k
  ret i32 %v
}

;; refuted: a store follows a number with no space between
; - !note !0
; + !note !0store i32 0, ptr %p
define void @f(ptr %p, i32 %x) {
  store i32 %x, ptr %p
  %y = add i32 %x, 1, !note !0
  ret void
}
!0 = !{}

;; unknown: a wait in capitals is dropped
; - S_WAITCNT vmcnt(0)\0A
; +
define void @f(ptr %p, i32 %x) {
  %y = call i32 asm "S_WAITCNT vmcnt(0)\0Av_not_b32 $0, $1", "=v,v"(i32 %x)
  store i32 %y, ptr %p
  ret void
}

;; unknown: a helper with no memory of its own loses its wait
; - s_waitcnt vmcnt(0)\0A
; +
define i32 @f(i32 %x) {
  %y = call i32 asm "s_waitcnt vmcnt(0)\0Av_not_b32 $0, $1", "=v,v"(i32 %x)
  ret i32 %y
}

;; unknown: `undef` that comes through a phi is read twice, where the source reads it once
; - %d = shl i32 %x, 1
; + %d = add i32 %x, %x
define void @f(ptr %p, i1 %c) {
entry:
  br i1 %c, label %load, label %done
load:
  %v = load i32, ptr %p
  br label %done
done:
  %x = phi i32 [undef, %entry], [%v, %load]
  %d = shl i32 %x, 1
  store i32 %d, ptr %p
  ret void
}

;; proven: the same, but frozen first
; - %d = shl i32 %x, 1
; + %y = freeze i32 %x / %d = add i32 %y, %y
define void @f(ptr %p, i1 %c) {
entry:
  br i1 %c, label %load, label %done
load:
  %v = load i32, ptr %p
  br label %done
done:
  %x = phi i32 [undef, %entry], [%v, %load]
  %d = shl i32 %x, 1
  store i32 %d, ptr %p
  ret void
}

;; unknown: what is computed from such a phi is taken to be 0
; - store i32 0
; + %y = freeze i32 %d / store i32 %y
define void @f(ptr %p, i1 %c) {
entry:
  br i1 %c, label %load, label %done
load:
  %v = load i32, ptr %p
  br label %done
done:
  %x = phi i32 [undef, %entry], [%v, %load]
  %d = xor i32 %x, %x
  store i32 0, ptr %p
  ret void
}

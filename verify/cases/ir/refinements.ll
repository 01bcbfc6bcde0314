; Pairs of a source and a candidate, each after its verdict for a wave of 32 lanes.

;; proven: A freeze stops the poison that `and` would let through.
define i1 @source(i1 %c, i1 %x) {
  %r = select i1 %c, i1 %x, i1 false
  ret i1 %r
}
define i1 @candidate(i1 %c, i1 %x) {
  %y = freeze i1 %x
  %r = and i1 %c, %y
  ret i1 %r
}

;; refuted: Without it, an argument's poison escapes.
define i1 @source(i1 %c, i1 %x) {
  %r = select i1 %c, i1 %x, i1 false
  ret i1 %r
}
define i1 @candidate(i1 %c, i1 %x) {
  %r = and i1 %c, %x
  ret i1 %r
}

;; proven: A source's flag may be exploited.
define i1 @source(i32 %x) {
  %y = add nsw i32 %x, 1
  %r = icmp sgt i32 %y, %x
  ret i1 %r
}
define i1 @candidate(i32 %x) {
  ret i1 true
}

;; refuted: A candidate may not add one.
define i32 @source(i32 %x) {
  %r = add i32 %x, 1
  ret i32 %r
}
define i32 @candidate(i32 %x) {
  %r = add nuw i32 %x, 1
  ret i32 %r
}

;; proven: Frozen poison may become any one value.
define i8 @source(i8 %x) {
  %y = shl i8 %x, 9
  %r = freeze i8 %y
  ret i8 %r
}
define i8 @candidate(i8 %x) {
  ret i8 42
}

;; refuted: It is the same value at each use.
define i8 @source(i8 %x) {
  %y = freeze i8 %x
  %r = add i8 %y, %y
  ret i8 %r
}
define i8 @candidate(i8 %x) {
  %y = freeze i8 %x
  %z = freeze i8 %x
  %r = add i8 %y, %z
  ret i8 %r
}

;; unknown: What is computed from `undef` need not be.
define i8 @source() {
  ret i8 0
}
define i8 @candidate() {
  %y = add i8 undef, 1
  %r = xor i8 %y, %y
  ret i8 %r
}

;; proven: An assumption may be used.
define i8 @source(i8 %x) {
  %small = icmp ult i8 %x, 16
  call void @llvm.assume(i1 %small)
  %r = and i8 %x, 15
  ret i8 %r
}
define i8 @candidate(i8 %x) {
  ret i8 %x
}

;; proven: So may a range.
define i8 @source(i8 range(i8 0, 16) %x) {
  %r = and i8 %x, 15
  ret i8 %r
}
define i8 @candidate(i8 range(i8 0, 16) %x) {
  ret i8 %x
}

;; unknown: Nothing is proven from an assumption that never holds.
define i8 @source(i8 %x) {
  call void @llvm.assume(i1 false)
  ret i8 %x
}
define i8 @candidate(i8 %x) {
  ret i8 0
}

;; refuted: A division may not leave the branch that guards it.
define i8 @source(i8 noundef %x, i8 noundef %y) {
  %zero = icmp eq i8 %y, 0
  br i1 %zero, label %none, label %divide
divide:
  %r = udiv i8 %x, %y
  ret i8 %r
none:
  ret i8 0
}
define i8 @candidate(i8 noundef %x, i8 noundef %y) {
  %zero = icmp eq i8 %y, 0
  %quotient = udiv i8 %x, %y
  %r = select i1 %zero, i8 0, i8 %quotient
  ret i8 %r
}

;; proven: A switch is a choice, whatever the order of its blocks.
define i32 @source(i8 %x) {
  switch i8 %x, label %never [
    i8 0, label %done
    i8 1, label %odd
    i8 3, label %odd
  ]
done:
  %r = phi i32 [ %wide, %odd ], [ 0, %0 ]
  ret i32 %r
never:
  unreachable
odd:
  %wide = sext i8 %x to i32
  br label %done
}
define i32 @candidate(i8 %x) {
  %r = zext nneg i8 %x to i32
  ret i32 %r
}

;; proven: Lanes meet again after a branch.
define i32 @source(i1 %c, i1 %x) {
  br i1 %c, label %then, label %join
then:
  br label %join
join:
  %both = phi i1 [ %x, %then ], [ false, %0 ]
  %r = call i32 @llvm.amdgcn.ballot.i32(i1 %both)
  ret i32 %r
}
define i32 @candidate(i1 %c, i1 %x) {
  %both = select i1 %c, i1 %x, i1 false
  %r = call i32 @llvm.amdgcn.ballot.i32(i1 %both)
  ret i32 %r
}

;; skipped: Under one, only some lanes vote.
define i32 @source(i1 %c) {
  br i1 %c, label %then, label %else
then:
  %r = call i32 @llvm.amdgcn.ballot.i32(i1 true)
  ret i32 %r
else:
  ret i32 0
}
define i32 @candidate(i1 %c) {
  ret i32 0
}

;; skipped: A loop has no meaning here.
define i32 @source(i1 %c) {
  br label %loop
loop:
  br i1 %c, label %loop, label %done
done:
  ret i32 0
}
define i32 @candidate(i1 %c) {
  ret i32 0
}

;; refuted: Inactive lanes vote for neither a condition nor its opposite.
define i32 @source(i1 noundef %c) {
  %not = xor i1 %c, true
  %r = call i32 @llvm.amdgcn.ballot.i32(i1 %not)
  ret i32 %r
}
define i32 @candidate(i1 noundef %c) {
  %mask = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  %r = xor i32 %mask, -1
  ret i32 %r
}

;; proven: A lane finds its own vote in a ballot.
define i1 @source(i1 %c) {
  %mask = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  %r = call i1 @llvm.amdgcn.inverse.ballot.i32(i32 %mask)
  ret i1 %r
}
define i1 @candidate(i1 %c) {
  ret i1 %c
}

;; proven: A uniform value is its first lane's.
define i32 @source(i32 inreg %x) {
  %r = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
  ret i32 %r
}
define i32 @candidate(i32 inreg %x) {
  ret i32 %x
}

;; refuted: Others are not.
define i32 @source(i32 noundef %x) {
  %r = call i32 @llvm.amdgcn.readfirstlane(i32 %x)
  ret i32 %r
}
define i32 @candidate(i32 noundef %x) {
  ret i32 %x
}

;; proven: A compare with zero is a class test.
define i1 @source(float %x) {
  %r = fcmp oeq float %x, 0.0
  ret i1 %r
}
define i1 @candidate(float %x) {
  %r = call i1 @llvm.is.fpclass.f32(float %x, i32 96)
  ret i1 %r
}

;; refuted: It is another one where denormals are flushed.
define i1 @source(float %x) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %r = fcmp oeq float %x, 0.0
  ret i1 %r
}
define i1 @candidate(float %x) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %r = call i1 @llvm.is.fpclass.f32(float %x, i32 96)
  ret i1 %r
}

;; proven: `nsz` frees the sign of a zero.
define float @source(float %x) {
  %negative = fcmp olt float %x, 0.0
  %minus = fneg float %x
  %r = select nnan nsz i1 %negative, float %minus, float %x
  ret float %r
}
define float @candidate(float %x) {
  %r = call float @llvm.fabs.f32(float %x)
  ret float %r
}

;; proven: Vectors are little-endian.
define <2 x i16> @source(<2 x i16> noundef %x) {
  %r = shufflevector <2 x i16> %x, <2 x i16> poison, <2 x i32> <i32 1, i32 0>
  ret <2 x i16> %r
}
define <2 x i16> @candidate(<2 x i16> noundef %x) {
  %word = bitcast <2 x i16> %x to i32
  %turned = call i32 @llvm.fshl.i32(i32 %word, i32 %word, i32 16)
  %r = bitcast i32 %turned to <2 x i16>
  ret <2 x i16> %r
}

;; unknown: Returning from a `noreturn` function is undefined.
define i32 @source(i32 %x) {
  ret i32 %x
}
define i32 @candidate(i32 %x) noreturn {
  ret i32 %x
}

;; unknown: So is returning from a `noreturn` call.
define i32 @source(i32 %x) {
  %r = call i32 @llvm.ctpop.i32(i32 %x)
  ret i32 %r
}
define i32 @candidate(i32 %x) {
  %r = call i32 @llvm.ctpop.i32(i32 %x) noreturn
  ret i32 %r
}

;; unknown: `returned` lets a call be replaced by its argument.
define i32 @source(i32 %x) {
  %r = call i32 @llvm.ctpop.i32(i32 %x)
  ret i32 %r
}
define i32 @candidate(i32 %x) {
  %r = call i32 @llvm.ctpop.i32(i32 returned %x)
  ret i32 %r
}

;; skipped: The block gives 0 whatever its input, poison included.
define i32 @source(i32 noundef %n) {
  %bit = shl i32 1, %n
  %r = call i32 asm "v_and_b32 $0, 0, $1", "=v,v"(i32 %bit)
  ret i32 %r
}
define i32 @candidate(i32 noundef %n) {
  %r = lshr i32 %n, 5
  ret i32 %r
}

;; proven: Factors below 2^24 lose nothing in a 24-bit product.
define i32 @source(i32 noundef %a, i32 noundef %b) {
  %either = or i32 %a, %b
  %small = icmp ult i32 %either, 16777216
  call void @llvm.assume(i1 %small)
  %r = mul i32 %a, %b
  ret i32 %r
}
define i32 @candidate(i32 noundef %a, i32 noundef %b) {
  %x = and i32 %a, 16777215
  %y = and i32 %b, 16777215
  %r = mul i32 %x, %y
  ret i32 %r
}

;; invalid: A function cannot choose its denormal mode.
define i1 @source(float %x) {
  %r = fcmp olt float %x, 1.0
  ret i1 %r
}
define i1 @candidate(float %x) "denormal-fp-math"="preserve-sign" {
  %r = fcmp olt float %x, 1.0
  ret i1 %r
}

;; invalid: Conventions that have numbers differ too.
define cc 10 void @source() {
  ret void
}
define cc 11 void @candidate() {
  ret void
}

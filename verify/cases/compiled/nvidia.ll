define i32 @reduce(i32 %a, ptr addrspace(1) %log) {
entry:
  %small = icmp ult i32 %a, 7
  br i1 %small, label %done, label %subtract
subtract:
  %less = sub i32 %a, 7
  store i32 %less, ptr addrspace(1) %log
  br label %done
done:
  %r = phi i32 [ %a, %entry ], [ %less, %subtract ]
  ret i32 %r
}

define ptx_kernel void @fill(ptr addrspace(1) %out, i32 %count) {
entry:
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %loop
loop:
  %i = phi i32 [ %id, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %i, ptr addrspace(1) %at
  %next = add nuw nsw i32 %i, 1024
  %again = icmp slt i32 %next, %count
  br i1 %again, label %loop, label %done
done:
  ret void
}

declare i32 @outside(i32)

define i32 @call_twice(i32 %a) {
  %first = call i32 @outside(i32 %a)
  %second = call i32 @outside(i32 5)
  %r = sub i32 %first, %second
  ret i32 %r
}

declare void @fail(i32) noreturn

define ptx_kernel void @assert_then_store(ptr addrspace(1) %p, i32 %x) {
  %is_bad = icmp eq i32 %x, 7
  br i1 %is_bad, label %bad, label %good
bad:
  call void @fail(i32 42)
  unreachable
good:
  store i32 %x, ptr addrspace(1) %p
  ret void
}

declare void @check(ptr addrspace(1))

define i32 @check_then_load(ptr addrspace(1) %p) {
  call void @check(ptr addrspace(1) %p)
  %x = load i32, ptr addrspace(1) %p
  ret i32 %x
}

define void @publish(ptr addrspace(1) %data, ptr addrspace(1) %flag) {
  store i32 7, ptr addrspace(1) %data
  fence syncscope("device") release
  store atomic i32 1, ptr addrspace(1) %flag syncscope("device") monotonic, align 4
  ret void
}

define i32 @receive(ptr addrspace(1) %data, ptr addrspace(1) %flag) {
  %is_set = load atomic i32, ptr addrspace(1) %flag syncscope("device") acquire, align 4
  %word = load i32, ptr addrspace(1) %data
  %both = and i32 %is_set, %word
  ret i32 %both
}

define float @rounded(float %x, float %y, float %z) {
  %product = call float @llvm.nvvm.mul.rn.f(float %x, float %y)
  %sum = call float @llvm.nvvm.add.rn.f(float %product, float %z)
  ret float %sum
}

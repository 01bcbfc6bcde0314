define i32 @flat(ptr %p) {
  %at = getelementptr inbounds i32, ptr %p, i64 4
  %word = load i32, ptr %at
  ret i32 %word
}

define i32 @scratch(ptr addrspace(5) %p) {
  %at = getelementptr i32, ptr addrspace(5) %p, i32 4
  %word = load i32, ptr addrspace(5) %at
  ret i32 %word
}

define i32 @scalar(ptr addrspace(4) inreg %p) {
  %at = getelementptr i32, ptr addrspace(4) %p, i64 -1
  %word = load i32, ptr addrspace(4) %at
  ret i32 %word
}

define i32 @load(ptr addrspace(1) %p) {
  %word = load i32, ptr addrspace(1) %p
  ret i32 %word
}

define amdgpu_kernel void @swap(ptr addrspace(1) %p, ptr addrspace(1) %q) {
  %old = load i32, ptr addrspace(1) %p
  store i32 7, ptr addrspace(1) %p
  store i32 %old, ptr addrspace(1) %q
  ret void
}

define void @dot(ptr addrspace(1) %p, i32 %x, i32 %y) {
  %sum = call i32 @llvm.amdgcn.udot4(i32 %x, i32 %y, i32 0, i1 false)
  store i32 %sum, ptr addrspace(1) %p
  ret void
}

define void @uniform_branch(ptr addrspace(1) %p, i64 inreg %x) {
  %is_small = icmp ult i64 %x, 5
  br i1 %is_small, label %small, label %done
small:
  store i32 7, ptr addrspace(1) %p
  br label %done
done:
  ret void
}

define void @extend_undef(ptr addrspace(1) %p) {
  %word = sext i8 undef to i32
  store i32 %word, ptr addrspace(1) %p
  ret void
}

define i32 @spin_then_load(ptr addrspace(1) noalias readonly %p, i32 inreg %step) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %next = add i32 %i, %step
  %again = icmp ne i32 %next, 0
  call void @llvm.sideeffect()
  br i1 %again, label %loop, label %done
done:
  %word = load i32, ptr addrspace(1) %p
  ret i32 %word
}

@tile = addrspace(3) global [64 x float] poison

define amdgpu_kernel void @launched(ptr addrspace(1) %out, float %x) {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr float, ptr addrspace(3) @tile, i32 %id
  %square = fmul float %x, %x
  store float %square, ptr addrspace(3) %own
  %spare = alloca i32, addrspace(5)
  store volatile i32 %group, ptr addrspace(5) %spare
  %again = load volatile i32, ptr addrspace(5) %spare
  store i32 %again, ptr addrspace(1) %out
  ret void
}

define void @stated_wait(ptr addrspace(3) %own) {
  store i32 7, ptr addrspace(3) %own
  call void @llvm.amdgcn.s.waitcnt(i32 0)
  call void @llvm.amdgcn.s.barrier()
  ret void
}

define amdgpu_kernel void @copy_if_small(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %count) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %small = icmp ult i32 %id, %count
  br i1 %small, label %copy, label %done
copy:
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %id
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %word = load i32, ptr addrspace(1) %from
  store i32 %word, ptr addrspace(1) %to
  br label %done
done:
  ret void
}

define i32 @load_across_branch(ptr addrspace(1) %in, i32 %x, i32 inreg %mode) {
entry:
  %word = load volatile i32, ptr addrspace(1) %in
  %plain = icmp eq i32 %mode, 0
  br i1 %plain, label %done, label %mix
mix:
  %mixed = mul i32 %x, %x
  br label %done
done:
  %y = phi i32 [ %x, %entry ], [ %mixed, %mix ]
  %sum = add i32 %y, %word
  ret i32 %sum
}

define i32 @store_then_load(ptr addrspace(1) %p, ptr addrspace(1) %q) {
  store i32 7, ptr addrspace(1) %p
  %word = load i32, ptr addrspace(1) %q
  ret i32 %word
}

define i32 @store_then_load_apart(ptr addrspace(1) noalias %p, ptr addrspace(1) noalias %q) {
  store i32 7, ptr addrspace(1) %p
  %word = load i32, ptr addrspace(1) %q
  ret i32 %word
}

@tile = addrspace(3) global [64 x i32] poison

define amdgpu_kernel void @reverse(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) @tile, i32 %id
  store i32 %id, ptr addrspace(3) %own
  call void @llvm.amdgcn.s.barrier()
  %mirror = xor i32 %id, 63
  %other = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
  %word = load i32, ptr addrspace(3) %other
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %word, ptr addrspace(1) %to
  ret void
}

define i32 @count(ptr addrspace(1) %p, i32 %x) {
  %old = atomicrmw add ptr addrspace(1) %p, i32 %x syncscope("wavefront") monotonic
  ret i32 %old
}

define i32 @sum(ptr addrspace(1) %in, i32 inreg %count) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %word = load i32, ptr addrspace(1) %at
  %more = xor i32 %total, %word
  %next = add nuw nsw i32 %i, 1
  %again = icmp slt i32 %next, %count
  br i1 %again, label %loop, label %done
done:
  ret i32 %more
}

define float @scale(float %x, float %y, float %z) {
  %product = fmul float %x, %y
  %sum = fadd float %product, %z
  ret float %sum
}

@primes = addrspace(4) constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]

define i32 @prime(i32 %x) {
  %index = and i32 %x, 3
  %at = getelementptr i32, ptr addrspace(4) @primes, i32 %index
  %word = load i32, ptr addrspace(4) %at
  ret i32 %word
}

define void @store_once(ptr addrspace(1) %p, i32 %x) {
  store i32 %x, ptr addrspace(1) %p
  ret void
}

define void @store_volatile(ptr addrspace(1) %p, i32 %x) {
  store volatile i32 %x, ptr addrspace(1) %p
  ret void
}

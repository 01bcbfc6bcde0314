define void @publish(ptr addrspace(1) %data, ptr addrspace(1) %flag) {
  store i32 7, ptr addrspace(1) %data
  store atomic i32 1, ptr addrspace(1) %flag syncscope("agent") release, align 4
  ret void
}

define i32 @receive(ptr addrspace(1) %data, ptr addrspace(1) %flag) {
  %is_set = load atomic i32, ptr addrspace(1) %flag syncscope("agent") acquire, align 4
  %word = load i32, ptr addrspace(1) %data
  %both = and i32 %is_set, %word
  ret i32 %both
}

define i32 @exchange(ptr addrspace(3) %own, ptr addrspace(1) %other) {
  store i32 7, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %word = load i32, ptr addrspace(1) %other
  ret i32 %word
}

define void @fence_in_branch(ptr addrspace(1) %data, ptr addrspace(1) %flag, i1 %is_last) {
  store i32 7, ptr addrspace(1) %data
  br i1 %is_last, label %last, label %done
last:
  fence release
  br label %done
done:
  store atomic i32 1, ptr addrspace(1) %flag monotonic, align 4
  ret void
}

define i32 @poll(ptr addrspace(1) %p) {
  %word = load volatile i32, ptr addrspace(1) %p
  ret i32 %word
}

define void @plain_then_volatile(ptr addrspace(1) %p, ptr addrspace(1) %q, i32 %x) {
  store i32 %x, ptr addrspace(1) %p
  store volatile i32 %x, ptr addrspace(1) %q
  store volatile i32 %x, ptr addrspace(1) %p
  ret void
}

define i32 @coherent_buffer(<4 x i32> inreg %buffer, i32 %offset) {
  %word = call i32 @llvm.amdgcn.raw.buffer.load.i32(<4 x i32> %buffer, i32 %offset, i32 0, i32 1)
  ret i32 %word
}

define amdgpu_kernel void @receive_uniform(ptr addrspace(1) %data, ptr addrspace(1) %flag) {
  %is_set = load atomic i32, ptr addrspace(1) %flag syncscope("agent") acquire, align 4
  %word = load i32, ptr addrspace(1) %data
  store i32 %word, ptr addrspace(1) %flag
  ret void
}

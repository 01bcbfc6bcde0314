define dso_local i32 @second_name(i32 %x) {
  %r = xor i32 %x, -1
  ret i32 %r
}

define void @never_returns() {
  unreachable
}

define i64 @constant_argument(i64 %x) {
  %r = call i64 @llvm.umin.i64(i64 ptrtoint (ptr addrspacecast (ptr addrspace(3) null to ptr) to i64), i64 %x)
  ret i64 %r
}

define amdgpu_ps float @read_in_vain(float %a, float %b) {
  %dead = fneg float %a
  ret float %b
}

define void @other_wave_size() "target-features"="+wavefrontsize64" {
  ret void
}

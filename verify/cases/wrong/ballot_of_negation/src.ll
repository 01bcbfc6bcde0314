define amdgpu_cs i32 @any_outside(i32 %x, i32 %y) {
  %low = icmp ult i32 %x, 8
  %high = icmp ugt i32 %y, 8
  %inside = and i1 %low, %high
  %outside = call i64 @llvm.amdgcn.icmp.i64.i1(i1 %inside, i1 false, i32 32)
  %any = icmp ne i64 %outside, 0
  br i1 %any, label %yes, label %no
yes:
  ret i32 1
no:
  ret i32 2
}

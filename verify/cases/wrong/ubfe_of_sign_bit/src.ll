define i32 @low_bit(i32 %x) {
  %top = shl i32 %x, 31
  %spread = ashr i32 %top, 31
  %bit = call i32 @llvm.amdgcn.ubfe.i32(i32 %spread, i32 0, i32 1)
  ret i32 %bit
}

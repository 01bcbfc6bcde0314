define i32 @add_saturating(i32 %a) {
  %sum = call i32 @llvm.uadd.sat.i32(i32 %a, i32 256)
  ret i32 %sum
}

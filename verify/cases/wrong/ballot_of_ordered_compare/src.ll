define i64 @lanes_with_nonzero(double %x) {
  %size = call double @llvm.fabs.f64(double %x)
  %nonzero = fcmp one double %size, 0.0
  %mask = call i64 @llvm.amdgcn.ballot.i64(i1 %nonzero)
  ret i64 %mask
}

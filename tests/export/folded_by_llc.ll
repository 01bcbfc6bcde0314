define i32 @count_odd_floats(i32 %n, float %v) {
  %is = call i1 @llvm.amdgcn.class.f32(float %v, i32 145)
  %one = zext i1 %is to i32
  %m = add i32 %n, %one
  ret i32 %m
}

define i32 @discount_lesser(i32 %n, double %v, double %w) {
  %is = fcmp olt double %v, %w
  %one = zext i1 %is to i32
  %m = sub i32 %n, %one
  ret i32 %m
}

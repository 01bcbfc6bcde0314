define i1 @class_of_extended(i16 %x) {
  %bits = sext i16 %x to i32
  %float = bitcast i32 %bits to float
  %r = call i1 @llvm.is.fpclass.f32(float %float, i32 331)
  ret i1 %r
}

define float @fabs_flushes(float %a) "denormal-fp-math-f32"="preserve-sign" {
  %r = call float @llvm.fabs.f32(float %a)
  ret float %r
}

define float @fused(float %x, float %y, float %z) {
  %product = fmul contract float %x, %y
  %difference = fsub contract float %z, %product
  ret float %difference
}

define i32 @used_twice(float %x, float %y, float %z) {
  %product = fmul contract float %x, %y
  %sum = fadd contract float %product, %z
  %bits = bitcast float %sum to i32
  %high = lshr i32 %bits, 16
  %mixed = xor i32 %bits, %high
  ret i32 %mixed
}

define float @half_loose(float %x, float %y, float %z) {
  %product = fmul float %x, %y
  %sum = fadd contract float %product, %z
  ret float %sum
}

define float @mixed(<2 x half> %pair, float %y, float %z) {
  %high = extractelement <2 x half> %pair, i32 1
  %wide = fpext half %high to float
  %sum = call float @llvm.fma.f32(float %wide, float %y, float %z)
  ret float %sum
}

define <2 x float> @packed(<2 x float> %x, <2 x float> %y) {
  %swapped = shufflevector <2 x float> %y, <2 x float> poison, <2 x i32> <i32 1, i32 0>
  %product = fmul <2 x float> %x, %swapped
  ret <2 x float> %product
}

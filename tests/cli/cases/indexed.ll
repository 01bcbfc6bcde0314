; Each count is the most instructions that the function may take.

; gfx803: 2, gfx900: 3, gfx1100: 2
define amdgpu_ps float @element(<8 x float> %all, i32 inreg %index) {
  %one = extractelement <8 x float> %all, i32 %index
  ret float %one
}

; gfx803: 4, gfx900: 3, gfx1100: 3
define amdgpu_ps i64 @later_pair(<7 x i64> inreg %all, i32 inreg %index) {
  %later = add i32 %index, 2
  %one = extractelement <7 x i64> %all, i32 %later
  ret i64 %one
}

; gfx803: 2, gfx900: 2, gfx1100: 2
define amdgpu_ps <6 x i32> @scalar_replaced(<6 x i32> inreg %all, i32 inreg %new, i32 inreg %index) {
  %changed = insertelement <6 x i32> %all, i32 %new, i32 %index
  ret <6 x i32> %changed
}

; gfx803: 4, gfx900: 6, gfx1100: 4
define <9 x i64> @pair_replaced(<9 x i64> %all, i64 %new, i32 inreg %index) {
  %changed = insertelement <9 x i64> %all, i64 %new, i32 %index
  ret <9 x i64> %changed
}

; The first element is needed again, so it must not be overwritten.
; gfx803: 8, gfx900: 8, gfx1100: 8
define i32 @element_plus_first(<4 x i32> %all, i32 inreg %index) {
  %one = extractelement <4 x i32> %all, i32 %index
  %first = extractelement <4 x i32> %all, i32 0
  %sum = add i32 %one, %first
  ret i32 %sum
}

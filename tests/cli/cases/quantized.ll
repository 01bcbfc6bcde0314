; Each count is the most instructions that the function may take.

; A fifth bit joins each of four nibbles, and the bytes go into a dot product.
; gfx1100: 5
define i32 @five_bit_weights(i32 %nibbles, i32 %bits, i32 %inputs) {
  %low = and i32 %nibbles, u0x0f0f0f0f
  %s0 = shl i32 %bits, 4
  %s1 = shl i32 %bits, 11
  %s2 = shl i32 %bits, 18
  %s3 = shl i32 %bits, 25
  %b0 = and i32 %s0, u0x10
  %b1 = and i32 %s1, u0x1000
  %b2 = and i32 %s2, u0x100000
  %b3 = and i32 %s3, u0x10000000
  %w0 = or i32 %low, %b0
  %w1 = or i32 %w0, %b1
  %w2 = or i32 %w1, %b2
  %w3 = or i32 %w2, %b3
  %sum = call i32 @llvm.amdgcn.sudot4(i1 true, i32 %w3, i1 true, i32 %inputs, i32 0, i1 false)
  ret i32 %sum
}

; Each of four bits becomes a byte of ones or zeros, by a test of the bytes for zero.
; gfx1100: 4
define i32 @masks_from_bits(i32 %bits) {
  %byte = and i32 %bits, 255
  %copies = mul i32 %byte, u0x01010101
  %own = and i32 %copies, u0x80402010
  %rest = and i32 %own, u0x7f7f7f7f
  %raised = add i32 %rest, u0x7f7f7f7f
  %tops = or i32 %raised, %own
  %lowered = lshr i32 %tops, 7
  %ones = and i32 %lowered, u0x01010101
  %masks = mul i32 %ones, 255
  ret i32 %masks
}

; gfx1100: 4
define <2 x half> @halves_selected_in_place(<2 x half> %a, <2 x half> %b) {
  %less = fcmp olt <2 x half> %a, %b
  %least = select <2 x i1> %less, <2 x half> %a, <2 x half> %b
  ret <2 x half> %least
}

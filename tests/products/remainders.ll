; Products of words that are reduced by a constant, and a square.

; sm_90: 21
define i64 @by_folding(i64 range(i64 0, 2305843009213693951) %a, i64 range(i64 0, 2305843009213693951) %b) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %m = mul i128 %x, %y
  %r = urem i128 %m, 2305843009213693951
  %t = trunc i128 %r to i64
  ret i64 %t
}

; sm_90: 260
define i256 @by_estimate(i256 range(i256 0, 21888242871839275222246405745257275088696311157297823662689037894645226208583) %a, i256 range(i256 0, 21888242871839275222246405745257275088696311157297823662689037894645226208583) %b) {
  %x = zext i256 %a to i512
  %y = zext i256 %b to i512
  %m = mul i512 %x, %y
  %r = urem i512 %m, 21888242871839275222246405745257275088696311157297823662689037894645226208583
  %t = trunc i512 %r to i256
  ret i256 %t
}

; sm_90: 70
define i512 @square(i256 %a) {
  %x = zext i256 %a to i512
  %m = mul i512 %x, %x
  ret i512 %m
}

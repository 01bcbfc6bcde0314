; What `make gpu-bench` times. Model-written. Operands are below the modulus.

; Modulo 2^64 - 2^32 + 1.
define i64 @goldilocks_add(i64 %a, i64 %b) {
  %sum = add i64 %a, %b
  %carried = icmp ult i64 %sum, %a
  %large = icmp uge i64 %sum, 18446744069414584321
  %reduce = or i1 %carried, %large
  %reduced = sub i64 %sum, 18446744069414584321
  %result = select i1 %reduce, i64 %reduced, i64 %sum
  ret i64 %result
}

; 2^64 is 2^32 - 1 in this field, and 2^96 is -1.
define i64 @goldilocks_mul(i64 %a, i64 %b) {
  %wide.a = zext i64 %a to i128
  %wide.b = zext i64 %b to i128
  %product = mul nuw i128 %wide.a, %wide.b
  %low = trunc i128 %product to i64
  %shifted = lshr i128 %product, 64
  %high = trunc i128 %shifted to i64
  %top = lshr i64 %high, 32
  %middle = and i64 %high, 4294967295
  %difference = sub i64 %low, %top
  %borrowed = icmp ult i64 %low, %top
  %debt = select i1 %borrowed, i64 4294967295, i64 0
  %first = sub i64 %difference, %debt
  %second = mul i64 %middle, 4294967295
  %sum = add i64 %first, %second
  %carried = icmp ult i64 %sum, %second
  %large = icmp uge i64 %sum, 18446744069414584321
  %reduce = or i1 %carried, %large
  %reduced = sub i64 %sum, 18446744069414584321
  %result = select i1 %reduce, i64 %reduced, i64 %sum
  ret i64 %result
}

; Modulo the order of the BLS12-381 groups.
define i256 @bls12_381_scalar_add(i256 %a, i256 %b) {
  %sum = add i256 %a, %b
  %small = icmp ult i256 %sum, 52435875175126190479447740508185965837690552500527637822603658699938581184513
  %reduced = sub i256 %sum, 52435875175126190479447740508185965837690552500527637822603658699938581184513
  %result = select i1 %small, i256 %sum, i256 %reduced
  ret i256 %result
}

define i8 @leading_zeros(i8 zeroext %x) {
  %count = call i8 @llvm.ctlz.i8(i8 %x, i1 false)
  %none = icmp eq i8 %x, 0
  %r = select i1 %none, i8 -1, i8 %count
  ret i8 %r
}

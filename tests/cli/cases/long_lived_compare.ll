; %early is read first and last, and %middle needs a mask of its own in between.
define { i32, i32, i32 } @long_lived_compare(i32 %a, i32 %b, i32 %x, i32 %y) {
  %early = icmp slt i32 %a, %b
  %first = select i1 %early, i32 %x, i32 %y
  %mixed = mul i32 %first, %y
  %middle = icmp slt i32 %mixed, %x
  %second = select i1 %middle, i32 %mixed, i32 %a
  %again = mul i32 %second, %x
  %last = select i1 %early, i32 %again, i32 %second
  %r0 = insertvalue { i32, i32, i32 } poison, i32 %a, 0
  %r1 = insertvalue { i32, i32, i32 } %r0, i32 %b, 1
  %r2 = insertvalue { i32, i32, i32 } %r1, i32 %last, 2
  ret { i32, i32, i32 } %r2
}

target triple = "amdgcn-amd-amdhsa"
define void @ul(ptr addrspace(1) %p, i32 %a, i32 %b) {
  %x = and i32 %a, %b
  %y = xor i32 %a, %b
  %z = shl i32 %x, 1
  %m = add i32 %y, %z
  store i32 %m, ptr addrspace(1) %p
  ret void
  uselistorder i32 %a, { 1, 0 }
}

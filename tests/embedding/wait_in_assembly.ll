target triple = "amdgcn-amd-amdhsa"
define void @w(ptr addrspace(1) %p, i32 %a, i32 %b, i32 %c) {
  %v = call i32 asm sideeffect "global_load_b32 $0, $1, off", "=v,v"(ptr addrspace(1) %p)
  %w = call i32 asm sideeffect "s_waitcnt vmcnt(0)", "=v,0"(i32 %v)
  %x = and i32 %w, %b
  %y = xor i32 %w, %b
  %z = shl i32 %x, 1
  %m = add i32 %y, %z
  store i32 %m, ptr addrspace(1) %p
  ret void
}

; One ballot under all active lanes, and its like under fewer.
target triple = "amdgcn-amd-amdhsa"
define void @f(ptr addrspace(1) %p, ptr addrspace(1) %q, i32 noundef %a, i32 noundef %b, i1 %go) convergent {
entry:
  %c = icmp ult i32 %a, %b
  %m = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  %x = xor i32 %m, %b
  %n1 = xor i32 %x, -1
  %n2 = and i32 %n1, %a
  %n3 = and i32 %x, %a
  %n4 = add i32 %n2, %n3
  %n5 = or i32 %x, %a
  %n6 = add i32 %n5, %n3
  %e = sub i32 %n6, %n4
  store i32 %e, ptr addrspace(1) %p
  br i1 %go, label %then, label %end
then:
  %c2 = icmp ult i32 %a, %b
  %m2 = call i32 @llvm.amdgcn.ballot.i32(i1 %c2)
  %x2 = xor i32 %m2, %b
  %nb1 = xor i32 %x2, -1
  %nb2 = and i32 %nb1, %a
  %nb3 = and i32 %x2, %a
  %nb4 = add i32 %nb2, %nb3
  %nb5 = or i32 %x2, %a
  %nb6 = add i32 %nb5, %nb3
  %eb = sub i32 %nb6, %nb4
  store i32 %eb, ptr addrspace(1) %q
  br label %end
end:
  ret void
}
declare i32 @llvm.amdgcn.ballot.i32(i1)

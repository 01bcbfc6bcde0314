; The syntax of LLVM 7: typed pointers, unnamed parameters, labels in comments, debug intrinsics.
source_filename = "old.c"
target triple = "amdgcn-amd-amdhsa"

%struct.Sum = type { i32, i8 }
%struct.Node = type { %struct.Node*, void (i32)*, %struct.Hidden* }
%struct.Hidden = type opaque

$carry = comdat any

@table = internal unnamed_addr addrspace(4) constant [4 x i8] c"a;}\00", align 1

; Function Attrs: norecurse nounwind readnone
define hidden %struct.Sum @carry(i32, i32, %struct.Node* nocapture readnone) local_unnamed_addr #0 comdat {
  call void @llvm.dbg.value(metadata i32 %0, metadata !1, metadata !DIExpression()), !dbg !2
  %4 = tail call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %0, i32 %1) #1
  %5 = extractvalue { i32, i1 } %4, 1
  br i1 %5, label %6, label %9, !prof !3

; <label>:6:                                      ; preds = %3
  %7 = tail call i32 @llvm.ctpop.i32(i32 %0) #1, !range !0
  %8 = icmp ne %struct.Node* %2, null
  br label %9

; <label>:9:                                      ; preds = %6, %3
  %10 = phi i1 [ %8, %6 ], [ false, %3 ]
  %11 = zext i1 %10 to i8
  %12 = extractvalue { i32, i1 } %4, 0
  %13 = insertvalue %struct.Sum undef, i32 %12, 0
  %14 = insertvalue %struct.Sum %13, i8 %11, 1
  ret %struct.Sum %14
}

declare { i32, i1 } @llvm.uadd.with.overflow.i32(i32, i32) #1
declare i32 @llvm.ctpop.i32(i32) #1
declare void @llvm.dbg.value(metadata, metadata, metadata) #1

attributes #0 = { norecurse nounwind readnone "no-frame-pointer-elim"="false" "target-cpu"="gfx900" }
attributes #1 = { nounwind readnone speculatable }

!0 = !{i32 0, i32 33}
!1 = !DILocalVariable(name: "a", arg: 1, scope: !4, line: 1)
!2 = !DILocation(line: 1, column: 15, scope: !4)
!3 = !{!"branch_weights", i32 1, i32 2000}
!4 = distinct !DISubprogram(name: "carry", line: 1, isDefinition: true)

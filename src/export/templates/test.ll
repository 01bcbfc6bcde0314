; RUN: llc @FLAGS@ < %s > %t
; RUN: FileCheck %s < %t
; RUN: not FileCheck --check-prefix=LONGER %s < %t
;
; This passes once llc applies the rule.
@COMMENT@
; CHECK-LABEL: @NAME@{{[:(]}}
@CHECKS@; @LONGER@
@FUNCTION@

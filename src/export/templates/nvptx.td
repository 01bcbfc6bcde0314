// Selection patterns for @TARGET@, written and proven by lanefold, the best first. Include this at the end of NVPTX.td.

class LanefoldPat<dag From, dag To> : Pat<From, To>;

@SHARED@

// A select of Booleans is widened, or else spelled as logic.
def lanefold_select_i1 : PatFrags<(ops node:$p, node:$q, node:$r),
  [(trunc (i32 (select (i1 $p), (anyext (i1 $q)), (anyext (i1 $r)))))]>;
def lanefold_select_zext : PatFrag<(ops node:$p, node:$q, node:$r),
  (and (select (i1 $p), (anyext (i1 $q)), (anyext (i1 $r))), (i32 1))>;

@RULES@

// Selection patterns for @TARGET@, written and proven by lanefold. Include this at the end of AMDGPU.td.

class LanefoldDivergentTernaryFrag<SDPatternOperator Op> : PatFrag<
  (ops node:$src0, node:$src1, node:$src2), (Op $src0, $src1, $src2), [{ return N->isDivergent(); }]>;

@RULES@

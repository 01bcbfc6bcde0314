// The forms of one rule's left side, and a test of the operands.
class LanefoldMatch<dag Inputs, list<dag> Forms, code Test> : PatFrags<Inputs, Forms, Test> {
  let PredicateCodeUsesOperands = 1;
}

// A node with just this many uses. All are in the match, so the node dies with it.
class LanefoldUses1<SDPatternOperator Op, int Uses> : PatFrag<
  (ops node:$a), (Op $a), "return N->use_size() == " # Uses # ";">;
class LanefoldUses2<SDPatternOperator Op, int Uses> : PatFrag<
  (ops node:$a, node:$b), (Op $a, $b), "return N->use_size() == " # Uses # ";">;
class LanefoldUses3<SDPatternOperator Op, int Uses> : PatFrag<
  (ops node:$a, node:$b, node:$c), (Op $a, $b, $c), "return N->use_size() == " # Uses # ";">;

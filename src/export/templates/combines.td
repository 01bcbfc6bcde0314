// GlobalISel combines for @TARGET@, written by lanefold. Each rule is proven at the widths that it lists.
// Add lanefold_combines to a combiner that runs before the legalizer and includes LanefoldCombines.h.

@RULES@
// A sum and its carry, or a difference and its compare, are the two results of one instruction.
def lanefold_share_adder : GICombineRule<(defs root:$mi, build_fn_matchinfo:$build),
  (match (wip_match_opcode G_ADD, G_SUB, G_ICMP, G_UADDO, G_USUBO, G_UADDE, G_USUBE):$mi,
         [{ return lanefold::matchSharedAdder(*${mi}, Helper, Observer, ${build}); }]),
  (apply [{ Helper.applyBuildFnNoErase(*${mi}, ${build}); }])>;

def lanefold_combines : GICombineGroup<[
@NAMES@  lanefold_share_adder
]>;

//! Large functions get proven code for work in proportion, or are refused before the search.

use super::{optimized, specifications, target};
use crate::OptimizeOptions;
use crate::optimize::{Optimizer, Setup};
use crate::prove::Verdict;
use crate::search::Depth;

/// Each link adds its own carry back in. Samples cannot steer the later links, so false lemmas pass them.
fn chain(links: u32) -> String {
    let link = |i: u32| {
        format!(
            "%s{i} = add i32 %x{i}, %b\n%k{i} = icmp ult i32 %s{i}, %b\n%z{i} = zext i1 %k{i} to i32\n\
             %t{i} = xor i32 %s{i}, %c\n%x{} = add i32 %t{i}, %z{i}\n",
            i + 1
        )
    };
    let body: String = (0..links).map(link).collect();
    format!("define i32 @f(i32 %x0, i32 %b, i32 %c) {{\n{body}ret i32 %x{links}\n}}")
}

fn full_product(bits: u32) -> String {
    let wide = 2 * bits;
    format!(
        "define i{wide} @f(i{bits} %a, i{bits} %b) {{\n%x = zext i{bits} %a to i{wide}\n\
         %y = zext i{bits} %b to i{wide}\n%r = mul i{wide} %x, %y\nret i{wide} %r\n}}"
    )
}

#[test]
fn a_long_chain_takes_one_search_whose_graph_is_in_proportion() {
    let setup = Setup::new(target("gfx900"), &OptimizeOptions::default()).unwrap();
    let optimizer = Optimizer::new(&setup);
    let [short, long] = [40, 400].map(|links| {
        let specification = specifications(&chain(links), setup.target).remove(0);
        let search = optimizer.search(&specification, Depth::Proposals).unwrap();
        let code = &search.candidates[0].code;
        assert!(code.instructions <= 3 * links + 1, "{} instructions for {links} links", code.instructions);
        let verdict = optimizer.prove(&specification, &code.text(&specification.signature));
        assert!(matches!(verdict, Verdict::Proven(_)), "the first code for {links} links is not proven");
        search.size().0
    });
    assert!(long <= 11 * short, "{short} nodes grew to {long}");
}

#[test]
fn wide_counts_of_ones_are_proven() {
    for (chip, bits) in [("sm_90", 256), ("sm_90", 1000), ("gfx900", 256), ("gfx1100", 40)] {
        let ir = "define iN @f(iN %a) {\n%r = call iN @llvm.ctpop.iN(iN %a)\nret iN %r\n}";
        let module = optimized(&ir.replace("iN", &format!("i{bits}")), target(chip));
        assert_eq!(module.functions()[0].reason(), None, "{bits} bits on {chip}");
    }
}

#[test]
fn a_product_of_24_limbs_is_proven() {
    let mut setup = Setup::new(target("sm_90"), &OptimizeOptions::default()).unwrap();
    setup.depth = Depth::Rules;
    let specification = specifications(&full_product(768), setup.target).remove(0);
    assert_eq!(Optimizer::new(&setup).optimize(&specification).err(), None);
}

#[test]
fn a_product_too_wide_to_prove_is_refused_before_the_search() {
    let module = optimized(&full_product(1056), target("sm_90"));
    let reason = module.functions()[0].reason().unwrap();
    assert!(reason.contains("a product has 2112 bits, over the limit of 2048"), "{reason}");
}

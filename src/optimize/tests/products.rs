//! Montgomery products for random moduli, held to their definition.

use fastrand::Rng;
use num_bigint::BigUint;

use super::{optimized, target};
use crate::{Outcome, Source, VerifyOptions, verify};

/// An odd number of this many words, with a spare bit or more.
fn modulus(rng: &mut Rng, words: u32) -> BigUint {
    let top = rng.u32(1 << 24..1 << 31);
    BigUint::new((1..words).map(|_| rng.u32(..)).chain([top]).collect()) | BigUint::from(1u8)
}

fn function(modulus: &BigUint, body: &str) -> String {
    let bits = modulus.bits().next_multiple_of(32);
    let text =
        format!("define iN @f(iN range(iN 0, P) %a, iN range(iN 0, P) %b) {{\n%x = zext iN %a to iW\n{body}}}\n");
    text.replace("iN", &format!("i{bits}"))
        .replace("iW", &format!("i{}", 2 * bits + 64))
        .replace('P', &modulus.to_string())
}

fn definition(modulus: &BigUint) -> String {
    let inverse = (BigUint::from(1u8) << modulus.bits().next_multiple_of(32)).modinv(modulus).unwrap();
    let body = format!(
        "%y = zext iN %b to iW\n%m = mul iW %x, %y\n%r = urem iW %m, P\n%s = mul iW %r, {inverse}\n\
         %t = urem iW %s, P\n%u = trunc iW %t to iN\nret iN %u\n"
    );
    function(modulus, &body)
}

/// A row of the product and a row of the modulus for each limb.
fn rows(modulus: &BigUint, limb: u64) -> String {
    let (base, count) = (BigUint::from(1u8) << limb, modulus.bits().next_multiple_of(32) / limb);
    let inverse = &base - modulus.modinv(&base).unwrap();
    let row = |i: u64| {
        format!(
            "%c{i} = lshr iN %b, {}\n%d{i} = trunc iN %c{i} to i{limb}\n%e{i} = zext i{limb} %d{i} to iW\n\
             %f{i} = mul iW %x, %e{i}\n%g{i} = add iW %t{i}, %f{i}\n%h{i} = trunc iW %g{i} to i{limb}\n\
             %q{i} = mul i{limb} %h{i}, {inverse}\n%k{i} = zext i{limb} %q{i} to iW\n%l{i} = mul iW %k{i}, P\n\
             %m{i} = add iW %g{i}, %l{i}\n%t{} = lshr iW %m{i}, {limb}\n",
            i * limb,
            i + 1
        )
    };
    let end = format!(
        "%u = trunc iW %t{count} to iN\n%small = icmp ult iN %u, P\n%less = sub iN %u, P\n\
         %r = select i1 %small, iN %u, iN %less\nret iN %r\n"
    );
    function(modulus, &format!("%t0 = add iW 0, 0\n{}{end}", (0..count).map(row).collect::<String>()))
}

fn outcome(source: &str, candidate: &str, chip: &str) -> Outcome {
    let [source, candidate] = [("a", source), ("b", candidate)].map(|(name, text)| Source::new(name, text));
    verify(&source, &candidate, target(chip), &VerifyOptions::default()).unwrap().findings()[0].outcome()
}

#[test]
fn either_limb_size_gives_code_of_one_length_that_meets_the_definition() {
    let mut rng = Rng::with_seed(13);
    for (chip, words) in [("sm_90", 4), ("gfx1100", 6), ("gfx942", 4), ("sm_90", 12)] {
        let modulus = modulus(&mut rng, words);
        let [narrow, wide] = [32, 64].map(|limb| optimized(&rows(&modulus, limb), target(chip)));
        let [one, other] = [&narrow, &wide].map(|module| module.functions()[0].instructions().unwrap());
        let most = if chip == "sm_90" { 2 * words * words + 8 * words } else { 4 * words * words + 4 * words };
        assert!(one <= most && 20 * one.abs_diff(other) <= one, "{modulus} on {chip}: {one} and {other}");
        assert_eq!(outcome(&definition(&modulus), &wide.assembly(), chip), Outcome::Proven, "{modulus} on {chip}");
    }
}

#[test]
fn a_product_with_a_planted_fault_is_never_proven() {
    let mut rng = Rng::with_seed(7);
    let modulus = modulus(&mut rng, 4);
    let source = rows(&modulus, 32);
    let code = &optimized(&source, target("sm_90")).assembly();
    // Each loses a carry that can be set.
    for (old, new) in [("madc.lo.cc", "mad.lo.cc"), ("madc.hi.cc", "mad.hi.cc"), ("addc.cc", "add.cc")] {
        let places: Vec<usize> = code.match_indices(old).map(|(at, _)| at).collect();
        let (before, after) = code.split_at(places[rng.usize(..places.len())]);
        let faulty = format!("{before}{}", after.replacen(old, new, 1));
        for reference in [&source, &definition(&modulus)] {
            assert_ne!(outcome(reference, &faulty, "sm_90"), Outcome::Proven, "{faulty}");
        }
    }
    // The code drops carries that only the ranges keep zero, and the definition needs the last subtraction.
    let unbounded = source.replace(&format!("range(i128 0, {modulus}) "), "");
    assert_ne!(outcome(&unbounded, code, "sm_90"), Outcome::Proven);
    assert_ne!(outcome(&definition(&modulus), &source.replace("ret i128 %r", "ret i128 %u"), "sm_90"), Outcome::Proven);
}

//! A seeded respeller rewrites corpus functions into equal ones, which should cost no more.

use fastrand::Rng;
use itertools::Itertools;

use super::{corpus, optimized, target};
use crate::{Source, VerifyOptions, verify};

/// An instruction's opcode, and other ways to get its value. `T` is the type and `W` one twice as
/// wide; `A`, `B` and `C` are the operands; `#1` is the value of the first step.
#[rustfmt::skip]
const SPELLINGS: [(&str, &str); 21] = [
    ("icmp ult", "icmp ugt T B, A"),
    ("icmp ult", "icmp uge T A, B; xor i1 #1, true"),
    ("icmp ult", "call {T, i1} @llvm.usub.with.overflow.T(T A, T B); extractvalue {T, i1} #1, 1"),
    ("icmp ult", "zext T A to W; zext T B to W; sub W #1, #2; icmp slt W #3, 0"),
    ("icmp ult", "xor T A, B; sub T A, B; xor T #2, B; or T #1, #3; xor T #4, A; icmp slt T #5, 0"),
    ("icmp uge", "icmp ugt T B, A; xor i1 #1, true"),
    ("icmp slt", "sext T A to W; sext T B to W; sub W #1, #2; icmp slt W #3, 0"),
    ("icmp eq", "xor T A, B; icmp ult T #1, 1"),
    ("icmp ne", "sub T A, B; sub T B, A; or T #1, #2; icmp slt T #3, 0"),
    ("add", "sub T 0, B; sub T A, #1"),
    ("add", "zext T A to W; zext T B to W; add W #1, #2; trunc W #3 to T"),
    ("add", "or T A, B; and T A, B; add T #1, #2"),
    ("sub", "xor T B, -1; add T A, #1; add T #2, 1"),
    ("sub", "xor T A, -1; add T #1, B; xor T #2, -1"),
    ("and", "xor T A, -1; xor T B, -1; or T #1, #2; xor T #3, -1"),
    ("or", "xor T A, B; and T A, B; xor T #1, #2"),
    ("xor", "or T A, B; and T A, B; sub T #1, #2"),
    ("zext i1", "select i1 A, T 1, T 0"),
    ("sext i1", "zext i1 A to T; sub T 0, #1"),
    ("select i1", "sext i1 A to T; xor T B, C; and T #2, #1; xor T #3, C"),
    ("select i1", "xor i1 A, true; select i1 #1, T C, T B"),
];

/// Another spelling of an instruction on integers of more than one bit, if there is one.
fn respell_line(line: &str, rng: &mut Rng) -> Option<String> {
    let (name, instruction) = line.trim().split_once(" = ")?;
    let fitting = SPELLINGS
        .iter()
        .filter_map(|(opcode, steps)| Some((instruction.strip_prefix(opcode)?.strip_prefix(' ')?, steps)));
    let (rest, steps) = rng.choice(fitting.collect_vec())?;
    let (types, operands): (Vec<&str>, Vec<&str>) =
        rest.split([' ', ',']).filter(|word| !["", "to"].contains(word)).partition(|word| word.starts_with('i'));
    let width: u32 = types.last()?[1..].parse().ok().filter(|&width| width > 1)?;
    let steps = steps.split("; ").collect_vec();
    let spelled = steps.iter().enumerate().map(|(index, step)| {
        let fill = |letter| match letter {
            'T' => format!("i{width}"),
            'W' => format!("i{}", 2 * width),
            'A'..='C' => operands[letter as usize - 'A' as usize].to_owned(),
            '#' => format!("{name}."),
            other => other.to_string(),
        };
        let result = if index + 1 == steps.len() { name.to_owned() } else { format!("{name}.{}", index + 1) };
        format!("  {result} = {}", step.chars().map(fill).collect::<String>())
    });
    Some(spelled.collect_vec().join("\n"))
}

/// The module with up to three instructions of each function spelled another way.
fn respell(ir: &str, rng: &mut Rng) -> String {
    let function = |text: &str| {
        let mut lines = text.split('\n').map(String::from).collect_vec();
        let options =
            lines.iter().enumerate().filter_map(|(at, line)| Some((at, respell_line(line, rng)?))).collect_vec();
        rng.choose_multiple(options, 3).into_iter().for_each(|(at, respelled)| lines[at] = respelled);
        lines.join("\n")
    };
    ir.split("\n}").map(function).join("\n}")
}

#[test]
fn nine_in_ten_respellings_cost_no_more() {
    let seeds: u64 = std::env::var("LANEFOLD_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    for (name, first_seed) in [("gfx1100", 0), ("sm_90", 100)] {
        let (target, mut total, mut dearer) = (target(name), 0, Vec::new());
        for ir in ["bitwise3", "bool_logic", "bool_mask", "carry", "modular", "wide"].map(corpus) {
            let original = optimized(&ir, target);
            for seed in first_seed..first_seed + seeds {
                let results = optimized(&respell(&ir, &mut Rng::with_seed(seed)), target);
                let code = Source::new("code", &results.assembly());
                let report =
                    verify(&Source::new("original.ll", &ir), &code, target, &VerifyOptions::default()).unwrap();
                assert!(report.is_proven(), "a respelling is not the same function:\n{report}");
                for (before, after) in original.functions().iter().zip_eq(results.functions()) {
                    total += 1;
                    let (from, to) = (before.instructions().unwrap(), after.instructions().unwrap());
                    dearer.extend((to > from).then(|| format!("{} (seed {seed}) {from} to {to}", after.name())));
                }
            }
        }
        println!("{name}: {} of {total} cost more: {}", dearer.len(), dearer.join(", "));
        assert!(10 * dearer.len() <= total);
    }
}

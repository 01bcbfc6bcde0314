//! A region as a PTX function.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::kernel::{Analysis, StepId};
use crate::region::Region;
use crate::splice::ptx::{from_words, to_word};
use crate::target::ptx::{Body, Function, Ptx, Register, function_text};
use crate::target::{Parameter, Place, Signature, Type};

/// The word for a predicate that holds. It is no easier to make than by selecting it.
const TRUE: &str = "0x1234";

/// The statements of these steps, with these names for registers.
pub fn spell(
    function: &Function,
    analysis: &Analysis,
    steps: &[StepId],
    name: &dyn Fn(&Register) -> String,
) -> Vec<String> {
    let origins = steps.iter().filter_map(|&step| analysis.kernel.steps[step].origin);
    origins.filter_map(|origin| Some(function.statements[origin].instruction.as_ref()?.spell(name))).collect()
}

/// The function `region`, which takes a word for each input and returns one for each output.
pub fn reproducer(function: &Function, chip: Ptx, analysis: &Analysis, region: &Region) -> (Signature, String) {
    let (kernel, mut body) = (analysis.kernel, Body::default());
    let mut words: FxHashMap<_, String> = region.zeros.iter().map(|&zero| (zero, "0".to_owned())).collect();
    for (index, &input) in (0..).zip(&region.inputs) {
        words.insert(input, format!("%r{index}"));
        body.loads.push((Place::Parameter { index, word: 0 }, words[&input].clone()));
    }
    body.words = region.inputs.len();
    let steps = region.borrowed.iter().chain(&region.members).copied().collect_vec();
    let instructions =
        steps.iter().filter_map(|&step| function.statements[kernel.steps[step].origin?].instruction.as_ref());
    let registers = instructions.flat_map(|instruction| instruction.registers()).unique().collect_vec();
    let numbers: FxHashMap<&Register, usize> = registers.iter().copied().zip(0..).collect();
    let name = |register: &Register| format!("%x{}", numbers[register]);
    body.lines.extend(registers.iter().map(|register| format!(".reg {} {}", register.ty, name(register))));

    // What each word of a register holds. The function's other code may have put a new input there.
    let mut held = FxHashMap::default();
    for &step in &steps {
        let homes = |values: &[_]| {
            values.iter().filter_map(|&value| Some((value, function.home(analysis, step, value)?))).collect_vec()
        };
        for (register, used) in &homes(&kernel.steps[step].uses).into_iter().chunk_by(|&(_, (register, _))| register) {
            let (mut parts, mut is_stale) = (["0", "0"], false);
            for (value, home) in used {
                is_stale |= held.insert(home, value) != Some(value);
                parts[home.1] = words.get(&value).map_or("0", String::as_str);
            }
            body.lines.extend(is_stale.then(|| from_words(&name(register), register.ty.bits, &parts)));
        }
        body.lines.extend(spell(function, analysis, &[step], &name));
        for (value, home @ (register, word)) in homes(&kernel.steps[step].results) {
            let copy = format!("%r{}", body.words);
            body.lines.push(
                to_word(&copy, &name(register), register.ty.bits, word).replace(", 1, 0,", &format!(", {TRUE}, 0,")),
            );
            body.words += 1;
            held.insert(home, value);
            words.insert(value, copy);
        }
        // A value that the kernel makes without a statement is zero.
        kernel.steps[step].results.iter().for_each(|&value| _ = words.entry(value).or_insert_with(|| "0".to_owned()));
    }
    body.stores =
        (0..).zip(&region.outputs).map(|(word, output)| (Place::Result { word }, words[output].clone())).collect();
    let plain = |ty| Parameter { ty, uniform: false, extension: Default::default() };
    let result = plain(Type::Array(region.outputs.len() as u32, Box::new(Type::Int(32))));
    let signature = Signature::plain("region", vec![plain(Type::Int(32)); region.inputs.len()], result);
    let text = function_text(chip, &signature, &without_dead_copies(body));
    (signature, text)
}

/// Each result was copied to a word, of which few are read.
fn without_dead_copies(mut body: Body) -> Body {
    let words = |line: &str| {
        line.split([' ', ',', '{', '}']).filter(|word| word.starts_with("%r")).map(str::to_owned).collect_vec()
    };
    let named = body.lines.iter().chain(body.loads.iter().chain(&body.stores).map(|(_, word)| word));
    let mentions = named.flat_map(|line| words(line)).counts();
    body.lines.retain(|line| words(line).iter().all(|word| mentions[word] > 1));
    body
}

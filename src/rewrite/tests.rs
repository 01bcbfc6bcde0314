use tempfile::TempDir;

use super::*;
use crate::cache::Cache;
use crate::search::Depth;
use crate::solve::{StoredOffer, solve};

const SUM: &str = "define void @sum(ptr addrspace(1) %p, i32 %a, i32 %b) {
  %x = and i32 %a, %b
  %y = xor i32 %a, %b
  %z = shl i32 %x, 1
  %m = add i32 %y, %z
  store i32 %m, ptr addrspace(1) %p
  ret void
}
";

fn target() -> Target {
    Target::new("gfx1100", None).unwrap()
}

fn options(folder: &TempDir) -> OptimizeOptions {
    OptimizeOptions { no_tools: true, cache: Some(Cache::new(folder.path(), 1 << 20)), ..OptimizeOptions::default() }
}

fn program(text: &str) -> Program {
    Program::read(&Source::new("f.ll", text), target()).unwrap()
}

fn rewritten(text: &str, options: &OptimizeOptions) -> Rewritten {
    rewrite(&Source::new("f.ll", text), target(), options).unwrap()
}

#[test]
fn a_stored_module_is_used_only_if_it_is_proven_again() {
    let folder = TempDir::new().unwrap();
    let options = options(&folder);
    let cold = rewritten(SUM, &options);
    let [_, module] = entries(&program(SUM), &Setup::for_inlining(target(), &options).unwrap(), None, &options);
    let (right, wrong) = (SUM.replace("%y, %z", "%z, %y"), SUM.replace("%y, %z", "%y, %x"));
    for (planted, expected) in [(&*right, &*right), (&wrong, cold.text()), ("nonsense", cold.text())] {
        module.put(&(Some(planted), &cold.report));
        assert_eq!(rewritten(SUM, &options).text(), expected);
    }
}

#[test]
fn a_stored_region_that_is_wrong_is_not_written() {
    let folder = TempDir::new().unwrap();
    let options = options(&folder);
    let setup = Setup::for_inlining(target(), &options).unwrap();
    let shape = |text: &str| {
        let kernels = program(text).lift(target(), Side::Source);
        Cutter::new(Analysis::new(&kernels[0])).regions().remove(0).shape
    };
    let forms = [crate::optimize::Form::Plain, crate::optimize::Form::Assembly];
    let difference = shape(&SUM.replace("add i32 %y, %z", "sub i32 %y, %z"));
    let mut wrong = solve(&Optimizer::new(&setup), &difference, Depth::Rules, &forms).unwrap();
    wrong.is_sure = true;
    let [regions, _] = entries(&program(SUM), &setup, None, &options);
    let planted = |depth: Depth| regions.with((shape(SUM), depth, &forms[..]));
    planted(setup.depth).put(&StoredOffer::new(&wrong));
    let output = rewritten(SUM, &options);
    assert!(planted(Depth::ProvenProposals).get::<StoredOffer>().is_some(), "the planted region was never tried");
    assert_eq!(output.text(), rewritten(SUM, &OptimizeOptions { cache: None, ..options.clone() }).text());
}

#[test]
fn a_trial_empties_the_functions_that_no_change_reaches() {
    let others = "define void @caller(ptr addrspace(1) %p) {\n  call void @sum(ptr addrspace(1) %p, i32 1, i32 2)\n  \
                  call void @callee()\n  ret void\n}\ndefine void @callee() {\n  ret void\n}\n";
    let text = format!("{SUM}{others}{}", SUM.replace("@sum", "@apart"));
    let idle = |text: &str, plan: [Option<usize>; 2]| {
        let program = program(text);
        let kernels = program.lift(target(), Side::Source);
        let cutters = kernels.iter().map(|kernel| Cutter::new(Analysis::new(kernel))).collect_vec();
        let options = OptimizeOptions::default();
        let sites = Sites::cut(&program, &cutters, &options, Depth::Rules);
        let idle = Court::new(None, &program, &sites, &options).unwrap().idle(&sites, &plan.to_vec());
        assert_eq!(sites.write(&vec![None; 2], &idle).matches("unreachable").count(), idle.len());
        idle
    };
    assert_eq!([idle(&text, [Some(0), None]), idle(&text, [None, Some(0)])], [vec![3], vec![0, 1, 2]]);
    let indirect = format!("{text}define void @any(ptr %f) {{\n  call void %f()\n  ret void\n}}\n");
    assert_eq!(idle(&indirect, [Some(0), None]), [0; 0]);
}

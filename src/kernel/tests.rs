use super::*;
use crate::llvm::Module;

/// Runs `check` on a kernel for gfx1100, whose lines are joined by ` / `.
fn analysed<T>(body: &str, check: impl FnOnce(&Analysis, &dyn Fn(&str) -> ValueId) -> T) -> T {
    let head = "define amdgpu_kernel void @f(ptr %p, i32 %n) {\nentry:\n%id = call i32 @llvm.amdgcn.workitem.id.x()";
    let module = Module::parse(&format!("{head}\n{}\nret void\n}}", body.replace(" / ", "\n"))).unwrap();
    let kernel = module.lift(Target::new("gfx1100", None).unwrap(), Side::Source).remove(0);
    let named = |name: &str| ValueId(kernel.values.iter().position(|value| value.name == name).unwrap());
    check(&Analysis::new(&kernel), &named)
}

/// Whether `%x` is uniform in the last block.
fn is_uniform(body: &str) -> bool {
    analysed(body, |analysis, named| analysis.is_uniform(named("%x"), analysis.kernel.blocks.len() - 1))
}

fn counting_loop(limit: &str) -> String {
    format!(
        "br label %loop / loop: / %i = phi i32 [0, %before], [%x, %loop] / %x = add i32 %i, 1 / \
         %more = icmp ult i32 %x, {limit} / br i1 %more, label %loop, label %after / after:"
    )
}

#[test]
fn a_loop_is_uniform_unless_lanes_leave_it_apart() {
    let entered = |test: &str, limit: &str| {
        format!(
            "%go = icmp ult i32 {test}, 5 / br i1 %go, label %before, label %end / end: / ret void / before: / {}",
            counting_loop(limit)
        )
    };
    assert!(is_uniform(&entered("%n", "%n")));
    assert!(is_uniform(&entered("%id", "%n")));
    assert!(!is_uniform(&entered("%n", "%id")));
}

#[test]
fn a_phi_varies_where_the_ways_of_a_varying_branch_meet() {
    let diamond = |test: &str| {
        format!(
            "%c = icmp eq i32 {test}, 0 / br i1 %c, label %a, label %b / a: / br label %b / b: / %x = phi i32 [1, %entry], [%n, %a]"
        )
    };
    assert!(is_uniform(&diamond("%n")));
    assert!(!is_uniform(&diamond("%id")));
    let two_ways_back = "br label %loop / loop: / %x = phi i32 [0, %entry], [1, %a], [2, %b] / %done = icmp eq i32 %n, 0 / \
                         br i1 %done, label %end, label %body / body: / %c = icmp eq i32 %id, 0 / br i1 %c, label %a, label %b / \
                         a: / br label %loop / b: / br label %loop / end:";
    assert!(!is_uniform(two_ways_back));
}

#[test]
fn a_ballot_from_a_loop_that_lanes_leave_apart_is_not_uniform_after_it() {
    let body = |exit: &str| {
        format!(
            "%u = icmp eq i32 %n, 0 / br label %loop / loop: / %c = load volatile i1, ptr %p / \
             %x = call i32 @llvm.amdgcn.ballot.i32(i1 %c) / br i1 {exit}, label %loop, label %end / end:"
        )
    };
    assert!(is_uniform(&body("%u")));
    assert!(!is_uniform(&body("%c")));
}

fn max(body: &str) -> Option<u64> {
    analysed(body, |analysis, named| analysis.bound(named("%x")).map(|bound| bound.max.try_into().unwrap()))
}

#[test]
fn bounds_flow_through_phis_and_selects_but_not_through_a_freeze() {
    let carried = "br label %loop / loop: / %x = phi i32 [7, %entry], [%next, %loop] / %sum = add i32 %x, %n / \
                   %next = lshr i32 %sum, 24 / %c = icmp eq i32 %sum, 0 / br i1 %c, label %loop, label %end / end:";
    assert_eq!(max(carried), Some(255));
    assert_eq!(max(&format!("br label %before / before: / {}", counting_loop("%n"))), None);
    assert_eq!(max("%m = and i32 %n, 12 / %c = icmp eq i32 %id, 0 / %x = select i1 %c, i32 %m, i32 3"), Some(12));
    assert_eq!(max("%m = and i32 %n, 12 / %x = freeze i32 %m"), None);
}

#[test]
fn a_load_repeats_another_until_memory_may_change() {
    let repeats = |between: &str| {
        let body = format!("%a = load i32, ptr %p / {between} / %b = load i32, ptr %p");
        analysed(&body, |analysis, named| analysis.originals[named("%b").0] == named("%a"))
    };
    assert!(repeats("%f = fadd float 1.0, 2.0"));
    for between in
        ["store i32 0, ptr %p", "call void @g()", "fence seq_cst", "%v = load atomic i32, ptr %p acquire, align 4"]
    {
        assert!(!repeats(between), "{between}");
    }
}

#[test]
fn dominance_agrees_with_its_definition_on_random_graphs() {
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..300 {
        let count = rng.usize(1..9);
        let successors: Vec<Vec<usize>> =
            (0..count).map(|_| (0..rng.usize(..3)).map(|_| rng.usize(..count)).collect()).collect();
        let flow = Flow::new(&successors.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let reached_without = |removed: usize| {
            let (mut seen, mut pending) = (vec![false; count], vec![0]);
            while let Some(block) = pending.pop() {
                if block != removed && !std::mem::replace(&mut seen[block], true) {
                    pending.extend(&successors[block]);
                }
            }
            seen
        };
        for (first, second) in itertools::iproduct!(0..count, 0..count) {
            let expected = reached_without(count)[second] && !reached_without(first)[second];
            assert_eq!(flow.dominates(first, second), expected, "{successors:?} {first} {second}");
        }
    }
}

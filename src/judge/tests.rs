use super::*;

/// What one item does to its function when it is picked: instructions, occupancy and scratch.
type Effect = (i32, i32, u32);

/// Judges items of one function of 100 instructions, each with one choice.
fn judged(effects: &[Effect], occupancy_trade: u32) -> Ruling {
    let compile = |text: &str| {
        let picked = text.chars().zip(effects).filter(|(pick, _)| *pick == '1').map(|(_, effect)| effect);
        let add = |size: Size, &(instructions, occupancy, scratch): &Effect| Size {
            instructions: size.instructions.saturating_add_signed(instructions),
            occupancy: size.occupancy.saturating_add_signed(occupancy),
            scratch: size.scratch + scratch,
            ..size
        };
        let size = picked.fold(Size { instructions: 100, occupancy: 8, ..Size::default() }, add);
        Ok(Sizes::from([("f".to_owned(), size)]))
    };
    let judge = Judge::new(compile, compile("").unwrap(), vec![vec!["f".to_owned()]], Rule { occupancy_trade });
    let item = |kind| Item { cluster: 0, kind, size: 10, choices: vec![true], saved: 1, is_forced: false };
    let write = |plan: &Plan, _| plan.iter().map(|pick| if pick.is_some() { '1' } else { '0' }).collect();
    judge.choose(&(0..effects.len()).map(item).collect_vec(), None, 32, &write)
}

#[test]
fn one_bad_region_does_not_cost_the_others_their_gain() {
    for (bad, refusal) in
        [((20, 0, 0), Refusal::NoShorter), ((-2, -1, 0), Refusal::Occupancy), ((-30, 0, 4), Refusal::Scratch)]
    {
        let ruling = judged(&[(-3, 0, 0), bad, (-4, 0, 0)], Rule::DEFAULT_TRADE);
        assert_eq!((&ruling.plan[..], ruling.refusals[&1]), (&[Some(0), None, Some(0)][..], refusal));
        assert_eq!(ruling.sizes["f"].instructions, 93);
    }
}

#[test]
fn occupancy_goes_only_for_the_stated_saving() {
    let is_taken = |saving: i32, trade| judged(&[(-saving, -1, 0)], trade).plan[0].is_some();
    assert_eq!([is_taken(14, 15), is_taken(15, 15), is_taken(5, 5), is_taken(90, 100)], [false, true, true, false]);
}

#[test]
fn a_change_that_gains_nothing_is_not_made() {
    assert_eq!(judged(&[(0, 0, 0)], Rule::DEFAULT_TRADE).plan, [None]);
}

#[test]
fn a_compiler_that_was_killed_is_told_from_one_that_refuses() {
    let was_disturbed = |error: Error| {
        let before = Sizes::from([("f".to_owned(), Size { instructions: 100, ..Size::default() })]);
        let judge = Judge::new(|_| Err(error.clone()), before, vec![vec!["f".to_owned()]], Rule { occupancy_trade: 0 });
        let item = Item { cluster: 0, kind: 0, size: 10, choices: vec![true], saved: 1, is_forced: false };
        assert_eq!(judge.choose(&[item], None, 32, &|_, _| String::new()).plan, [None]);
        judge.was_disturbed()
    };
    let failure = |script| crate::toolchain::Tool::new("sh").run(["-c", script], "").unwrap_err();
    assert_eq!(["exit 1", "kill -KILL $$"].map(failure).map(was_disturbed), [false, true]);
}

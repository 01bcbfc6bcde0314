//! Random programs with loops, run before and after their regions are moved.

use std::hash::BuildHasher;

use fastrand::Rng;
use rustc_hash::FxBuildHasher;

use super::*;

const SLOTS: usize = 9;
const LENGTH: usize = 40;

fn program(random: &mut Rng) -> Vec<Effect> {
    let effect = |_| {
        let mut slots = |most: usize| (0..random.usize(1..=most)).map(|_| random.usize(..SLOTS)).collect_vec();
        let (reads, writes) = (slots(2), slots(1));
        match random.u8(..24) {
            0 => Effect { role: Role::Label, ..Effect::default() },
            1 => Effect { reads, writes: Vec::new(), role: Role::Jump { targets: Vec::new(), falls_through: true } },
            2 => Effect { reads, writes, role: Role::Barrier },
            3..6 => Effect { reads, writes: Vec::new(), role: Role::Fixed },
            6..9 => Effect { reads: Vec::new(), writes, role: Role::Fixed },
            _ => Effect { reads, writes, role: Role::Member },
        }
    };
    let mut effects = (0..LENGTH).map(effect).collect_vec();
    let labels = effects.iter().positions(|effect| effect.role == Role::Label).collect_vec();
    for effect in &mut effects {
        if let Role::Jump { targets, .. } = &mut effect.role {
            targets.extend(random.choice(&labels));
        }
    }
    effects
}

/// What the statements that are not members read. Each statement computes a hash of its own.
fn run(effects: &[Effect], moved: &[&Cut]) -> Vec<u64> {
    let step = |index: usize, state: &mut [u64; SLOTS]| {
        let value = FxBuildHasher.hash_one((index, effects[index].reads.iter().map(|&slot| state[slot]).collect_vec()));
        effects[index].writes.iter().for_each(|&slot| state[slot] = value);
        value
    };
    let (mut state, mut seen, mut index) = (std::array::from_fn(|slot| slot as u64), Vec::new(), 0);
    while index < effects.len() && seen.len() < 200 {
        match moved.iter().find(|cut| cut.members.contains(&index)) {
            Some(cut) if cut.anchor == index => {
                let mut own = [u64::MAX; SLOTS];
                cut.inputs.iter().for_each(|input| own[input.slot] = state[input.slot]);
                cut.members.iter().for_each(|&member| _ = step(member, &mut own));
                cut.outputs.iter().for_each(|&slot| state[slot] = own[slot]);
                state[FLAG] = u64::MAX;
            }
            Some(_) => {}
            None => {
                let value = step(index, &mut state);
                seen.extend((effects[index].role != Role::Member).then_some(value));
            }
        }
        index = match &effects[index].role {
            Role::Jump { targets, .. } if seen.len() % 3 == 0 && !targets.is_empty() => targets[0],
            _ => index + 1,
        };
    }
    seen
}

#[test]
fn any_choice_of_regions_can_be_replaced() {
    let (mut random, mut sunk, mut risen) = (Rng::with_seed(1), 0, 0);
    for _ in 0..2000 {
        let effects = program(&mut random);
        let cuts = cuts(&effects, random.usize(2..12), |_| false);
        let moved = cuts.iter().filter(|_| random.u8(..3) > 0).collect_vec();
        assert_eq!(run(&effects, &[]), run(&effects, &moved), "{effects:?} {moved:?}");
        sunk += moved.iter().filter(|cut| cut.anchor - cut.members[0] >= cut.members.len()).count();
        risen += moved.iter().filter(|cut| cut.members.last() > Some(&cut.anchor)).count();
    }
    assert!(sunk > 100 && risen > 20, "{sunk} sunk, {risen} risen");
}

#[test]
fn a_masked_write_hides_nothing_from_another_block() {
    let effect = |reads: &[Slot], writes: &[Slot], role| Effect { reads: reads.into(), writes: writes.into(), role };
    let barrier = effect(&[], &[], Role::Barrier);
    let write = |role| effect(&[], &[1], role);
    let effects = [write(Role::Member), barrier.clone(), write(Role::Fixed), barrier, effect(&[1], &[], Role::Fixed)];
    assert_eq!([true, false].map(|masked| cuts(&effects, 8, |_| masked).len()), [1, 0]);
}

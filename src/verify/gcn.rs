//! Claims about AMD code: against a specification, by llc's calling convention, and against other
//! assembly, over the whole wave.
//!
//! Proofs trust this. Against a specification, the code must have each result in its place in the active lanes where
//! that is not poison, return to its caller, and keep what the convention keeps. Against assembly, it must have the
//! same value in each live register, leave in the same way, and wait for memory no later.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::report::ALWAYS_UNDEFINED;
use super::{Blame, Expected, Specification};
use crate::error::LineError;
use crate::prove::{Budget, Check, Claim, satisfiable};
use crate::target::gcn::{Entry, Exit, File, Function, Gcn, LaneView, MemoryWaits, Register, Span, Start, Wave};
use crate::target::{FloatModes, Obstacle, Type};
use crate::term::{Term, Terms};

const RETURN_ADDRESS: Span = Span::new(File::Scalar, 30, 2);

/// That `function` leaves the specified results, returns, and keeps all that is its caller's.
pub fn claim(specification: &mut Specification, function: &Function) -> Result<Claim, Obstacle> {
    let Specification { terms, signature, assumptions, results, .. } = specification;
    let (gcn, entry, exec) = (function.gcn, Entry::of(signature), terms.exec());
    let some_lane_active = assumptions.contains(&terms.nonzero(exec));
    let start = Start { entry, some_lane_active, float_modes: signature.float_modes };
    let wave = Wave::run_function(terms, function, start)?;
    let mut checks = Checks::new(terms);

    for expected in results.iter() {
        checks.result(expected, &wave);
    }
    let invalid = |cause: &str| Err(Obstacle::Invalid(LineError::new(function.line, cause)));
    match (entry, wave.exit) {
        (Entry::Called, Exit::Returns(address)) => {
            let (source, candidate) = (on_entry(checks.terms, RETURN_ADDRESS), wave.read(checks.terms, address));
            checks.everywhere("the return address", source, candidate);
        }
        (Entry::Called, Exit::RunsOn) if function.name.is_none() => {}
        (Entry::Called, _) if satisfiable(checks.terms, assumptions, Budget::quick()) == Some(false) => {
            return Err(Obstacle::Unmodelled(LineError::new(function.line, ALWAYS_UNDEFINED)));
        }
        (Entry::Called, _) => return invalid("the function does not return with `s_setpc_b64 s[30:31]`"),
        (Entry::Launched, Exit::RunsOn) => {}
        (Entry::Launched, Exit::EndsProgram) if signature.result.ty == Type::Void => {}
        (Entry::Launched, _) => return invalid("a shader hands on its results by running on into its epilogue"),
    }
    if matches!(wave.exit, Exit::Returns(_)) {
        check_entry_wait(function)?;
    }

    let holds_result = |register| results.iter().any(|expected| Register::of(expected.piece.place) == register);
    for span in wave.written.iter().map(|&register| whole_mask(gcn, register)).dedup() {
        let (before, after) = (on_entry(checks.terms, span), wave.read(checks.terms, span));
        let kept = gcn.must_keep(signature, span.first) && !holds_result(span.first);
        if span.file() == File::Vector {
            checks.in_lanes(false, &span.to_string(), before, after);
            if kept {
                checks.in_lanes(true, &span.to_string(), before, after);
            }
        } else if kept {
            checks.everywhere(&span.to_string(), before, after);
        }
    }
    Ok(Claim { assumptions: assumptions.clone(), checks: checks.checks, trace: wave.trace })
}

/// Refuses a callable function that uses a register, or returns, while its caller's loads may be in flight.
pub fn check_entry_wait(function: &Function) -> Result<(), Obstacle> {
    let Some(line) = MemoryWaits::of(&function.statements).first_shortfall(&MemoryWaits::on_entry(function.gcn)) else {
        return Ok(());
    };
    let wait = function.gcn.entry_wait().join("`, `");
    let cause = format!("the caller's loads may still be in flight here; begin the function with `{wait}`");
    Err(Obstacle::Invalid(LineError::new(line, cause)))
}

/// Registers whose values matter after the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveOut {
    pub span: Span,
    /// Whether only the lanes that are active when the source ends matter.
    pub active_only: bool,
}

impl LiveOut {
    /// Reads `v0`, `s[0:1]` or `vcc:active`.
    pub fn parse(text: &str, gcn: Gcn) -> Result<LiveOut, String> {
        let lower = text.trim().to_ascii_lowercase();
        let (name, active_only) = lower.strip_suffix(":active").map_or((&lower[..], false), |name| (name, true));
        let span = Span::parse(name).filter(|span| span.exists_on(gcn));
        let span =
            span.ok_or_else(|| format!("`{text}` is no register of {}, such as v0, s[0:1], vcc or scc", gcn.name()))?;
        // In wave32, people say `vcc` and `exec` for the low halves.
        let span = [gcn.vcc(), gcn.exec()]
            .into_iter()
            .find(|mask| mask.first == span.first && span.words == 2)
            .unwrap_or(span);
        let is_mask = u32::from(span.words) * 32 == gcn.lanes && span != Span::SCC;
        if active_only && span.file() != File::Vector && !is_mask {
            return Err(format!("`{text}`: {span} is not a mask of {} lanes", gcn.lanes));
        }
        Ok(LiveOut { span, active_only })
    }
}

/// That `candidate` leaves what `source` does in each live-out register, for every exec mask but,
/// with `assume_active`, zero. With no `live_out`, all that either side writes is live.
/// `terms` must have the chip's lanes.
pub fn claim_equal(
    terms: &mut Terms,
    source: &Function,
    candidate: &Function,
    live_out: &[LiveOut],
    assume_active: bool,
) -> Result<Claim, Blame> {
    let gcn = source.gcn;
    let [wanted, found] = [source, candidate].map(|function| {
        let is_shader = function.name.is_some() && !matches!(function.exit(), Exit::Returns(_));
        let entry = if is_shader { Entry::Launched } else { Entry::Called };
        let start = Start { entry, some_lane_active: assume_active, float_modes: FloatModes::default() };
        Wave::run(terms, gcn, &function.statements, start)
    });
    let (wanted, found) = (wanted.map_err(Blame::Source)?, found?);
    let written: BTreeSet<Span> =
        wanted.written.union(&found.written).map(|&register| whole_mask(gcn, register)).collect();
    let written = written.into_iter().map(|span| LiveOut { span, active_only: false }).collect_vec();

    let mut checks = Checks::new(terms);
    for &live in if live_out.is_empty() { &written } else { live_out } {
        checks.live_out(live, gcn, [&wanted, &found]);
    }
    match (wanted.exit, found.exit) {
        (Exit::Returns(first), Exit::Returns(second)) => {
            let (source, candidate) = (wanted.read(checks.terms, first), found.read(checks.terms, second));
            checks.everywhere("the return address", source, candidate);
        }
        (first, second) if first == second => {}
        (Exit::RunsOn, _) if is_body_of(source, candidate) => {}
        (_, Exit::RunsOn) if is_body_of(candidate, source) => {}
        _ => {
            return Err(
                Obstacle::Invalid(LineError::new(candidate.line, "the code does not end as the source does")).into()
            );
        }
    }
    let [waits, wanted_waits] = [candidate, source].map(|function| MemoryWaits::of(&function.statements));
    if let Some(line) = waits.first_shortfall(&wanted_waits).filter(|_| !is_body_of(candidate, source)) {
        let cause = "the source has waited for memory by this point, and this code has not";
        return Err(Obstacle::Invalid(LineError::new(line, cause)).into());
    }
    let checks = checks.checks;
    let exec = terms.exec();
    let assumptions = assume_active.then(|| terms.nonzero(exec)).into_iter().collect();
    Ok(Claim { assumptions, checks, trace: found.trace })
}

/// Whether `bare` may stand for what `whole` does before it leaves.
fn is_body_of(bare: &Function, whole: &Function) -> bool {
    bare.name.is_none() && (whole.name.is_some() || whole.exit() == Exit::Returns(RETURN_ADDRESS))
}

/// All of VCC or exec for a part of it, and any other register alone.
pub(super) fn whole_mask(gcn: Gcn, register: Register) -> Span {
    [gcn.vcc(), gcn.exec()].into_iter().find(|mask| mask.overlaps(register.into())).unwrap_or(register.into())
}

fn on_entry(terms: &mut Terms, span: Span) -> Term {
    let words = span.registers().map(|register| Wave::on_entry(terms, register)).collect_vec();
    terms.join(&words)
}

struct Checks<'a> {
    terms: &'a mut Terms,
    /// The lanes that are inactive on entry, then those that are active.
    views: [LaneView; 2],
    checks: Vec<Check>,
}

impl<'a> Checks<'a> {
    fn new(terms: &'a mut Terms) -> Self {
        let exec = terms.exec();
        let active = terms.lane_bit(exec);
        let views = [terms.not(active), active].map(|condition| LaneView::new(terms, condition));
        Checks { terms, views, checks: Vec::new() }
    }

    fn push(&mut self, name: &str, when: Term, source: Term, candidate: Term) {
        if source != candidate {
            self.checks.push(Check { name: name.to_owned(), when, source, candidate });
        }
    }

    fn everywhere(&mut self, name: &str, source: Term, candidate: Term) {
        let always = self.terms.boolean(true);
        self.push(name, always, source, candidate);
    }

    /// Compares two values of a VGPR in the lanes that are `active` on entry, or in the others.
    fn in_lanes(&mut self, active: bool, name: &str, source: Term, candidate: Term) {
        let view = &mut self.views[usize::from(active)];
        let (when, [source, candidate]) = (view.condition, [source, candidate].map(|word| view.word(self.terms, word)));
        self.push(name, when, source, candidate);
    }

    fn result(&mut self, expected: &Expected, wave: &Wave) {
        let Expected { piece, poison } = *expected;
        let (terms, active) = (&mut *self.terms, &mut self.views[1]);
        let register = Register::of(piece.place);
        let word = wave.read(terms, register.into());
        let defined = terms.not(poison);
        let (when, source, word) = if register.file == File::Vector {
            (terms.and(active.condition, defined), piece.value, active.word(terms, word))
        } else {
            let exec = terms.exec();
            (terms.read_first_lane(defined, exec), terms.read_first_lane(piece.value, exec), word)
        };
        let candidate = terms.extract(word, piece.place_bit, terms.width(source));
        let name = match piece.place_bit {
            0 => register.to_string(),
            _ => format!("{register}.h"),
        };
        self.push(&name, when, source, candidate);
    }

    fn live_out(&mut self, LiveOut { span, active_only }: LiveOut, gcn: Gcn, waves: [&Wave; 2]) {
        let exec = waves[0].read_mask(self.terms, gcn.exec());
        let active = self.terms.lane_bit(exec);
        let mut at_end = LaneView::new(self.terms, active);
        if span.file() == File::Vector {
            for register in span.registers() {
                let (name, words) = (register.to_string(), waves.map(|wave| wave.read(self.terms, register.into())));
                if active_only {
                    let [source, candidate] = words.map(|word| at_end.word(self.terms, word));
                    self.push(&name, active, source, candidate);
                } else {
                    self.in_lanes(true, &name, words[0], words[1]);
                    self.in_lanes(false, &name, words[0], words[1]);
                }
            }
        } else if active_only {
            let [source, candidate] = waves.map(|wave| {
                let mask = wave.read_mask(self.terms, span);
                let bit = self.terms.lane_bit(mask);
                at_end.boolean(self.terms, bit)
            });
            self.push(&span.to_string(), active, source, candidate);
        } else {
            let [source, candidate] = waves.map(|wave| wave.read(self.terms, span));
            self.everywhere(&span.to_string(), source, candidate);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Outcome, Source, Target, VerifyOptions, verify};

    fn outcome(chip: &str, source: &str, candidate: &str, live_out: &str) -> Outcome {
        let options =
            VerifyOptions { live_out: live_out.split_whitespace().map(Into::into).collect(), ..Default::default() };
        let [source, candidate] = [source, candidate].map(|text| Source::new("text", &text.replace(" / ", "\n")));
        verify(&source, &candidate, Target::new(chip, None).unwrap(), &options).unwrap().findings()[0].outcome()
    }

    #[test]
    fn a_function_keeps_what_is_its_caller_s() {
        let source = "define i32 @f(i32 %a) { / %r = xor i32 %a, -1 / ret i32 %r / }";
        let cases = [
            ("v_mov_b32 v39, 0 / s_mov_b32 s4, 0", Outcome::Proven),
            ("v_mov_b32 v1, v40 / v_mov_b32 v40, 0 / v_mov_b32 v40, v1", Outcome::Proven),
            ("s_and_saveexec_b64 s[4:5], vcc / v_mov_b32 v1, 0 / s_mov_b64 exec, s[4:5]", Outcome::Proven),
            ("s_or_saveexec_b64 s[4:5], -1 / v_mov_b32 v1, 0 / s_mov_b64 exec, s[4:5]", Outcome::Refuted),
            ("v_writelane_b32 v1, 0, 63", Outcome::Refuted),
            ("v_mov_b32 v40, 0", Outcome::Refuted),
            ("s_mov_b32 s0, 0", Outcome::Refuted),
            ("s_mov_b32 s31, 0", Outcome::Refuted),
            ("s_mov_b32 exec_hi, 0", Outcome::Refuted),
            ("s_endpgm", Outcome::Invalid),
            ("v_readfirstlane_b32 s4, v0 / v_readlane_b32 s5, v0, s4", Outcome::Invalid),
            ("s_cbranch_execz .L1 / .L1:", Outcome::Proven),
            ("s_cbranch_vccz .L1 / v_mov_b32 v40, 0 / .L1:", Outcome::Unknown),
        ];
        for (code, expected) in cases {
            let candidate = format!("f: / s_waitcnt 0 / v_not_b32 v0, v0 / {code} / s_setpc_b64 s[30:31]");
            assert_eq!(outcome("gfx900", source, &candidate, ""), expected, "{code}");
        }
    }

    #[test]
    fn only_what_is_live_must_agree() {
        let (compare, inverted) =
            ("v_cmp_ge_u32 s[0:1], v0, v1", "v_cmp_lt_u32 s[0:1], v0, v1 / s_not_b64 s[0:1], s[0:1]");
        assert_eq!(outcome("gfx900", compare, inverted, "s[0:1]:active"), Outcome::Proven);
        assert_eq!(outcome("gfx900", compare, inverted, "s[0:1]"), Outcome::Refuted);
        let by_halves = "s_xor_b32 s0, s2, s4 / s_xor_b32 s1, s3, s5";
        assert_eq!(outcome("gfx900", "s_xor_b64 s[0:1], s[2:3], s[4:5]", by_halves, "s[0:1]:active"), Outcome::Proven);
        assert_eq!(outcome("gfx900", "s_xor_b64 s[0:1], s[2:3], s[4:5]", by_halves, ""), Outcome::Refuted);
    }

    #[test]
    fn unconfirmed_facts_prove_nothing() {
        assert_eq!(outcome("gfx900", "s_cmp_gt_u32 s0, s1", "s_max_u32 s2, s0, s1", "scc"), Outcome::Unknown);
        assert_eq!(outcome("gfx1100", "s_nop 0", "v_cmp_lt_u32 vcc_lo, v0, v1", "vcc_hi"), Outcome::Unknown);
    }

    #[test]
    fn raw_data_is_never_passed_over() {
        for candidate in [".long 0x7e000280", ".text / .long 0x7e000280 / s_nop 0", "s_nop 0 / .byte 0x80, 2, 0, 0x7e"]
        {
            assert_eq!(outcome("gfx900", "s_nop 0", candidate, "v0"), Outcome::Unknown, "{candidate}");
        }
        assert_eq!(outcome("gfx900", "s_nop 0", ".text / .p2align 2 / s_nop 0", "v0"), Outcome::Proven);
    }

    #[test]
    fn nothing_hides_what_the_assembler_would_emit() {
        let source = "define amdgpu_ps float @f(float %a) { / ret float %a / }";
        let cases = [
            ("next: / v_mov_b32 v0, 0", Outcome::Refuted),
            ("# /* / v_mov_b32 v0, 0 / # */", Outcome::Refuted),
            ("; a comment\rv_mov_b32 v0, 0", Outcome::Refuted),
            (". = . + 4", Outcome::Unknown),
            (".set ., . + 4", Outcome::Unknown),
            (".amdhsa_kernel k / .end_amdhsa_kernel", Outcome::Unknown),
            (".section .rodata / .text / .long 0x7e000280", Outcome::Unknown),
            (".section .rodata / .long 0x7e000280 / .text", Outcome::Proven),
        ];
        for (code, expected) in cases {
            assert_eq!(outcome("gfx900", source, &format!("f: / s_nop 0 / {code}"), ""), expected, "{code}");
        }
        for exit in ["s_endpgm", "s_setpc_b64 s[4:5]"] {
            assert_eq!(outcome("gfx900", "s_nop 0", exit, "v0"), Outcome::Invalid, "{exit}");
        }
    }

    #[test]
    fn forms_that_a_chip_may_get_wrong_prove_nothing() {
        let moves = "v_mov_b32 v3, v0 / v_mov_b32 v0, v1";
        let shift = "v_mov_b32 v7, v6 / v_lshlrev_b64 v[0:1], v7, v[0:1]";
        let clamped = "v_add_u32_sdwa v0, v0, v1 clamp dst_sel:BYTE_0";
        let cases = [
            ("gfx1100", moves, "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, v0", Outcome::Proven),
            ("gfx1200", moves, "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, v0", Outcome::Unknown),
            ("gfx1200", moves, "v_dual_mov_b32 v3, v0 :: v_dual_mov_b32 v0, v1", Outcome::Proven),
            ("gfx900", shift, shift, Outcome::Proven),
            ("gfx90a", "v_lshlrev_b64 v[0:1], v6, v[0:1]", shift, Outcome::Unknown),
            ("gfx90a", "v_lshlrev_b64 v[0:1], v6, v[0:1]", &format!("{shift} / v_mov_b32 v8, 0"), Outcome::Proven),
            ("gfx900", clamped, clamped, Outcome::Unknown),
        ];
        for (chip, source, candidate, expected) in cases {
            assert_eq!(outcome(chip, source, candidate, "v0 v3"), expected, "{chip}: {candidate}");
        }
    }

    #[test]
    fn an_indexed_move_is_proven_only_with_the_right_index_and_its_wait() {
        let read = "define amdgpu_ps i32 @f(<4 x i32> inreg %all, i32 inreg %at) { / \
                    %one = extractelement <4 x i32> %all, i32 %at / ret i32 %one / }";
        let write = "define amdgpu_ps <3 x float> @f(<3 x float> %all, float %new, i32 inreg %at) { / \
                     %changed = insertelement <3 x float> %all, float %new, i32 %at / ret <3 x float> %changed / }";
        let first = "define amdgpu_ps i32 @f(i32 inreg %a, i32 inreg %b, i32 inreg %c) { / ret i32 %a / }";
        let without_lanes = "s_mov_b32 s8, exec_lo / s_cmp_eq_u32 s2, 0 / s_cselect_b32 s4, s0, s1 / s_cselect_b32 exec_lo, -1, 0 / \
                             s_mov_b32 m0, 0 / s_movrels_b32 s0, s4 / s_mov_b32 exec_lo, s8";
        let called = "define i32 @f(i32 %a) { / ret i32 %a / }";
        let in_mode =
            |side, rest| format!("s_min_u32 s0, s0, 2 / s_set_gpr_idx_on s0, gpr_idx({side}) / v_mov_b32 v0, v3{rest}");
        let cases = [
            ("gfx1100", read, "s_mov_b32 m0, s4 / s_movrels_b32 s0, s0", Outcome::Proven),
            ("gfx1100", read, "s_mov_b32 m0, s4 / s_movrels_b32 s0, s1", Outcome::Refuted),
            ("gfx900", read, "s_mov_b32 m0, s4 / s_movrels_b32 s0, s0", Outcome::Invalid),
            ("gfx900", read, "s_mov_b32 m0, s4 / s_nop 0 / s_movrels_b32 s0, s0", Outcome::Proven),
            ("gfx1100", read, "s_mov_b32 m0, s4 / s_movrels_b32_e32_e32 s0, s0", Outcome::Unknown),
            ("gfx1100", first, without_lanes, Outcome::Refuted),
            ("gfx1100", called, "s_waitcnt 0 / v_movrels_b32 v1, v0 / s_setpc_b64 s[30:31]", Outcome::Proven),
            ("gfx1100", called, "v_movrels_b32 v1, v0 / s_waitcnt 0 / s_setpc_b64 s[30:31]", Outcome::Invalid),
            ("gfx1200", read, "s_mov_b32 m0, s4 / s_movrels_b32 s0, s0", Outcome::Unknown),
            ("gfx1100", write, "s_min_u32 m0, s0, 2 / v_movreld_b32 v0, v3", Outcome::Proven),
            ("gfx1100", write, "s_min_u32 m0, s0, 1 / v_movreld_b32 v0, v3", Outcome::Refuted),
            ("gfx1100", write, "s_mov_b32 m0, s0 / v_movreld_b32 v0, v3", Outcome::Unknown),
            ("gfx900", write, "s_min_u32 m0, s0, 2 / s_nop 0 / v_movreld_b32 v0, v3", Outcome::Unknown),
            ("gfx900", write, &in_mode("DST", " / s_set_gpr_idx_off"), Outcome::Proven),
            ("gfx900", write, &in_mode("SRC0", " / s_set_gpr_idx_off"), Outcome::Refuted),
            ("gfx900", write, &in_mode("DST", ""), Outcome::Unknown),
            ("gfx900", write, &in_mode("DST", " / v_not_b32 v4, v4 / s_set_gpr_idx_off"), Outcome::Unknown),
        ];
        for (chip, source, code, expected) in cases {
            assert_eq!(outcome(chip, source, &format!("f: / {code}"), ""), expected, "{chip}: {code}");
        }
    }

    #[test]
    fn compares_obey_the_denormal_mode() {
        let flushing = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
        let candidate = "v_cmp_eq_f32 vcc, 0, v0 / v_cndmask_b32 v0, 0, 1, vcc";
        for (attribute, expected) in [("", Outcome::Proven), (flushing, Outcome::Refuted)] {
            let test = "%z = call i1 @llvm.is.fpclass.f32(float %a, i32 96)";
            let source = format!("define i1 @f(float %a) {attribute} {{ / {test} / ret i1 %z / }}");
            assert_eq!(outcome("gfx900", &source, candidate, ""), expected);
        }
    }
}

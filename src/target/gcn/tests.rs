use super::*;

fn chip(name: &str, lanes: u32) -> Gcn {
    Gcn::all().find(|gcn| gcn.name() == name && gcn.lanes == lanes).unwrap()
}

#[test]
fn portable_text_gets_the_chip_s_spelling_and_shortest_form() {
    let cases = [
        ("gfx700", 64, "v_add_co_u32 v0, vcc, v1, s2", Some("v_add_i32_e32 v0, vcc, s2, v1")),
        ("gfx700", 64, "v_lshlrev_b64 v[0:1], 3, v[2:3]", Some("v_lshl_b64 v[0:1], v[2:3], 3")),
        ("gfx900", 64, "v_sub_u32 v0, v1, 100", Some("v_subrev_u32_e32 v0, 0x64, v1")),
        ("gfx900", 64, "v_cmp_lt_u32 vcc, v0, 7", Some("v_cmp_gt_u32_e32 vcc, 7, v0")),
        ("gfx1100", 32, "s_andn2_b32 s0, s1, 0x3f800000", Some("s_and_not1_b32 s0, s1, 1.0")),
        ("gfx1100", 32, "v_add_co_u32 v0, null, s1, 99", Some("v_add_co_u32 v0, null, s1, 0x63")),
        ("gfx803", 64, "v_add_u32 v0, v1, v2", None),
        ("gfx900", 64, "v_cndmask_b32 v0, s0, v1, vcc", None),
        ("gfx900", 64, "s_mov_b64 s[0:1], -17", None),
        ("gfx1100", 32, "v_mad_u64_u32 v[0:1], null, v0, v2, 0", None),
        ("gfx1100", 64, "v_cmp_lt_u32 s[0:1], s1, v0", None),
        ("gfx1030", 64, "v_cmpx_lt_u32 exec_lo, v0", None),
        ("gfx1100", 32, "v_add_nc_u16 v0.h, s0, v1.l op_sel:[1,0,1]", None),
    ];
    for (name, lanes, text, expected) in cases {
        let printed = Instruction::portable(text, chip(name, lanes)).map(|instruction| instruction.to_string());
        assert_eq!(printed.as_deref().ok(), expected, "{text} on {name}: {printed:?}");
    }
}

#[test]
fn on_gfx1200_a_pair_s_overwriting_half_comes_second() {
    let gcn = chip("gfx1200", 32);
    let fused = |texts: [&str; 2]| {
        let [earlier, later] = texts.map(|text| Instruction::portable(text, gcn).unwrap());
        dual::fuse(&earlier, &later)
    };
    assert_eq!(fused(["v_and_b32 v3, v0, v2", "v_mov_b32 v0, v1"]), None);
    assert!(fused(["v_mov_b32 v3, v0", "v_and_b32 v0, v1, v2"]).is_some());
}

#[test]
fn statements_keep_their_lines_and_what_stops_them() {
    let text = ".text\n/* two\nlines */ f: V_NOT_B32 v0, v1 // why\n.L1: global_load_dword v2, v[4:5], off\n\
        s_cbranch_scc1 .L1\n.long 0\n v_xor3_b32 v0, v0, v0, v0\n s_setpc_b64 s[30:31]\n\
        .amdgpu_metadata\nname: g\n.end_amdgpu_metadata\ng:\n s_endpgm";
    let functions = Module::parse(text, chip("gfx900", 64)).unwrap().functions;
    let kind = |statement: &Statement| match statement.action {
        Action::Execute(_) => "runs",
        Action::Label => "label",
        Action::Leave(_) => "leaves",
        Action::Blocked(Obstacle::Unmodelled(_)) => "unmodelled",
        Action::Blocked(Obstacle::Invalid(_)) => "invalid",
    };
    let found = itertools::join(functions[0].statements.iter().map(|one| format!("{} {}", one.line, kind(one))), ", ");
    assert_eq!(found, "3 runs, 4 label, 4 unmodelled, 5 unmodelled, 6 unmodelled, 7 invalid, 8 leaves");
    assert_eq!(itertools::join(functions[0].statements[2].named_registers(), " "), "v2 v[4:5]");
    assert_eq!((functions.len(), functions[1].exit()), (2, Exit::EndsProgram));
}

#[test]
fn mangled_text_never_panics() {
    let pieces: Vec<&str> = "| - ( ) [ ] : , . :: \" \\ ; /* é 0x 99999999999999999999 _e32 _e64 _sdwa .h null v[9:1] \n clamp op_sel:[1,1,1,1]"
        .split(' ')
        .chain([" ", " dst_sel:BYTE_1", " src1_sel:WORD_1", " op_sel:[1]", " op_sel_hi:[0,0,0]", " bitop3:1"])
        .collect();
    for gcn in Gcn::distinct() {
        let mut sampler = samples::Sampler { gcn, rng: fastrand::Rng::with_seed(5), rarity: 4 };
        for name in samples::names(gcn).repeat(3) {
            let mut text = sampler.text(name);
            let at = if sampler.rng.bool() { text.len() } else { sampler.rng.usize(..text.len()) };
            text.insert_str(at, pieces[sampler.rng.usize(..pieces.len())]);
            let start = Start { entry: Entry::Called, some_lane_active: true, float_modes: Default::default() };
            for function in Module::parse(&text, gcn).map(|module| module.functions).unwrap_or_default() {
                let run = Wave::run(&mut crate::term::Terms::new(gcn.lanes), gcn, &function.statements, start);
                if let Err(Obstacle::Invalid(error) | Obstacle::Unmodelled(error)) = run {
                    assert!(error.line > 0, "{text}");
                }
            }
        }
    }
}

#[test]
fn occupancy_falls_in_steps() {
    let (gfx900, gfx1100) = (chip("gfx900", 64), chip("gfx1100", 32));
    assert_eq!([(24, 80), (25, 0), (4, 81), (256, 0)].map(|(v, s)| gfx900.occupancy(v, s)), [10, 9, 9, 1]);
    assert_eq!([96, 97, 256].map(|vgprs| gfx1100.occupancy(vgprs, 106)), [16, 12, 5]);
}

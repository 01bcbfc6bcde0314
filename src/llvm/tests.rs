use itertools::Itertools;

use super::*;
use crate::error::LineError;
use crate::target::Type;
use crate::term::Terms;

/// What a function with no parameters gives: its scalars, `poison`, `open` or `undefined`.
fn run(text: &str) -> Result<String, LineError> {
    let module = Module::parse(text)?;
    let mut terms = Terms::new(32);
    let mut interpreter = Interpreter::new(&mut terms, &module.functions[0], Side::Source);
    let scalars = interpreter.call(&[])?;
    let well_defined = interpreter.well_defined();
    let show = |scalar: &Scalar| match terms.as_constant(scalar.bits) {
        _ if terms.is_all_ones(scalar.poison) => "poison".to_owned(),
        Some(bits) if terms.is_zero(scalar.poison) => format!("{bits:#x}"),
        _ => "open".to_owned(),
    };
    Ok(if terms.is_all_ones(well_defined) { scalars.iter().map(show).join(" ") } else { "undefined".to_owned() })
}

fn instruction(ty: &str, instruction: &str) -> String {
    run(&format!("define {ty} @f() {{\n%r = {instruction}\nret {ty} %r\n}}")).unwrap_or_else(|error| error.cause)
}

#[test]
fn instructions_give_what_the_language_reference_says() {
    let cases = include_str!("../../verify/cases/ir/instructions.txt").lines();
    for case in cases.filter(|line| !line.is_empty() && !line.starts_with(';')) {
        let (ty, text, expected) = case.split(" | ").map(str::trim).collect_tuple().unwrap();
        assert_eq!(instruction(ty, text), expected, "{text}");
    }
}

#[test]
fn wrapping_flags_make_poison_exactly_when_the_result_does_not_fit() {
    type Exact = fn(i32, i32) -> i32;
    let operations: [(&str, Exact); 4] =
        [("add", |a, b| a + b), ("sub", |a, b| a - b), ("mul", |a, b| a * b), ("shl", |a, b| a << (b & 15))];
    for ((opcode, exact), (flag, range)) in itertools::iproduct!(operations, [("nuw", 0..16), ("nsw", -8..8)]) {
        for (a, b) in itertools::iproduct!(range.clone(), range.clone()) {
            let fits = range.contains(&exact(a, b)) && (opcode != "shl" || (0..4).contains(&b));
            let expected = if fits { format!("{:#x}", exact(a, b) & 15) } else { "poison".to_owned() };
            assert_eq!(
                instruction("i4", &format!("{opcode} {flag} i4 {a}, {b}")),
                expected,
                "{opcode} {flag} {a}, {b}"
            );
        }
    }
}

#[test]
fn flags_that_widths_rule_out_leave_no_poison_to_prove() {
    let text = "define i128 @f(i64 %a, i64 %b) {
        %x = zext i64 %a to i128
        %y = zext i64 %b to i128
        %product = mul nuw i128 %x, %y
        %once = add nuw i128 %product, %x
        %twice = add nuw i128 %once, %y
        %high = lshr i128 %twice, 64
        %carry = trunc nuw i128 %high to i64
        %wide = zext i64 %carry to i128
        %raised = shl nuw i128 %wide, 64
        %r = or disjoint i128 %raised, %x
        ret i128 %r
    }";
    let (module, mut terms) = (Module::parse(text).unwrap(), Terms::new(32));
    let arguments = ["a", "b"].map(|name| terms.input(name, 64, crate::term::Spread::PerLane));
    let arguments = arguments.map(|bits| Scalar::defined(&mut terms, bits));
    let result = Interpreter::new(&mut terms, &module.functions[0], Side::Source).call(&arguments).unwrap();
    assert!(terms.is_zero(result[0].poison));
}

#[test]
fn opaque_instructions_keep_their_place_type_and_uses() {
    let text = r#"
        %pair = type { i32, %pair* }
        define void @"k\C3\A4se"(%pair addrspace(1)* %p, i32) #0 personality i8* null {
          %2 = getelementptr inbounds %pair, %pair addrspace(1)* %p, i32 %0, i32 0
          br label %"the loop"
        "the loop":
          %i = phi i32 [ 0, %1 ], [ %next, %more ]
          %x = load volatile i32, i32 addrspace(1)* %2, align 4, !dbg !3
            #dbg_value(i32 %x, !9, !DIExpression(), !3)
          %next = invoke i32 asm "mov $0, $1; }", "=r,r"(i32 %x)
                  to label %more unwind label %pad
        more:
          switch i32 %i, label %"the loop" [
            i32 1, label %pad
          ]
        pad:
          %e = landingpad { i8*, i32 }
                  cleanup
          ret void
        }
        attributes #0 = { nounwind "target-cpu"="gfx900" }
        !1 = !DIFile(filename: "k.c", directory: "/")
        !2 = distinct !DISubprogram(name: "k", file: !1, flags: DIFlagA | DIFlagB)
        !3 = !DILocation(line: 12, column: 3, scope: !2)"#;
    let function = &Module::parse(text).unwrap().functions[0];
    assert_eq!((function.name.as_str(), function.property("target-cpu")), ("käse", Some("gfx900")));
    assert_eq!(function.values[0].ty, Some(Type::Pointer { address_space: 1, bits: 64 }));
    let describe = |instruction: &Instruction| {
        let uses = instruction.uses.iter().map(|id| &function.values[id.0].name).join(" ");
        format!(
            "{} {}({uses}){:?}",
            instruction.line,
            instruction.opcode,
            Vec::from_iter(instruction.blocks.iter().map(|id| id.0))
        )
    };
    let expected = "4 getelementptr(%p %0)[], 5 br()[1], 7 phi(%next)[0, 2], 8 load(%2)[], 9 #dbg_value(%x)[], \
        10 invoke(%x)[2, 3], 13 switch(%i)[1, 3], 17 landingpad()[], 19 ret()[]";
    assert_eq!(function.instructions().map(describe).join(", "), expected);
    let load = &function.blocks[1].instructions[1];
    assert_eq!(&text[load.span.clone()], "%x = load volatile i32, i32 addrspace(1)* %2, align 4, !dbg !3");
    assert_eq!(function.values[load.result.unwrap().0].ty, Some(Type::Int(32)));
    assert_eq!(load.location.as_ref().map(|location| (&*location.file, location.line)), Some(("k.c", 12)));
}

#[test]
fn faults_and_limits_are_named_with_their_line() {
    let deep = format!("%r = freeze {}i8{} poison", "[1 x ".repeat(300), "]".repeat(300));
    let cases = [
        ("%r = add i32 1", "expected `,`, but nothing follows"),
        ("%r = add i32 1, %lost", "%lost is never defined"),
        ("%r = add i32 1, 2 3", "expected the end of the instruction"),
        ("%r = add float 1.0, 2.0", "do not suit `add`"),
        ("%r = zext i32 1 to i8", "do not suit `zext`"),
        ("%r = fneg float 0.1", "not exactly a float"),
        ("%r = add i32 %r, 1", "used before it has a value"),
        ("%r = extractvalue { i32 } poison, 1", "no field 1"),
        ("%r = add i32 1, 2 ?", "'?' cannot stand here"),
        ("%r = call i32 @g(i32 1", "`(` is closed by `}`"),
        ("ret i64 0", "result type"),
        ("br label %nowhere", "expected a block"),
        ("%r = add i8388607 1, 2", "limit of 8192 bits"),
        ("%r = freeze [4294967296 x [4294967296 x i8]] poison", "limit of 1024 elements"),
        (&deep, "limit of 256"),
    ];
    for (line, cause) in cases {
        let error = run(&format!("define i32 @f() {{\n{line}\nret i32 0\n}}")).unwrap_err();
        assert!(error.line == 2 && error.cause.contains(cause), "{line:.60}: {error}");
    }
}

#[test]
fn named_types_cannot_grow_without_bound() {
    let doubling = (1..200).map(|level| format!("%t{level} = type {{ %t{0}, %t{0} }}\n", level - 1)).join("");
    for types in [format!("%t0 = type {{}}\n{doubling}"), "%t199 = type { %t199, %t199 }\n".to_owned()] {
        let error = run(&format!("{types}define void @f() {{\n%r = freeze %t199 poison\nret void\n}}")).unwrap_err();
        assert!(error.cause.contains("over the limit"), "{error}");
    }
}

#[test]
fn damaged_modules_never_panic() {
    let text = include_str!("../../verify/cases/ir/refinements.ll");
    let definitions: Vec<&str> = text.split_inclusive("\n}\n").collect();
    let words: Vec<&str> = text.split_inclusive([' ', '\n', '(', ',']).collect();
    let mut rng = fastrand::Rng::with_seed(0);
    let mut meaningful = 0;
    for _ in 0..20_000 {
        let mut damaged: Vec<&str> = rng.choice(&definitions).unwrap().split_inclusive([' ', '\n', '(', ',']).collect();
        let place = rng.usize(..damaged.len());
        damaged[place] = if rng.u8(..4) == 0 { "" } else { rng.choice(&words).unwrap() };
        for function in Module::parse(&damaged.concat()).map(|module| module.functions).unwrap_or_default() {
            let (mut terms, Ok((parameters, _))) = (Terms::new(32), function.interface()) else { continue };
            let widths = parameters.iter().flat_map(|parameter| parameter.ty.scalars()).map(Type::bits);
            let arguments =
                widths.map(|width| Scalar { bits: terms.all_ones(width), poison: terms.boolean(false) }).collect_vec();
            meaningful +=
                usize::from(Interpreter::new(&mut terms, &function, Side::Candidate).call(&arguments).is_ok());
        }
    }
    assert!(meaningful > 1000, "the damage should often get past the parser");
}

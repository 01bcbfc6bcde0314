//! Turns PTX functions into kernels, so that ptxas compiles them as it would inlined copies.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::pattern;
use crate::error::Error;

/// How far apart the result and each argument lie in memory.
pub const SPACING: usize = 512;

/// The address is loaded from memory, so that it stays in a vector register on every architecture.
pub const PROLOGUE: &str =
    ".reg .b64 %memory; ld.param.u64 %memory, [pointer]; ld.volatile.global.u64 %memory, [%memory];";

static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"("[^"\n]*")|//[^\n]*|(?s:/\*.*?\*/)"#));
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\.func\s*(?:\((?<result>[^)]*)\))?\s*(?<name>[\w$%]+)\s*(?:\((?<arguments>[^)]*)\))?\s*\{")
});
static ACCESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(?<verb>ld|st)\.param(?:::func)?(?:\.v\d)?\.(?<kind>[a-z])(?<bits>\d+)",
        r"(?<before>[^\[;]*)\[\s*(?<base>[\w$%]+)(?<offset>[^\]]*)\](?<after>[^;]*);",
    ))
});
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bmov\.[bu]64\s+([\w$%]+)\s*,\s*([\w$%]+)\s*;"));

/// Each kernel has one argument, `pointer`, from which `prologue` must set `%memory`.
pub fn as_kernels(ptx: &str, prologue: &str) -> Result<String, Error> {
    let ptx = COMMENT.replace_all(ptx, "$1");
    let (mut module, mut rest) = (String::new(), &ptx[..]);
    while let Some(header) = HEADER.captures(rest) {
        let (span, name) = (header.get_match().range(), &header["name"]);
        let mut depth = 1;
        let length = rest[span.end..].find(|letter| {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            depth == 0
        });
        let end = span.end + length.ok_or_else(|| Error::new(format!("the body of {name} is never closed")))?;
        let declarations = ["result", "arguments"].map(|group| header.name(group).map_or("", |list| list.as_str()));
        if declarations.iter().any(|list| list.contains(".reg")) {
            return Err(Error::new(format!("{name} cannot be measured as inlined, as it takes .reg arguments")));
        }
        let variables: Vec<&str> = declarations.iter().flat_map(|list| list.split(',')).map(declared_name).collect();
        let body = through_memory(&rest[span.end..end], &variables);
        module += &format!("{}.entry {name}(.param .u64 pointer)\n{{\n{prologue}{body}", &rest[..span.start]);
        rest = &rest[end..];
    }
    Ok(module + rest)
}

fn declared_name(declaration: &str) -> &str {
    declaration.split('[').next().and_then(|words| words.split_whitespace().last()).unwrap_or_default()
}

fn through_memory(body: &str, variables: &[&str]) -> String {
    let start = |name: &str| variables.iter().position(|variable| *variable == name).map(|index| SPACING * index);
    let body = ACCESS.replace_all(body, |access: &Captures| {
        let base = start(&access["base"]).map_or(access["base"].to_owned(), |start| format!("%memory+{start}"));
        let (verb, kind, bits, offset) = (&access["verb"], &access["kind"], &access["bits"], &access["offset"]);
        let values = [&access["before"], &access["after"]].into_iter().flat_map(|side| side.split([',', '{', '}']));
        // Each element goes alone, as a vector would force aligned registers, and moves into them.
        let elements = values.map(str::trim).filter(|value| !value.is_empty()).enumerate();
        let mut accesses = elements.filter(|(_, value)| *value != "_").map(|(index, value)| {
            let address = format!("[{base}{offset}+{index}*{bits}/8]");
            let operands = if verb == "ld" { [value, &address] } else { [&address, value] };
            format!("{verb}.volatile.global.{kind}{bits} {};", operands.join(", "))
        });
        accesses.join(" ")
    });
    let body = ADDRESS.replace_all(&body, |taken: &Captures| {
        start(&taken[2]).map_or(taken[0].to_owned(), |start| format!("add.u64 {}, %memory, {start};", &taken[1]))
    });
    body.into_owned()
}

/// llc makes a select of two arguments a load from a selected address, which no inlined copy does.
/// Passing one of them through an empty `asm` keeps the select.
pub fn pin_selected_arguments(ir: &str) -> String {
    static SELECT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\s*%(?<name>[\w.]+) = select [a-z ]*i1 [^,]+, (?<type>\w+) (?<first>%[\w.]+), \w+ (?<second>%[\w.]+)",
        )
    });
    const CONSTRAINTS: [(&str, char); 6] =
        [("i16", 'h'), ("i32", 'r'), ("i64", 'l'), ("ptr", 'l'), ("float", 'f'), ("double", 'd')];
    let mut arguments = Vec::new();
    let mut lines = ir.lines().map(|line| {
        if line.starts_with("define") {
            arguments = line.split([' ', ',', ')']).filter(|word| word.starts_with('%')).collect();
        }
        let pin = |select: Captures| {
            let (first, ty, pinned) = (select.name("first")?, &select["type"], format!("%pinned.{}", &select["name"]));
            let (_, constraint) = CONSTRAINTS.iter().find(|(known, _)| *known == ty)?;
            (arguments.contains(&first.as_str()) && arguments.contains(&&select["second"])).then(|| {
                let call = format!("  {pinned} = call {ty} asm \"\", \"={constraint},0\"({ty} {})", first.as_str());
                format!("{call}\n{}{pinned}{}", &line[..first.start()], &line[first.end()..])
            })
        };
        SELECT.captures(line).and_then(pin).unwrap_or_else(|| line.to_owned())
    });
    lines.join("\n")
}

//! Which function of the candidate stands for which of the source.

use rustc_hash::FxHashMap;

/// A function's name. Bare instructions have none.
pub type Name<'a> = Option<&'a str>;

/// Functions by their positions.
#[derive(Debug, PartialEq, Eq)]
pub struct Pairing {
    /// Each source function to check, with its candidate if it has one.
    pub pairs: Vec<(usize, Option<usize>)>,
    /// The candidates that no source function has.
    pub unpaired: Vec<usize>,
}

/// Pairs by name, as `symbol` spells a source's name in the candidate, or else a lone function with
/// a lone function. `only` narrows both sides first. An error is about the source.
pub fn pair(
    sources: &[Name],
    candidates: &[Name],
    only: Name,
    symbol: impl Fn(&str) -> String,
) -> Result<Pairing, String> {
    let by_name: FxHashMap<Name, usize> = candidates.iter().copied().zip(0..).collect();
    let find = |name: Name| by_name.get(&name).copied();
    let namesake = |name: Name| find(name).or_else(|| find(name.map(&symbol).as_deref()));
    let mut pairs: Vec<_> = sources.iter().map(|&name| namesake(name.or(only))).enumerate().collect();
    let mut paired = vec![false; candidates.len()];
    pairs.iter().filter_map(|&(_, candidate)| candidate).for_each(|candidate| paired[candidate] = true);
    let mut unpaired: Vec<usize> = (0..candidates.len()).filter(|&candidate| !paired[candidate]).collect();

    pairs.retain(|&(source, _)| only.is_none() || sources[source].is_none() || sources[source] == only);
    match (&mut pairs[..], only) {
        ([], None) => return Err("no function is defined here".into()),
        ([], Some(wanted)) => {
            let nearest = sources.iter().flatten().min_by_key(|name| strsim::levenshtein(name, wanted));
            let hint = nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            return Err(format!("no function is called `{wanted}`{hint}"));
        }
        ([(_, candidate @ None)], _) if candidates.len() == 1 => *candidate = unpaired.pop(),
        ([_, _, ..], _) if candidates == [None] => {
            return Err("there are several functions; say with --function which one the instructions are for".into());
        }
        _ => {}
    }
    unpaired.retain(|_| only.is_none());
    Ok(Pairing { pairs, unpaired })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `_` is bare instructions.
    fn pairs(sources: &str, candidates: &str, only: Name) -> Result<Pairing, String> {
        let names = |list| str::split_whitespace(list).map(|name| Some(name).filter(|&name| name != "_")).collect();
        let [sources, candidates]: [Vec<Name>; 2] = [sources, candidates].map(names);
        pair(&sources, &candidates, only, |name| name.replace('.', "$"))
    }

    #[test]
    fn names_decide_and_leftovers_are_listed() {
        let expected = Pairing { pairs: vec![(0, Some(2)), (1, None), (2, Some(0))], unpaired: vec![1] };
        assert_eq!(pairs("f g h.1", "h$1 extra f", None), Ok(expected));
    }

    #[test]
    fn lone_functions_pair_whatever_their_names() {
        assert_eq!(pairs("f", "g", None).unwrap().pairs, [(0, Some(0))]);
        assert_eq!(pairs("f g", "_", Some("g")).unwrap().pairs, [(1, Some(0))]);
        assert_eq!(pairs("_", "f g", Some("g")).unwrap().pairs, [(0, Some(1))]);
        assert_eq!(pairs("f g", "f", Some("g")).unwrap().pairs, [(1, None)]);
    }

    #[test]
    fn an_unclear_choice_is_an_error() {
        assert!(pairs("f g", "_", None).unwrap_err().contains("--function"));
        assert!(pairs("add sub", "add", Some("sbu")).unwrap_err().contains("did you mean sub?"));
        assert!(pairs("", "f", None).is_err());
    }
}

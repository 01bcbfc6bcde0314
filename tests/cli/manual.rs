//! The manual's commands run, and print what it shows. What a fenced block is for depends on how it begins:
//!
//! | Block | Meaning |
//! |---|---|
//! | `sh` | Commands, which must succeed |
//! | `text` | Lines that the last commands printed. `...` marks a cut, and spacing and counts may differ |
//! | A comment with a file's name | That file |

use std::fs;

use regex::Regex;

use crate::{Folder, project};

/// The folders of the checkout that commands read.
const LINKED: [&str; 3] = ["benches", "tests", "verify"];

/// Each fenced block's language and text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn read(page: &str) -> String {
    fs::read_to_string(project(page)).unwrap()
}

fn without_counts_and_spacing(text: &str) -> String {
    let text = Regex::new(r"\b\d+\b").unwrap().replace_all(text, "N");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Follows a page from top to bottom in a new folder, which it returns.
pub fn follow(page: &str) -> Folder {
    let (folder, text) = (Folder::new(), read(page));
    for name in LINKED {
        std::os::unix::fs::symlink(project(name), folder.0.path().join(name)).unwrap();
    }
    let file_name = Regex::new(r"^(?://|#|;) (\w+\.\w+)\n").unwrap();
    let folder_name = format!("{}/", folder.0.path().display());
    let mut printed = String::new();
    for (language, block) in blocks(&text) {
        if language == "sh" {
            printed = folder.shell(&format!("exec 2>&1\n{block}")).expect(0, "").stdout.replace(&folder_name, "");
        } else if language == "text" {
            let comparable = without_counts_and_spacing(&printed);
            for shown in block.lines().flat_map(|line| line.split("...")) {
                assert!(comparable.contains(&without_counts_and_spacing(shown)), "{page}: {shown}\n{printed}");
            }
        } else if let Some(name) = file_name.captures(block) {
            folder.write(&name[1], block);
        }
    }
    assert!(blocks(&text).any(|(language, _)| language == "sh"), "{page} has no commands");
    folder
}

macro_rules! pages {
    ($($page:ident),*) => {$(
        #[test]
        fn $page() {
            follow(concat!("docs/", stringify!($page), ".md"));
        }
    )*};
}

// The launcher's tests follow build.md.
pages!(benchmarks, costs, discover, gcn, input, kernels, opt, products, rules, scan, verify, walkthrough);

#[test]
fn the_readme_runs_and_its_first_command_prints_the_code_that_is_shown() {
    let (folder, readme) = (follow("README.md"), read("README.md"));
    let (_, columns) = blocks(&readme).next().unwrap();
    let shown: Vec<&str> = columns.lines().skip(1).filter_map(|line| Some(line.split_once("  ")?.1.trim())).collect();
    let (_, commands) = blocks(&readme).find(|(language, _)| *language == "sh").unwrap();
    let printed = folder.shell(commands.lines().next().unwrap()).stdout;
    assert_eq!(printed.lines().map(str::trim).filter(|line| line.starts_with("v_")).collect::<Vec<_>>(), shown);
}

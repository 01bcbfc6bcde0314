//! Fuzzes the reader of the files whose extension is in `LANEFOLD_FUZZ`.

#![no_main]

use std::sync::LazyLock;

static EXTENSION: LazyLock<String> = LazyLock::new(|| std::env::var("LANEFOLD_FUZZ").expect("LANEFOLD_FUZZ is set"));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = lanefold::read_as(&EXTENSION, text);
});

//! Names that C++ can spell.

use itertools::Itertools;
use rustc_hash::FxHashSet;

/// The keywords of C++26 and of its GNU dialect, and macros that CUDA and HIP define in every file.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t \
    char8_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue \
    contract_assert decltype default delete do double dynamic_cast else enum explicit export extern false float for \
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private \
    protected public register reinterpret_cast requires return short signed sizeof static static_assert static_cast \
    struct switch template this thread_local throw true try typedef typeid typename union unsigned using virtual void \
    volatile wchar_t while xor xor_eq typeof _Alignas _Alignof _Atomic _BitInt _Bool _Complex _Float16 _Generic \
    _Noreturn _Pragma _Static_assert _Thread_local __alignof __asm __attribute __auto_type __bf16 __complex __const \
    __decltype __float128 __fp16 __imag __inline __int128 __null __real __restrict __signed __thread __typeof \
    __volatile NULL EOF INFINITY NAN alloca assert errno linux offsetof stderr stdin stdout unix";

/// A different identifier for each of `names`. A name that C++ can spell as it is stays with its own function.
pub fn identifiers(names: &[&str]) -> Vec<String> {
    let mut taken: FxHashSet<String> = names.iter().map(|&name| name.to_owned()).collect();
    let unique = |&name: &&str| {
        let mut spelled = identifier(name);
        while spelled != name && (is_reserved(&spelled) || !taken.insert(spelled.clone())) {
            spelled = if spelled.starts_with("__") { format!("f{spelled}") } else { spelled + "_" };
        }
        spelled
    };
    names.iter().map(unique).collect()
}

fn identifier(name: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    match is_reserved(&name) {
        true if name.starts_with("__") => format!("f{name}"),
        true => name + "_",
        false if name.starts_with(|first: char| !first.is_ascii_digit()) => name,
        false => format!("f{name}"),
    }
}

fn is_reserved(name: &str) -> bool {
    let is_compilers = name.starts_with("__") && name.ends_with("__") || name.starts_with("__builtin");
    is_compilers || RESERVED.split(' ').contains(&name)
}

//! The fences and the ordered accesses that stand for those of a source. Proofs trust this.
//!
//! An instruction gives its step at its own scope and all narrower ones. A fence also serves an access beside it,
//! but an access that acquires or releases does not serve as a fence.

use crate::machine::{Guarantee, Request, Scope, Space, Steps};

const SCOPES: [(&str, Scope); 5] = [
    ("cta", Scope::Group),
    ("cluster", Scope::Cluster),
    ("gpu", Scope::Device),
    ("gl", Scope::Device),
    ("sys", Scope::System),
];

#[derive(Clone, Copy)]
enum OrderEffect {
    Acquire,
    Release,
    AcquireFence,
    ReleaseFence,
    TotalFence,
}

impl OrderEffect {
    /// It has a bit for each scope but a wave's, which needs no instruction.
    fn at(self, scope: Scope, is_wanted: bool) -> Steps {
        Steps(((1 << scope as u32) - 1) << (4 * self as u32)).only_if(is_wanted)
    }
}

fn scope_among(words: &[&str]) -> Option<Scope> {
    SCOPES.iter().find(|(name, _)| words.contains(name)).map(|&(_, scope)| scope)
}

fn listed(steps: Steps) -> Vec<Steps> {
    Vec::from_iter((steps != Steps::NONE).then_some(steps))
}

/// What a fence needs, and so what one with this request gives.
pub fn fence_steps(&Request { scope, acquires, releases, is_total, .. }: &Request) -> Vec<Steps> {
    let halves = [
        (OrderEffect::Acquire, OrderEffect::AcquireFence, acquires),
        (OrderEffect::Release, OrderEffect::ReleaseFence, releases),
    ];
    let halves = halves.map(|(access, fence, is_wanted)| access.at(scope, is_wanted) | fence.at(scope, is_wanted));
    listed(halves[0] | halves[1] | OrderEffect::TotalFence.at(scope, is_total))
}

/// What an access to `space` needs.
pub fn guarantee(&Request { scope, acquires, releases, is_total, .. }: &Request, space: Space) -> Guarantee {
    Guarantee {
        // Nothing beyond a cluster sees shared memory.
        scope: match space {
            Space::Private | Space::Constant => Scope::Wave,
            Space::Shared => scope.min(Scope::Cluster),
            Space::Global | Space::Generic => scope,
        },
        before: listed(OrderEffect::Release.at(scope, releases) | OrderEffect::TotalFence.at(scope, is_total)),
        after: listed(OrderEffect::Acquire.at(scope, acquires)),
    }
}

/// What a `fence` or a `membar` of these words does.
pub fn of_fence(words: &[&str]) -> Option<Request> {
    let (acquires, releases, is_total) = match words {
        ["membar", "cta" | "gl" | "sys"] | ["fence", "sc", _] => (true, true, true),
        ["fence", "acq_rel", _] | ["fence", _] => (true, true, false),
        ["fence", "acquire", _] => (true, false, false),
        ["fence", "release", _] => (false, true, false),
        _ => return None,
    };
    Some(Request { scope: scope_among(words)?, acquires, releases, is_total, ..Request::default() })
}

/// What an access of these words does.
pub(super) fn of_access(words: &[&str]) -> Request {
    let has = |word: &str| words.contains(&word);
    let unstated = match words[0] {
        "atom" | "red" => Scope::Device,
        _ if has("volatile") => Scope::System,
        _ => Scope::Wave,
    };
    let (acquires, releases) = (has("acquire") || has("acq_rel"), has("release") || has("acq_rel"));
    Request { scope: scope_among(words).unwrap_or(unstated), acquires, releases, ..Request::default() }
}

//! Parallel work that reports its results as they come, and shows a bar on a terminal.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

/// Whether a bar may be drawn. Only the command line draws any, and work within other work draws none.
static IS_FREE: AtomicBool = AtomicBool::new(false);

pub fn allow_bars() {
    IS_FREE.store(true, Ordering::Relaxed);
}

/// The result of `work` for each item. `report` gets each, in order, as soon as those before it are done.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync, report: impl Fn(&R) + Sync) -> Vec<R> {
    let draws = IS_FREE.swap(false, Ordering::Relaxed);
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len}").expect("a valid template");
    let bar = if draws { ProgressBar::new(items.len() as u64).with_style(style) } else { ProgressBar::hidden() };
    bar.tick();
    let state = Mutex::new((Vec::new(), BTreeMap::new()));
    // Unlike a split of the slice, a bridge starts the items in order.
    items.iter().enumerate().par_bridge().for_each(|(index, item)| {
        let result = work(item);
        let (reported, waiting) = &mut *state.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.insert(index, result);
        while let Some(next) = waiting.remove(&reported.len()) {
            bar.suspend(|| report(&next));
            reported.push(next);
        }
        bar.inc(1);
    });
    bar.finish_and_clear();
    IS_FREE.fetch_or(draws, Ordering::Relaxed);
    state.into_inner().unwrap_or_else(PoisonError::into_inner).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_result_is_reported_before_the_next_is_started() {
        let (events, pool) = (Mutex::new(Vec::new()), rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
        let note = |event: i32| events.lock().unwrap().push(event);
        let results = pool.install(|| map(&[1, 2], |&item| (note(item), 10 * item).1, |&result| note(result)));
        assert_eq!((results, events.into_inner().unwrap()), (vec![10, 20], vec![1, 10, 2, 20]));
    }
}

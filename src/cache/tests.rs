use std::fs;

use tempfile::TempDir;
use walkdir::WalkDir;

use super::*;

const BLOCK: u64 = 4096;

fn entries(folder: &TempDir) -> Vec<PathBuf> {
    let paths = WalkDir::new(folder).into_iter().map(|file| file.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|end| end == "lanefold-entry")).collect()
}

#[test]
fn a_value_comes_back_for_its_own_facts_only() {
    let folder = TempDir::new().unwrap();
    let cache = Cache::new(folder.path().join("new/folder"), 1 << 20);
    let root = Entry::root(Some(&cache));
    root.with(("a", "bc")).put(&7);
    root.with_found(|| None::<()>).put(&8);
    let found = [root.with(("a", "bc")), root.with(("ab", "c")), root, Entry::root(None).with(("a", "bc"))];
    assert_eq!(found.map(Entry::get::<u32>), [Some(7), None, None, None]);
}

#[test]
fn a_damaged_or_misplaced_entry_is_ignored_and_replaced() {
    let folder = TempDir::new().unwrap();
    let cache = Cache::new(folder.path(), 1 << 20);
    let [one, other] = [1, 2].map(|number| Entry::root(Some(&cache)).with(number));
    other.put(&5678);
    let misplaced = fs::read(&entries(&folder)[0]).unwrap();
    fs::remove_file(&entries(&folder)[0]).unwrap();
    one.put(&1234);
    let path = entries(&folder).remove(0);
    let whole = fs::read(&path).unwrap();
    let cut = (0..whole.len()).map(|length| whole[..length].to_vec());
    let flipped = (0..whole.len()).map(|at| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat());
    for damaged in cut.chain(flipped).chain([misplaced]) {
        fs::write(&path, damaged).unwrap();
        assert_eq!(one.get::<u32>(), None);
    }
    one.put(&1234);
    assert_eq!(one.get(), Some(1234));
}

#[test]
fn writers_keep_to_the_bound_and_remove_only_entries() {
    let folder = TempDir::new().unwrap();
    let foreign = folder.path().join("ab/notes.txt");
    fs::create_dir(folder.path().join("ab")).and_then(|()| fs::write(&foreign, "mine")).unwrap();
    fs::write(folder.path().join("size.lanefold"), "a tally that something has written over").unwrap();
    let cache = Cache::new(folder.path(), 20 * BLOCK);
    let root = Entry::root(Some(&cache));
    std::thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || (0..50).for_each(|number| root.with((writer, number)).put(&number)));
        }
    });
    root.with("large").put(&"x".repeat(20 * BLOCK as usize));
    assert!((15..=20).contains(&entries(&folder).len()), "{}", entries(&folder).len());
    assert!(foreign.exists());
}

#[test]
fn an_entry_in_use_outlives_newer_ones() {
    let folder = TempDir::new().unwrap();
    let cache = Cache::new(folder.path(), 10 * BLOCK);
    let entry = |number: u32| Entry::root(Some(&cache)).with(number);
    (0..10).for_each(|number| entry(number).put(&number));
    entries(&folder).iter().for_each(|path| fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap());
    let read = [0, 1, 2].map(|number| entry(number).get::<u32>());
    entry(10).put(&10);
    assert_eq!(([0, 1, 2].map(|number| entry(number).get()), entries(&folder).len()), (read, 8));
}

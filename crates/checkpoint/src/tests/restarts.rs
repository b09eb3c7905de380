//! Restarts that go wrong, or take an unusual way, never cost the past.

use super::faulty_disk::Fault;
use super::series::{noise, sparse};
use super::*;

fn save_versions(store: &mut Store, versions: std::ops::RangeInclusive<u64>, series: &[Vec<u8>]) {
    versions.for_each(|version| save(store, version, &series[version as usize - 1]).unwrap());
}

fn job(
    disk: &FaultyDisk,
    options: &str,
    versions: std::ops::RangeInclusive<u64>,
    series: &[Vec<u8>],
) {
    let mut store = open(disk, options);
    save_versions(&mut store, versions, series);
    store.close().unwrap();
}

#[test]
fn a_copy_of_a_store_does_not_take_its_originals_local_files() {
    let (disk, series) = (FaultyDisk::default(), sparse(1, 1000, 6));
    job(&disk, "local=/fast,drain=no", 1..=2, &series);
    disk.copy("/store", "/copy");
    job(&disk, "local=/fast,drain=no", 3..=4, &series);
    let options = "local=/fast,keep=1,chain=1,quiet=yes".parse().unwrap();
    let mut copy =
        Store::open_on(Arc::new(disk.clone()), Box::new(Alone), "/copy".as_ref(), Ok(&options))
            .unwrap();
    assert_eq!(copy.latest().unwrap(), Some(2));
    save_versions(&mut copy, 3..=6, &sparse(2, 1000, 6));
    copy.close().unwrap();
    (1..=4)
        .for_each(|it| assert_holds(&mut open(&disk, "local=/fast"), it, &series[it as usize - 1]));
}

/// Five versions on two nodes, of which the full shared folder has heard nothing.
fn unmarked_versions(series: &[Vec<u8>]) -> FaultyDisk {
    let disk = FaultyDisk::default();
    world::run(&[0, 1], |rank| {
        let options = format!("local=/node-{}", rank.node);
        let mut store = open_as(&disk, rank, &options).unwrap();
        disk.fail(0, Fault::Full, "/store/rank-0");
        save_versions(&mut store, 1..=5, series);
        assert_says(store.close(), "not drained");
    });
    assert_eq!(disk.files("/versions/"), []);
    disk
}

fn restart<T: Send>(disk: &FaultyDisk, program: impl Fn(Store) -> T + Sync) -> Vec<T> {
    world::run(&[0, 1], |rank| {
        let options = format!("local=/node-{}", rank.node);
        program(open_as(disk, rank, &options).unwrap())
    })
}

#[test]
fn the_loss_of_versions_that_were_never_marked_is_still_a_loss() {
    let disk = unmarked_versions(&sparse(1, 1000, 5));
    disk.lose(&["/node-0/"]);
    restart(&disk, |mut store| {
        assert_says(store.latest(), "no version is intact");
        assert_says(save(&mut store, 1, b"from scratch"), "no version is intact");
    });
}

#[test]
fn a_save_cut_short_needs_no_room_in_the_shared_folder() {
    let series = sparse(1, 1000, 5);
    let disk = unmarked_versions(&series);
    disk.lose(&["/node-0/", "/v5-"]);
    restart(&disk, |mut store| {
        assert_eq!(store.latest().unwrap(), Some(4));
        assert_holds(&mut store, 4, &series[3]);
    });
}

#[test]
fn a_job_that_saves_nothing_still_drains() {
    let disk = unmarked_versions(&sparse(1, 1000, 5));
    disk.heal();
    restart(&disk, |store| store.close().unwrap());
    assert_eq!(verified(&disk).0, [1, 2, 3, 4, 5]);
}

#[test]
fn a_program_that_ignores_a_failed_restore_prunes_nothing() {
    let (disk, series) = (FaultyDisk::default(), sparse(1, 1000, 6));
    let mut store = open(&disk, "keep=2");
    assert_says(restore(&mut store, 0, 1000), "it is empty");
    save_versions(&mut store, 1..=3, &series);
    store.close().unwrap();
    let mut store = open(&disk, "keep=2");
    assert_says(restore(&mut store, 3, 999), "now has 999");
    assert_eq!(store.saved_size_bytes(3, "data").unwrap(), 1000);
    save_versions(&mut store, 4..=6, &series);
    assert!(store.notices().any(|it| it.contains("prunes nothing")));
    store.close().unwrap();
    assert_eq!(verified(&disk).0, [2, 3, 4, 5, 6]);
}

#[test]
fn rewinding_withdraws_the_later_versions() {
    let (old, new) = (sparse(1, 1000, 6), sparse(2, 1000, 6));
    for options in ["rewind=yes", "rewind=yes,keep=3", "rewind=yes,local=/fast"] {
        let disk = FaultyDisk::default();
        job(&disk, "", 1..=6, &old);
        let mut store = open(&disk, options);
        assert_says(restore(&mut store, 2, 999), "now has 999");
        assert_says(save(&mut store, 3, &new[2]), "the store has 6");
        assert_holds(&mut store, 2, &old[1]);
        save_versions(&mut store, 3..=4, &new);
        store.close().unwrap();
        let mut store = open(&disk, "");
        assert_eq!(store.latest().unwrap(), Some(4));
        assert_holds(&mut store, 4, &new[3]);
        assert_holds(&mut store, 2, &old[1]);
        assert_says(restore(&mut store, 5, 1000), "no version 5");
        drop(store);
        assert_eq!(archive(&disk).prune(Some(2)).unwrap().kept, [3, 4]);
        assert_eq!(verified(&disk), (vec![3, 4], vec![]));
    }
}

#[test]
fn a_rewind_that_a_kill_cut_short_is_completed_or_fallen_back_from() {
    let (old, new) = (sparse(1, 1000, 9), sparse(2, 1000, 9));
    let disk = FaultyDisk::default();
    job(&disk, "chain=1", 1..=5, &old);
    let mut store = open(&disk, "rewind=yes,chain=1");
    assert_holds(&mut store, 2, &old[1]);
    save(&mut store, 3, &new[2]).unwrap();
    drop(store);
    assert_eq!(archive(&disk.after_crash(0)).prune(Some(3)).unwrap().kept, [1, 2, 3]);

    let damaged = disk.after_crash(0);
    damaged.lose(&["/v4-"]);
    damaged.lose(&["/v5-"]);
    damaged.edit("rank-0/v3-s6", |bytes| bytes.truncate(50));
    let mut store = open(&damaged, "");
    assert_eq!(store.latest().unwrap(), Some(3));
    assert_holds(&mut store, 3, &old[2]);

    job(&disk, "", 9..=9, &new);
    assert_eq!(verified(&disk).0, [1, 2, 3, 9]);
    assert_holds(&mut open(&disk, ""), 3, &new[2]);
}

#[test]
fn a_first_save_that_is_lost_with_its_node_is_mentioned() {
    let disk = FaultyDisk::default();
    save(&mut open(&disk, "local=/fast,drain=no"), 1, b"one").unwrap();
    disk.lose(&["/fast"]);
    let mut store = open(&disk, "local=/fast");
    assert_eq!(store.latest().unwrap(), None);
    assert!(store.notices().any(|it| it.contains("an earlier job")));
}

#[test]
fn a_root_that_is_purged_during_the_run_is_replaced() {
    let series = sparse(1, 1000, 5);
    for is_inherited in [false, true] {
        let disk = FaultyDisk::default();
        let mut store = open(&disk, "");
        save_versions(&mut store, 1..=2, &series);
        if is_inherited {
            store.close().unwrap();
            store = open(&disk, "");
        }
        save_measured(&mut store, 3, &series[2]);
        disk.lose(&["rank-0/v1-"]);
        save_versions(&mut store, 4..=5, &series);
        assert!(store.notices().any(|it| it.contains("is gone")));
        store.close().unwrap();
        assert_eq!(verified(&disk).0, [4, 5]);
    }
}

#[test]
fn passing_over_a_spoiled_chain_reads_it_once() {
    let (disk, large) = (FaultyDisk::default(), noise(1, 100_000));
    let mut store = open(&disk, "");
    for (version, data) in (1..).zip(sparse(2, 1000, 50)) {
        store.save(version, &[Region::new("a", &large), Region::new("b", &data)]).unwrap();
    }
    store.close().unwrap();
    disk.edit("rank-0/v2-", |bytes| bytes[13] ^= 1);
    let before = disk.read_bytes();
    assert_eq!(open(&disk, "").latest().unwrap(), Some(1));
    assert!(disk.read_bytes() - before < 3 * 100_000);
    assert_eq!(archive(&disk).remove_damaged().unwrap().kept, [1]);
    assert_eq!(disk.files(".part").len(), 1);
}

#[test]
fn saving_files_restoring_and_checking_tell_their_progress() {
    use std::sync::mpsc::channel;

    let folder = tempfile::tempdir().unwrap();
    let paths = ["a", "b"].map(|name| folder.path().join(name));
    paths.iter().for_each(|path| std::fs::write(path, [7; 100]).unwrap());
    let (store, (teller, told)) = (folder.path().join("store"), channel());
    let tell = move |done| teller.send(done).unwrap();
    for _ in 0..2 {
        crate::save_files_with_progress(&store, &paths, &Default::default(), &tell).unwrap();
        assert_eq!(Vec::from_iter(told.try_iter()), [0.0, 0.5]);
    }
    let archive = crate::Archive::open(&store).unwrap().with_progress(tell);
    archive.restore(None, folder.path().join("out")).unwrap();
    assert_eq!(Vec::from_iter(told.try_iter()), [0.5, 1.0]);
    archive.verify().unwrap();
    assert_eq!(Vec::from_iter(told.try_iter()), [0.5, 1.0]);
}

//! A whole OTF2 archive with some bytes changed. The first byte chooses the file, and each further
//! three an offset and its new value.
#![cfg_attr(fuzzing, no_main)]

use std::fs;
use std::path::Path;

use rankle_formats::{Target, read, write};

const SAMPLE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/formats/tests/samples/run.prv");
const FILES: [&str; 4] = ["traces.otf2", "traces.def", "traces/0.evt", "traces/1.evt"];

fn check(bytes: &[u8]) {
    let Some((&which, changes)) = bytes.split_first() else { return };
    let open = |path: &Path| read(path, Default::default(), &|_| {});
    let folder = tempfile::tempdir().unwrap();
    write(&open(SAMPLE.as_ref()).unwrap(), Target::Otf2, folder.path(), &|_| {}).unwrap();
    let path = folder.path().join(FILES[usize::from(which) % FILES.len()]);
    let mut content = fs::read(&path).unwrap();
    for &[low, high, value] in changes.as_chunks().0 {
        let at = usize::from(u16::from_le_bytes([low, high])) % content.len();
        content[at] = value;
    }
    fs::write(path, content).unwrap();
    rankle_fuzz::analysed(open(folder.path()));
}

rankle_fuzz::target!(check);

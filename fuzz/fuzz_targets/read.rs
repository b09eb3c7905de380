//! Every format that is one file, and the analyses after it.
#![cfg_attr(fuzzing, no_main)]

fn check(bytes: &[u8]) {
    rankle_fuzz::analysed(rankle_formats::read_bytes(bytes, Default::default()));
}

rankle_fuzz::target!(check);

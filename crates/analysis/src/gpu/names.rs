//! What names say: whether a kernel or a region packs, and on which GPU a stream is.

/// A kernel's part in an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Packing {
    Pack,
    Unpack,
}

impl Packing {
    /// By a word that starts with "pack" or "unpack", in any style of naming.
    pub fn of(name: &str) -> Option<Self> {
        let (mut words, mut was_lower) = (" ".to_owned(), false);
        // A template called `Pack` is a type of short vectors.
        for letter in name.replace("Pack<", "<").chars() {
            if !letter.is_ascii_alphabetic() || was_lower && letter.is_ascii_uppercase() {
                words.push(' ');
            }
            words.extend(letter.is_ascii_alphabetic().then(|| letter.to_ascii_lowercase()));
            was_lower = letter.is_ascii_lowercase();
        }
        let words = words.replace(" un pack", " unpack");
        let is_verb = |rest: &str| !["ed", "et", "age"].iter().any(|it| rest.starts_with(it));
        let has = |stem| words.split(' ').any(|word| word.strip_prefix(stem).is_some_and(is_verb));
        has("unpack").then_some(Self::Unpack).or(has("pack").then_some(Self::Pack))
    }
}

/// The number in a track's name such as "GPU 1 stream 7" or "CUDA[1:7]".
pub(super) fn device_of(track: &str) -> Option<u32> {
    let (_, rest) = ["GPU", "CUDA[", "HIP["].iter().find_map(|start| track.split_once(start))?;
    rest.trim_start_matches([' ', ':']).split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::Packing::*;
    use super::*;

    #[test]
    fn packing_is_told_by_whole_words() {
        for (name, expected) in [
            ("halo_pack_x", Some(Pack)),
            ("Kokkos::launch<ParallelFor<copyAndPackFace>>", Some(Pack)),
            ("PACKHALO", Some(Pack)),
            ("haloUnpack", Some(Unpack)),
            ("UnPackBuffer", Some(Unpack)),
            ("advect<ekat::Pack<double, 4>>", None),
            ("lapack_potrf", None),
            ("sgemm_packed", None),
            ("send_packet", None),
        ] {
            assert_eq!(Packing::of(name), expected, "{name}");
        }
    }

    #[test]
    fn a_track_names_its_gpu() {
        assert_eq!(
            ["GPU 3 stream 7", "CUDA[1:14]", "/device:GPU:2", "queue 5"].map(device_of),
            [Some(3), Some(1), Some(2), None]
        );
    }
}

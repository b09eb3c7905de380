//! Reads calls that repeat earlier ones of their block in all but their times, by comparing bytes.

use super::{Bytes, Decoder};
use crate::format::calls::{HAS_REQUEST, MERGED_POLLS, MORE_ACTIONS};

/// A decoder's place between two calls.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    position: usize,
    signatures: usize,
    last_end_ticks: u64,
    last_request: u64,
}

/// The bytes of some calls, without their times.
#[derive(Default)]
pub(crate) struct Stencil {
    /// Each is up to eight bytes, with their number, and whether a call's times follow.
    parts: Vec<(u64, u8, bool)>,
    /// By how much the calls raise the number of the last request.
    pub requests: u64,
}

impl Stencil {
    fn add(&mut self, bytes: &[u8], has_times: bool) {
        for (at, part) in bytes.chunks(8).enumerate() {
            let word = part.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            self.parts.push((word, part.len() as u8, has_times && 8 * (at + 1) >= bytes.len()));
        }
    }
}

impl Decoder {
    #[inline(always)]
    pub(crate) fn place(&self) -> Place {
        let Self { position, last_end_ticks, last_request, .. } = *self;
        Place { position, signatures: self.signatures.len(), last_end_ticks, last_request }
    }

    pub(crate) fn go_back_to(&mut self, place: Place) {
        self.signatures.truncate(place.signatures);
        (self.position, self.last_end_ticks) = (place.position, place.last_end_ticks);
        self.last_request = place.last_request;
    }

    /// That of the calls read since a place. `None` if they define a signature or are merged.
    pub(crate) fn stencil_since(&self, from: Place) -> Option<Stencil> {
        (from.signatures == self.signatures.len()).then_some(())?;
        let mut stencil = Stencil {
            parts: Vec::new(),
            requests: self.last_request.wrapping_sub(from.last_request),
        };
        let mut bytes = Bytes(&self.payload[from.position..self.position]);
        let (mut fixed, mut is_first) = (bytes.0, true);
        while !bytes.0.is_empty() {
            let flags = self
                .signatures
                .get(bytes.number()? as usize)
                .filter(|it| it.0 & MERGED_POLLS == 0)?
                .0;
            if flags & HAS_REQUEST != 0 {
                bytes.number()?;
            }
            if is_first {
                stencil.add(&fixed[..fixed.len() - bytes.0.len()], true);
                bytes.number().and(bytes.number())?;
                fixed = bytes.0;
            }
            is_first = flags & MORE_ACTIONS == 0;
        }
        stencil.add(fixed, false);
        Some(stencil)
    }

    /// Reads the next calls if they fit the stencil, and gives where they end. `times_ticks` gets the
    /// time before each, and in it.
    #[inline(always)]
    pub(crate) fn read_alike(
        &mut self,
        stencil: &Stencil,
        times_ticks: &mut [[u64; 2]],
    ) -> Option<u64> {
        let (mut bytes, mut end_ticks) =
            (Bytes(&self.payload[self.position..]), self.last_end_ticks);
        let mut times_ticks = times_ticks.iter_mut();
        for &(expected, size, has_times) in &stencil.parts {
            let word = u64::from_le_bytes(*bytes.0.first_chunk()?);
            (word & u64::MAX >> (64 - 8 * u32::from(size)) == expected).then_some(())?;
            bytes.0 = &bytes.0[usize::from(size)..];
            if has_times {
                // Short times are padded to two bytes each.
                let [gap, span] = match bytes.0.first_chunk().map(|&it| u32::from_le_bytes(it)) {
                    Some(both) if both & 0x8080_8080 == 0x0080_0080 => {
                        bytes.0 = &bytes.0[4..];
                        [both, both >> 16].map(|it| u64::from(it & 0x7f | it >> 1 & 0x3f80))
                    }
                    _ => [bytes.number()?, bytes.number()?],
                };
                // An odd gap is a negative one.
                (gap & 1 == 0).then_some(())?;
                *times_ticks.next()? = [gap >> 1, span];
                end_ticks = end_ticks.checked_add(gap >> 1)?.checked_add(span)?;
            }
        }
        (self.position, self.last_end_ticks) = (self.payload.len() - bytes.0.len(), end_ticks);
        self.last_request = self.last_request.wrapping_add(stencil.requests);
        Some(end_ticks)
    }
}

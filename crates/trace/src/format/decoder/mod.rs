//! Reads a block of [`calls`](super::calls).

mod repeats;

pub(crate) use repeats::Stencil;

use super::calls::{HAS_REQUEST, KIND_MASK, MERGED_POLLS, MORE_ACTIONS, RawAction, RawCall};
use crate::ActionKind;

/// A block's bytes are not calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

/// Reads the calls of one block. It keeps each signature's action as an `A`, so that a reader
/// translates it once a block and not once a call.
pub struct Decoder<A = RawAction> {
    payload: Vec<u8>,
    position: usize,
    /// Flags, site and action.
    signatures: Vec<(u8, u32, Option<A>)>,
    last_end_ticks: u64,
    last_request: u64,
}

impl Decoder {
    /// When a block's first call starts, or 0 if it has none.
    pub fn first_ticks(block: &[u8]) -> u64 {
        let mut head = Bytes(block);
        let mut skip_action = || {
            let (flags, ..) = head.number().and_then(|_| head.definition())?;
            if flags & HAS_REQUEST != 0 { head.number() } else { Some(0) }
        };
        skip_action().and_then(|_| head.signed()).unwrap_or(0) as u64
    }

    /// The next call, whose actions go to `on_action`, or `None` at the block's end.
    pub fn next(
        &mut self,
        mut on_action: impl FnMut(RawAction),
    ) -> Result<Option<RawCall>, Malformed> {
        self.next_as(
            |site, action| (site, action),
            |&raw, request| on_action(RawAction { request, ..raw }),
        )
    }
}

impl<A> Decoder<A> {
    /// Starts at the block's first call.
    pub fn new(payload: Vec<u8>) -> Self {
        Self { payload, position: 0, signatures: Vec::new(), last_end_ticks: 0, last_request: 0 }
    }

    /// Takes the calls of a block from the byte `from`, up to which it has read that block, and
    /// keeps about `held_bytes` of them. Gives where they end, if more follow.
    pub(crate) fn go_on_with(
        &mut self,
        block: Vec<u8>,
        from: usize,
        held_bytes: usize,
    ) -> Option<usize> {
        if from == 0 && block.len() <= held_bytes {
            (self.payload, self.position) = (block, 0);
            return None;
        }
        let signatures =
            self.signatures.iter().map(|(flags, _, it)| (*flags, 0, it.as_ref().map(drop)));
        let (signatures, position) = (signatures.collect(), from.min(block.len()));
        let mut scout = Decoder {
            signatures,
            position,
            last_end_ticks: self.last_end_ticks,
            ..Decoder::new(block)
        };
        while scout.position - position < held_bytes {
            if !matches!(scout.next_as(|_, action| (0, action.map(drop)), |_, _| {}), Ok(Some(_))) {
                scout.position = scout.payload.len();
                break;
            }
        }
        (self.payload, self.position) = (scout.payload[position..scout.position].to_vec(), 0);
        Some(scout.position).filter(|&end| end < scout.payload.len())
    }

    /// As [`Decoder::next`]. `translate` gets the site and action of each new signature, and
    /// `on_action` what that gave, with the request's number or 0.
    #[inline(always)]
    pub fn next_as(
        &mut self,
        translate: impl Fn(u32, Option<RawAction>) -> (u32, Option<A>),
        on_action: impl FnMut(&A, u64),
    ) -> Result<Option<RawCall>, Malformed> {
        if self.position == self.payload.len() {
            return Ok(None);
        }
        self.take_call(translate, on_action).map(Some).ok_or(Malformed)
    }

    #[inline(always)]
    fn take_call(
        &mut self,
        translate: impl Fn(u32, Option<RawAction>) -> (u32, Option<A>),
        mut on_action: impl FnMut(&A, u64),
    ) -> Option<RawCall> {
        let (mut bytes, mut call) = (Bytes(&self.payload[self.position..]), None);
        loop {
            let id = bytes.number()? as usize;
            if id == self.signatures.len() {
                let mut rest = Bytes(bytes.0);
                let (flags, site, action) = rest.definition()?;
                let (site, action) = translate(site, action);
                self.signatures.push((flags, site, action));
                bytes = rest;
            }
            let (flags, site, action) = self.signatures.get(id)?;
            if let Some(action) = action {
                let mut request = 0;
                if flags & HAS_REQUEST != 0 {
                    request = self.last_request.wrapping_add_signed(bytes.signed()?);
                    self.last_request = request;
                }
                on_action(action, request);
            }
            if call.is_none() {
                let start_ticks = self.last_end_ticks.wrapping_add_signed(bytes.signed()?);
                let span_ticks = bytes.number()?;
                let end_ticks = start_ticks.checked_add(span_ticks)?;
                self.last_end_ticks = end_ticks;
                let (count, busy_ticks) = match flags & MERGED_POLLS {
                    0 => (1, span_ticks),
                    _ => (bytes.number()?, bytes.number()?),
                };
                call = Some(RawCall { site: *site, start_ticks, end_ticks, count, busy_ticks });
            }
            if flags & MORE_ACTIONS == 0 {
                self.position = self.payload.len() - bytes.0.len();
                return call;
            }
        }
    }
}

/// What is left of a block.
pub(super) struct Bytes<'a>(pub &'a [u8]);

impl Bytes<'_> {
    #[cold]
    fn definition(&mut self) -> Option<(u8, u32, Option<RawAction>)> {
        let flags = self.byte()?;
        let site = self.number()?.try_into().ok()?;
        let action = match flags & KIND_MASK {
            0 => None,
            code => Some(RawAction {
                kind: ActionKind::from_code(code)?,
                comm: self.number()?.try_into().ok()?,
                peer: self.signed()?.try_into().ok()?,
                tag: self.signed()?.try_into().ok()?,
                bytes: self.number()?,
                request: 0,
            }),
        };
        Some((flags, site, action))
    }

    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        let (&byte, rest) = self.0.split_first()?;
        self.0 = rest;
        Some(byte)
    }

    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..10).map(|at| 7 * at) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (&array, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(array)
    }

    #[inline(always)]
    pub fn signed(&mut self) -> Option<i64> {
        self.number().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }
}

//! Walks up this thread's stack: with cached `.eh_frame` rules, or else with the C library.

use std::ops::Range;

use framehop::{FrameAddress, Module, Unwinder as _};
use rankle_mpi::loaded::Object;

use crate::{Caller, arch, own_stack, unwind_tables};

/// No binding is nested deeper.
const MAX_FRAMES: usize = 16;

pub struct Walker {
    unwinder: arch::Unwinder<&'static [u8]>,
    cache: arch::UnwindCache,
    /// The libraries that have been looked at, and whether the unwinder has their rules.
    modules: Vec<(Range<usize>, bool)>,
    stack: Range<usize>,
}

impl Default for Walker {
    fn default() -> Self {
        Self {
            unwinder: arch::Unwinder::new(),
            cache: arch::UnwindCache::new(),
            modules: Vec::new(),
            stack: own_stack::range(),
        }
    }
}

impl Walker {
    /// The first answer that `accept` gives to a return address above `caller`.
    pub fn find<T>(
        &mut self,
        caller: &Caller,
        mut accept: impl FnMut(usize) -> Option<T>,
    ) -> Option<T> {
        self.find_by_rules(caller, true, &mut accept).or_else(|| {
            let mut frames = [std::ptr::null_mut(); 2 * MAX_FRAMES];
            // SAFETY: It fills at most the length given.
            let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
            frames.iter().take(count as usize).find_map(|&frame| accept(frame as usize))
        })
    }

    /// The same with cached rules alone. Unless it `may_allocate`, it stops at a new library.
    pub fn find_by_rules<T>(
        &mut self,
        caller: &Caller,
        may_allocate: bool,
        accept: &mut impl FnMut(usize) -> Option<T>,
    ) -> Option<T> {
        let mut registers = arch::unwind_registers(caller)?;
        // A coroutine has a stack of its own, whose end is unknown.
        let readable = self
            .stack
            .contains(&caller.stack_pointer)
            .then(|| caller.stack_pointer..self.stack.end - 7)?;
        let mut read = |address: u64| match readable.contains(&(address as usize)) {
            // SAFETY: It lies in the part of this thread's stack that is in use.
            true => Ok(unsafe { (address as *const u64).read_unaligned() }),
            false => Err(()),
        };
        let mut address = caller.return_address;
        for _ in 0..MAX_FRAMES {
            let known = self.modules.iter().find(|(range, _)| range.contains(&address));
            known
                .map(|module| module.1)
                .or_else(|| may_allocate.then(|| self.add_module(address))?)
                .filter(|&has_rules| has_rules)?;
            let frame = FrameAddress::from_return_address(address as u64)?;
            address = self
                .unwinder
                .unwind_frame(frame, &mut registers, &mut self.cache, &mut read)
                .ok()?? as usize;
            if let Some(answer) = accept(address) {
                return Some(answer);
            }
        }
        None
    }

    #[cold]
    fn add_module(&mut self, address: usize) -> Option<bool> {
        let object = Object::containing(address)?;
        let code = object.ranges(libc::PT_LOAD).find(|range| range.contains(&address))?;
        // SAFETY: The ranges lie in loaded segments, and an MPI's bindings stay loaded while it runs.
        let sections = unwind_tables::of(&object, |range| unsafe {
            Some(std::slice::from_raw_parts(range.start as *const u8, range.len()))
        });
        self.modules.push((code.clone(), sections.is_some()));
        let range = code.start as u64..code.end as u64;
        self.unwinder.add_module(Module::new(String::new(), range, object.bias as u64, sections?));
        Some(true)
    }
}

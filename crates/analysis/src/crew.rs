//! The processes or threads among which one analysis is spread.
//!
//! Every member runs the same steps. Each reads its own share of the ranks, and all then get the
//! merged sums, so all decide alike. Figures never depend on the number of members.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::workers;

/// One member's connection to the others. A member that cannot reach them ends the job.
pub trait Exchange: Sync {
    /// This member's number, and how many there are.
    fn place(&self) -> (usize, usize);

    /// Sends each member its parcel, and gives the one from each. All members call it together.
    fn swap(&self, parcels: Vec<Vec<u8>>) -> Vec<Vec<u8>>;
}

/// The only member.
pub struct Alone;

impl Exchange for Alone {
    fn place(&self) -> (usize, usize) {
        (0, 1)
    }

    fn swap(&self, parcels: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        parcels
    }
}

/// What can be sent.
pub(crate) trait Wire: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Wire for T {}

fn pack(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data can be written to memory")
}

fn unpack<T: Wire>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect("all members run the same program")
}

#[derive(Clone, Copy)]
pub(crate) struct Crew<'a> {
    exchange: &'a dyn Exchange,
    pub number: usize,
    pub size: usize,
}

impl<'a> Crew<'a> {
    pub fn new(exchange: &'a dyn Exchange) -> Self {
        let (number, size) = exchange.place();
        Self { exchange, number, size }
    }

    pub fn is_first(self) -> bool {
        self.number == 0
    }

    /// This member's even share of so many items.
    pub fn share(self, count: usize) -> Range<usize> {
        count * self.number / self.size..count * (self.number + 1) / self.size
    }

    /// Sends each member its item, and gives the one from each.
    pub fn swap<T: Wire>(self, mut items: Vec<T>) -> Vec<T> {
        if self.size == 1 {
            return items;
        }
        let is_own = |member: usize| member == self.number;
        let parcels =
            items.iter().enumerate().map(|(to, it)| if is_own(to) { Vec::new() } else { pack(it) });
        let parcels = self.exchange.swap(parcels.collect());
        let others = parcels.iter().enumerate().filter(|(from, _)| !is_own(*from));
        others.for_each(|(from, bytes)| items[from] = unpack(bytes));
        items
    }

    fn send(self, parcel: Option<(usize, Vec<u8>)>) -> Option<Vec<u8>> {
        let mut parcels = vec![Vec::new(); self.size];
        parcel.into_iter().for_each(|(to, bytes)| parcels[to] = bytes);
        self.exchange.swap(parcels).into_iter().find(|bytes| !bytes.is_empty())
    }

    /// Gives all the value of the first member, which alone has one.
    pub fn first_tells<T: Wire>(self, value: Option<T>) -> T {
        // With something before it, no parcel is empty.
        let mut bytes = value.as_ref().filter(|_| self.size > 1).map(|it| pack(&(0_u8, it)));
        for step in self.steps().rev() {
            let to = Some(self.number + step).filter(|&to| to < self.size);
            bytes = self.send(to.zip(bytes.clone())).or(bytes);
        }
        value.unwrap_or_else(|| unpack::<(u8, T)>(&bytes.unwrap_or_default()).1)
    }

    /// The distances between partners in a binomial tree.
    fn steps(self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.size.next_power_of_two().ilog2()).map(|bits| 1 << bits)
    }

    /// Gives all the sum of all members' values, which is added in their order.
    pub fn merged<T: Wire>(self, own: T, merge: impl Fn(&mut T, T)) -> T {
        let mut own = Some(own);
        for step in self.steps() {
            let given = own.take_if(|_| self.number & step != 0);
            let got = self.send(given.map(|it| (self.number - step, pack(&(0_u8, it)))));
            own.iter_mut()
                .zip(got)
                .for_each(|(own, bytes)| merge(own, unpack::<(u8, T)>(&bytes).1));
        }
        self.first_tells(own)
    }

    /// All members' items, one after another.
    pub fn joined<T: Wire>(self, own: Vec<T>) -> Vec<T> {
        self.merged(own, Vec::extend)
    }
}

struct ThreadMember {
    number: usize,
    to: Vec<Sender<Vec<u8>>>,
    from: Mutex<Vec<Receiver<Vec<u8>>>>,
}

impl Exchange for ThreadMember {
    fn place(&self) -> (usize, usize) {
        (self.number, self.to.len())
    }

    fn swap(&self, parcels: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        self.to.iter().zip(parcels).for_each(|(to, parcel)| drop(to.send(parcel)));
        let from = self.from.lock().expect("one thread of a member swaps");
        from.iter()
            .map(|from| from.recv().expect("another thread of the analysis has failed"))
            .collect()
    }
}

/// Runs `first` on the calling thread and `other` on up to `size - 1` more, as the members of one
/// crew, and gives what `first` gives.
pub fn among_threads<T>(
    size: usize,
    first: impl FnOnce(&dyn Exchange) -> T,
    other: impl Fn(&dyn Exchange) + Sync,
) -> T {
    thread::scope(|scope| {
        let start = |_| {
            let (call, called) = channel::<ThreadMember>();
            let other = &other;
            let work = move || called.recv().into_iter().for_each(|member| other(&member));
            Some((call, thread::Builder::new().spawn_scoped(scope, work).ok()?))
        };
        let (calls, threads): (Vec<_>, Vec<_>) = (1..size).filter_map(start).unzip();
        let mut inboxes = Vec::from_iter((0..=calls.len()).map(|_| Vec::new()));
        let mut connect = |_| {
            let to = inboxes.iter_mut().map(|inbox| {
                let (sender, receiver) = channel();
                inbox.push(receiver);
                sender
            });
            to.collect()
        };
        let outboxes = Vec::from_iter((0..=calls.len()).map(&mut connect));
        let members = outboxes.into_iter().zip(inboxes).enumerate();
        let mut members =
            members.map(|(number, (to, from))| ThreadMember { number, to, from: Mutex::new(from) });
        let own = members.next().expect("the caller is a member");
        calls.iter().zip(members).for_each(|(call, member)| drop(call.send(member)));
        let result = first(&own);
        threads.into_iter().for_each(workers::finish);
        result
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_member_of_any_crew_gets_all_items_in_order() {
        for size in 1..=9 {
            let check = |exchange: &dyn Exchange| {
                let crew = Crew::new(exchange);
                assert_eq!(crew.joined(Vec::from_iter(crew.share(5))), [0, 1, 2, 3, 4]);
                let got = crew.swap(Vec::from_iter((0..size).map(|to| (crew.number, to))));
                assert_eq!(got, Vec::from_iter((0..size).map(|from| (from, crew.number))));
            };
            among_threads(size, check, check);
        }
    }
}

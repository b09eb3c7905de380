//! Host names with wildcards and Slurm's ranges, such as `gpu*` and `n[01-16,20]`.

use std::ops::RangeInclusive;

/// No host name has a longer number in it.
const MAX_DIGITS: usize = 19;
const BRACKETS_HELP: &str = "brackets hold rising numbers, as in n[01-16,20], or letters: [a-c]";

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Letter(u8),
    AnyLetter,
    AnyText,
    Letters(Vec<RangeInclusive<u8>>),
    /// Each with the width that zeros fill it to.
    Numbers(Vec<(RangeInclusive<u64>, usize)>),
}

#[derive(Clone, Debug)]
pub(crate) struct HostPattern(Vec<Piece>);

/// How closely a pattern describes a host. The greater is the closer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fit {
    has_no_wildcards: bool,
    /// Counted for patterns with wildcards only, since the others name the host outright.
    fixed_pieces: usize,
    is_whole_name: bool,
    has_no_ranges: bool,
}

/// A host's name without its domain.
pub(crate) fn short(host: &str) -> &str {
    host.split('.').next().unwrap_or(host)
}

impl HostPattern {
    /// The patterns of a list with commas. The error says what was expected.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, &'static str> {
        let text = text.to_lowercase();
        let (mut patterns, mut pieces, mut rest) = (Vec::new(), Vec::new(), text.as_bytes());
        while let Some((&letter, after)) = rest.split_first() {
            rest = after;
            match letter {
                b',' | b' ' => patterns.push(Self(std::mem::take(&mut pieces))),
                b'*' => pieces.push(Piece::AnyText),
                b'?' => pieces.push(Piece::AnyLetter),
                b'[' => {
                    let end = rest.iter().position(|&it| it == b']').ok_or(BRACKETS_HELP)?;
                    let inside = String::from_utf8_lossy(&rest[..end]).replace(' ', "");
                    let piece = numbers(&inside).or_else(|| letters(&inside));
                    pieces.push(piece.ok_or(BRACKETS_HELP)?);
                    rest = &rest[end + 1..];
                }
                b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.' | 0x80.. => {
                    pieces.push(Piece::Letter(letter));
                }
                _ => return Err("write a host's name, with * or ? or a range such as n[01-16]"),
            }
        }
        patterns.push(Self(pieces));
        patterns.retain(|pattern| !pattern.0.is_empty());
        match patterns.is_empty() {
            true => Err("write a host's name, or \"*\" for all hosts"),
            false => Ok(patterns),
        }
    }

    /// The short name that it spells out, if it does. It then fits no host with another one.
    pub fn short_name(&self) -> Option<Vec<u8>> {
        let letter = |piece: &Piece| if let Piece::Letter(it) = piece { Some(*it) } else { None };
        self.before_domain().iter().map(letter).collect()
    }

    fn before_domain(&self) -> &[Piece] {
        self.0.split(|piece| *piece == Piece::Letter(b'.')).next().unwrap_or_default()
    }

    /// `host` is in lower case. Where only one of the two has a domain, it does not count.
    pub fn fit(&self, host: &str) -> Option<Fit> {
        let head = self.before_domain();
        let (has_domain, host_has_domain) = (head.len() < self.0.len(), host.contains('.'));
        let is_fixed = |piece: &&Piece| !matches!(piece, Piece::AnyText | Piece::AnyLetter);
        let (pieces, is_whole_name) = match (has_domain, host_has_domain) {
            _ if matches(&self.0, host) => (&self.0[..], true),
            (false, true) if matches(head, short(host)) => (head, false),
            // All that "*.turin.example" says is in its domain.
            (true, false) if head.iter().any(|it| is_fixed(&it)) && matches(head, host) => {
                (head, false)
            }
            _ => return None,
        };
        let fixed_pieces = pieces.iter().filter(is_fixed).count();
        let has_no_wildcards = fixed_pieces == pieces.len();
        Some(Fit {
            has_no_wildcards,
            fixed_pieces: if has_no_wildcards { 0 } else { fixed_pieces },
            is_whole_name: is_whole_name && has_no_wildcards && host_has_domain,
            has_no_ranges: pieces.iter().all(|piece| matches!(piece, Piece::Letter(_))),
        })
    }
}

fn numbers(inside: &str) -> Option<Piece> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let range = first.parse().ok()?..=last.parse().ok()?;
        (!range.is_empty()).then_some((range, first.len()))
    };
    inside.split(',').map(range).collect::<Option<_>>().map(Piece::Numbers)
}

fn letters(inside: &str) -> Option<Piece> {
    let (mut ranges, mut rest) = (Vec::new(), inside.as_bytes());
    loop {
        rest = match *rest {
            [] => return (!ranges.is_empty()).then_some(Piece::Letters(ranges)),
            [first @ b'a'..=b'z', b'-', last @ b'a'..=b'z', ..] if first <= last => {
                ranges.push(first..=last);
                &rest[3..]
            }
            [letter @ b'a'..=b'z', ..] => {
                ranges.push(letter..=letter);
                &rest[1..]
            }
            [b',', ..] => &rest[1..],
            _ => return None,
        }
    }
}

/// Follows all ways through the name at once, so that many stars take no longer than few.
fn matches(pieces: &[Piece], host: &str) -> bool {
    let (host, mut places) = (host.as_bytes(), vec![0]);
    for piece in pieces {
        let Some(&first) = places.first() else { return false };
        let step = |fits: &dyn Fn(u8) -> bool| {
            let fitting = places.iter().filter(|&&at| host.get(at).is_some_and(|&it| fits(it)));
            Vec::from_iter(fitting.map(|at| at + 1))
        };
        places = match piece {
            Piece::Letter(letter) => step(&|it| it == *letter),
            Piece::AnyLetter => step(&|_| true),
            Piece::AnyText => Vec::from_iter(first..=host.len()),
            Piece::Letters(ranges) => step(&|it| ranges.iter().any(|range| range.contains(&it))),
            Piece::Numbers(ranges) => Vec::from_iter((first..=host.len()).filter(|&end| {
                places.iter().any(|&at| at < end && is_among(&host[at..end], ranges))
            })),
        };
    }
    places.last() == Some(&host.len())
}

fn is_among(digits: &[u8], ranges: &[(RangeInclusive<u64>, usize)]) -> bool {
    if digits.len() > MAX_DIGITS || !digits.iter().all(u8::is_ascii_digit) {
        return false;
    }
    let number = digits.iter().fold(0, |number, digit| 10 * number + u64::from(digit - b'0'));
    let needed = number.checked_ilog10().unwrap_or(0) as usize + 1;
    ranges
        .iter()
        .any(|(range, width)| range.contains(&number) && digits.len() == needed.max(*width))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_fit_their_hosts_and_no_others() {
        for (list, fitting, others) in [
            ("S0n*", "s0n s0n12 s0n1.example.org", "s1n0 xs0n1"),
            ("n?", "n1 n1.example.org", "n n12"),
            ("n[01-16,20]", "n01 n09 n16 n20", "n1 n00 n17 n001 n016"),
            ("n[8-11]", "n8 n11", "n08 n7 n12 n111"),
            ("r[1-2][01-02]-ib", "r101-ib r202-ib", "r301-ib r11-ib"),
            ("a[1-2], b[a-c,x]", "a2 bb bx", "a3 bd b,"),
            ("n1.turin.org", "n1 n1.turin.org", "n1.chicago.org n11"),
            ("*.turin.org", "n1.turin.org", "n1 n1.chicago.org"),
            ("*a*a*a*a*a*a*a*a*a*a*a*a*b", "aaaaaaaaaaaab", &"a".repeat(60)),
        ] {
            let patterns = HostPattern::parse_list(list).unwrap();
            let fits = |host| patterns.iter().any(|pattern| pattern.fit(host).is_some());
            fitting.split(' ').for_each(|host| assert!(fits(host), "{list} {host}"));
            others.split(' ').for_each(|host| assert!(!fits(host), "{list} {host}"));
        }
    }

    #[test]
    fn what_is_no_pattern_is_refused() {
        for list in ["", ",", "n[1-", "n[]", "n[9-1]", "n[1-b]", "n1]", "n{1,2}", "n1:4"] {
            assert!(HostPattern::parse_list(list).is_err(), "{list}");
        }
    }
}

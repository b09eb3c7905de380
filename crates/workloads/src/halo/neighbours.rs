//! Who sends which face to whom.

use super::Axis;

/// A face's move along an axis, as one rank takes part in it.
#[derive(Clone, Copy, Debug)]
pub struct Hop {
    /// Upwards, the sender's last layers fill the receiver's first ghosts.
    pub is_upwards: bool,
    pub to: Option<u32>,
    pub from: Option<u32>,
}

/// Hops along one axis that are under way together.
#[derive(Clone, Debug)]
pub struct Round {
    pub axis: Axis,
    pub hops: Vec<Hop>,
}

/// One rank's part in an iteration.
#[derive(Clone, Copy, Debug)]
pub enum Neighbours {
    /// The lower rank of a pair starts, and lies below the other. A lone rank is its own partner.
    Pair { axis: Axis, rank: u32, partner: u32 },
    /// The last of an odd number of ranks, in a ping-pong.
    Idle { rank: u32 },
    /// On a periodic grid, where z varies fastest.
    Grid { sides: [u32; 3], rank: u32 },
}

impl Neighbours {
    /// The first half plays with the second, so that two hosts talk over their network.
    pub fn pair(axis: Axis, rank: u32, ranks: u32) -> Self {
        match ranks / 2 {
            0 => Self::Pair { axis, rank, partner: rank },
            half if rank < 2 * half => {
                Self::Pair { axis, rank, partner: (rank + half) % (2 * half) }
            }
            _ => Self::Idle { rank },
        }
    }

    pub fn rank(self) -> u32 {
        let (Self::Pair { rank, .. } | Self::Idle { rank } | Self::Grid { rank, .. }) = self;
        rank
    }

    /// Whether the ghosts below (-1) or above (1) are filled along an axis.
    pub fn fills(self, axis: usize, side: i32) -> bool {
        match self {
            Self::Pair { axis: own, rank, partner } => {
                own as usize == axis && if side < 0 { partner <= rank } else { partner >= rank }
            }
            Self::Idle { .. } => false,
            Self::Grid { .. } => true,
        }
    }

    /// The rank at an offset of -1, 0 or 1 along each axis, towards ghosts that are filled.
    pub fn at(self, offset: [i32; 3]) -> u32 {
        match self {
            Self::Pair { partner, .. } if offset != [0; 3] => partner,
            Self::Pair { rank, .. } | Self::Idle { rank } => rank,
            Self::Grid { sides: sides @ [_, y, z], rank } => {
                let place = [rank / (y * z), rank / z % y, rank % z];
                (0..3).fold(0, |rank, axis| {
                    let moved = (place[axis] + sides[axis]).wrapping_add_signed(offset[axis]);
                    rank * sides[axis] + moved % sides[axis]
                })
            }
        }
    }

    /// The rounds of an iteration, in order.
    pub fn rounds(self) -> Vec<Round> {
        let hop = |axis: Axis, is_upwards| {
            let towards = |side| {
                let offset = [0, 1, 2].map(|it| if it == axis as usize { side } else { 0 });
                self.fills(axis as usize, side).then(|| self.at(offset))
            };
            let side = if is_upwards { 1 } else { -1 };
            Hop { is_upwards, to: towards(side), from: towards(-side) }
        };
        match self {
            Self::Pair { axis, .. } => {
                [true, false].map(|is_up| Round { axis, hops: vec![hop(axis, is_up)] }).into()
            }
            Self::Idle { .. } => Vec::new(),
            Self::Grid { .. } => [Axis::X, Axis::Y, Axis::Z]
                .map(|axis| Round { axis, hops: vec![hop(axis, true), hop(axis, false)] })
                .into(),
        }
    }
}

/// The grid that is nearest to a cube, with its longest side along x.
pub fn process_grid(ranks: u32) -> [u32; 3] {
    let divisors = |of: u32| (1..=of.isqrt()).filter(move |&it| of.is_multiple_of(it));
    let all = divisors(ranks).flat_map(|z| divisors(ranks / z).map(move |y| [ranks / z / y, y, z]));
    all.filter(|[_, y, z]| y >= z).min_by_key(|[x, y, z]| x + y + z).unwrap_or([ranks, 1, 1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_process_grid_is_nearest_to_a_cube() {
        let expected = [[1, 1, 1], [2, 1, 1], [7, 1, 1], [3, 2, 2], [4, 4, 4], [50, 50, 40]];
        assert_eq!([1, 2, 7, 12, 64, 100_000].map(process_grid), expected);
    }

    #[test]
    fn the_grid_wraps_around() {
        let corner = Neighbours::Grid { sides: [4, 3, 2], rank: 0 };
        let offsets = [[1, 0, 0], [-1, 0, 0], [0, -1, 0], [0, 0, 1], [-1, -1, -1]];
        assert_eq!(offsets.map(|it| corner.at(it)), [6, 18, 4, 1, 23]);
    }
}

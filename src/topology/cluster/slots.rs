//! Sets of hash slots.

use std::fmt;

pub const SLOT_COUNT: u32 = 16384;

/// Sorted, disjoint ranges, each with both ends included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slots(Vec<(u32, u32)>);

impl Slots {
    pub fn all() -> Slots {
        Slots(vec![(0, SLOT_COUNT - 1)])
    }

    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|(first, last)| last - first + 1).sum()
    }

    pub fn union<'a>(sets: impl IntoIterator<Item = &'a Slots>) -> Slots {
        sets.into_iter().flat_map(|set| set.0.iter().copied()).collect()
    }

    pub fn without(&self, other: &Slots) -> Slots {
        let mut kept = Vec::new();
        for &(mut first, last) in &self.0 {
            for &(hole_first, hole_last) in other.0.iter().take_while(|hole| hole.0 <= last) {
                if hole_first > first {
                    kept.push((first, hole_first - 1));
                }
                first = first.max(hole_last + 1);
            }
            kept.push((first, last));
        }
        kept.into_iter().collect()
    }

    pub fn within(&self, other: &Slots) -> Slots {
        self.without(&self.without(other))
    }

    /// The lowest `count` slots.
    pub fn take(&self, mut count: u32) -> Slots {
        let part = |&(first, last): &(u32, u32)| {
            let taken = count.min(last - first + 1);
            count -= taken;
            (taken > 0).then(|| (first, first + taken - 1))
        };
        self.0.iter().map_while(part).collect()
    }
}

impl FromIterator<(u32, u32)> for Slots {
    fn from_iter<I: IntoIterator<Item = (u32, u32)>>(ranges: I) -> Slots {
        let mut ranges: Vec<_> = ranges
            .into_iter()
            .filter(|(first, last)| first <= last && *last < SLOT_COUNT)
            .collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1 + 1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Slots(ranges)
    }
}

impl fmt::Display for Slots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges: Vec<_> = self
            .0
            .iter()
            .map(|(first, last)| format!("{first}-{last}"))
            .collect();
        f.write_str(&ranges.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::Slots;

    fn each(ranges: &[(u32, u32)]) -> BTreeSet<u32> {
        ranges.iter().flat_map(|&(first, last)| first..=last).collect()
    }

    proptest! {
        #[test]
        fn ranges_behave_as_sets(
            a in prop::collection::vec((0..60u32, 0..60u32), 0..6),
            b in prop::collection::vec((0..60u32, 0..60u32), 0..6),
            count in 0..70u32,
        ) {
            let (x, y): (Slots, Slots) = (a.iter().copied().collect(), b.iter().copied().collect());
            let (a, b) = (each(&a), each(&b));
            prop_assert_eq!(x.len() as usize, a.len());
            prop_assert_eq!(each(x.without(&y).ranges()), &a - &b);
            prop_assert_eq!(each(Slots::union([&x, &y]).ranges()), &a | &b);
            prop_assert_eq!(each(x.take(count).ranges()), a.into_iter().take(count as usize).collect::<BTreeSet<_>>());
        }
    }
}

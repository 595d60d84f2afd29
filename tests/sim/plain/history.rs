//! The writes that a copy has. Clients write once a millisecond, so a write is known by its time and its primary.

use crate::world::Ms;

/// Writes that one process took with no break.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Run {
    author: u32,
    from: Ms,
    until: Ms,
}

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History(Vec<Run>);

impl History {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> Ms {
        self.0.iter().map(|run| run.until - run.from).sum()
    }

    pub fn first_write(&self) -> Option<Ms> {
        self.0.first().map(|run| run.from)
    }

    pub fn last_write(&self) -> Option<Ms> {
        self.0.last().map(|run| run.until)
    }

    pub fn append(&mut self, author: u32, from: Ms, until: Ms) {
        match self.0.last_mut() {
            Some(last) if last.author == author && last.until == from => last.until = until,
            _ => self.0.push(Run { author, from, until }),
        }
    }

    /// As it was at this time.
    pub fn as_of(&self, time: Ms) -> History {
        let begun = self.0.iter().filter(|run| run.from < time);
        let cut = |run: &Run| Run {
            until: run.until.min(time),
            ..*run
        };
        History(begun.map(cut).collect())
    }

    /// How many writes both have.
    pub fn shared_with(&self, other: &History) -> Ms {
        let pairs = self.0.iter().zip(&other.0);
        pairs
            .filter(|(a, b)| (a.author, a.from) == (b.author, b.from))
            .map(|(a, b)| a.until.min(b.until) - a.from)
            .sum()
    }

    /// How many of these writes the other lacks.
    pub fn missing_from(&self, other: &History) -> Ms {
        self.len() - self.shared_with(other)
    }
}

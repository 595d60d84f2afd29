//! Prints progress: lines that stay and, on a terminal, a last line that is redrawn.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use crate::args::Manner;
use crate::output::{self, Tone};

/// Returns to the start of the line and erases it.
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Console<'a> {
    manner: &'a Manner,
    start: Instant,
    last_line_at: Instant,
}

impl<'a> Console<'a> {
    pub fn new(manner: &'a Manner) -> Self {
        Self {
            manner,
            start: Instant::now(),
            last_line_at: Instant::now(),
        }
    }

    /// Minutes and seconds since the start.
    pub fn clock(&self) -> String {
        let seconds = self.start.elapsed().as_secs();
        Tone::Faint.paint(format!("{:>2}:{:02}", seconds / 60, seconds % 60))
    }

    pub fn silent_for(&self) -> Duration {
        self.last_line_at.elapsed()
    }

    /// With `-o`, standard output is kept for the result.
    pub fn tell(&mut self, line: &str) {
        self.last_line_at = Instant::now();
        self.draw("");
        let line = if self.manner.wait {
            format!("{}  {line}", self.clock())
        } else {
            line.to_owned()
        };
        match self.manner.output {
            Some(_) => output::remark(&line),
            None => output::print(&line),
        }
    }

    /// Replaces a terminal's last line.
    pub fn draw(&self, line: &str) {
        if self.manner.output.is_none() && output::is_terminal() {
            let _ = write!(io::stdout(), "{ERASE_LINE}{line}").and_then(|()| io::stdout().flush());
        }
    }
}

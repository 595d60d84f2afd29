//! Colour, tables, JSON and YAML.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use crate::args::Format;
use crate::outcome::{Failure, Outcome};

const COLUMN_GAP: usize = 3;
const MOST_NAMED: usize = 3;
const LABEL_WIDTH: usize = 13;
pub const SHORT_FINGERPRINT: usize = 12;

/// Unlike `println!`, it does not panic once a reader such as `head` has gone.
pub fn print(text: &str) {
    let _ = writeln!(io::stdout(), "{}", text.trim_end());
}

/// To standard error.
pub fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "{}", text.trim_end());
}

pub fn serialise(format: Format, value: &impl Serialize) -> Outcome<String> {
    let text = match format {
        Format::Json => serde_json::to_string_pretty(value)
            .map(|json| json + "\n")
            .map_err(|e| e.to_string()),
        Format::Yaml => serde_yaml::to_string(value).map_err(|e| e.to_string()),
    };
    text.map_err(|error| Failure::error(format!("cannot format the result: {error}")))
}

/// Whether standard output understands colours and cursor movements.
pub fn is_terminal() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Good,
    Busy,
    Bad,
    Faint,
}

impl Tone {
    pub fn paint(self, text: impl std::fmt::Display) -> String {
        if !is_terminal() || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            return text.to_string();
        }
        // ANSI: green, yellow, red and dim.
        let code = match self {
            Self::Good => 32,
            Self::Busy => 33,
            Self::Bad => 31,
            Self::Faint => 2,
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}

/// Aligns rows under a heading, as kubectl does.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    table_without(None, heading, rows)
}

/// A table after an empty line, or nothing if it has no row.
pub fn section<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut rows = rows.peekable();
    match rows.peek() {
        Some(_) => format!("\n{}", table(heading, rows)),
        None => String::new(),
    }
}

/// A table, less the column with this title.
pub fn table_without<const N: usize>(
    hidden: Option<&str>,
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [heading.map(|title| Tone::Faint.paint(title))]
        .into_iter()
        .chain(rows)
        .collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| width(&row[column])).max().unwrap_or(0));
    let mut text = String::new();
    for row in &rows {
        let mut line = String::new();
        for column in (0..N).filter(|column| Some(heading[*column]) != hidden) {
            line += &row[column];
            line += &" ".repeat(widths[column] + COLUMN_GAP - width(&row[column]));
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}

/// In characters, without colour codes.
fn width(text: &str) -> usize {
    let mut parts = text.split('\x1b');
    let plain = parts
        .next()
        .into_iter()
        .chain(parts.filter_map(|part| Some(part.split_once('m')?.1)));
    plain.map(|part| part.chars().count()).sum()
}

/// A label and its value, with further lines of the value indented to match.
pub fn field(label: &str, value: impl AsRef<str>) -> String {
    let indent = " ".repeat(LABEL_WIDTH);
    let value = value.as_ref().replace('\n', &format!("\n{indent}"));
    format!("{label:<LABEL_WIDTH$}{value}\n")
}

/// Enough of a fingerprint to tell certificates apart by eye.
pub fn short(fingerprint: &str) -> &str {
    fingerprint.get(..SHORT_FINGERPRINT).unwrap_or(fingerprint)
}

/// For text that others wrote, which must not steer the terminal.
pub fn harmless(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn subject(name: &str) -> &str {
    if name.is_empty() { "(no subject)" } else { name }
}

/// Such as `a, b or c`.
pub fn series(items: impl IntoIterator<Item = impl ToString>, conjunction: &str) -> String {
    let words: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match words.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} {conjunction} {last}", others.join(", ")),
        _ => words.concat(),
    }
}

/// Such as `a, b, c and 4 more`.
pub fn some_of(items: &[impl ToString]) -> String {
    let (named, others) = items.split_at(items.len().min(MOST_NAMED));
    let more = (!others.is_empty()).then(|| format!("{} more", others.len()));
    series(named.iter().map(ToString::to_string).chain(more), "and")
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn keys(number: i64) -> String {
    count(number.try_into().unwrap_or(0), "key")
}

/// Such as `12 B` or `1.5 MiB`.
pub fn bytes(number: i64) -> String {
    let units = [
        (1 << 40, "TiB"),
        (1 << 30, "GiB"),
        (1 << 20, "MiB"),
        (1 << 10, "KiB"),
    ];
    match units.into_iter().find(|(size, _)| number >= *size) {
        Some((size, unit)) => format!("{:.1} {unit}", number as f64 / size as f64),
        None => format!("{number} B"),
    }
}

//! Where a value of each type ends.

use std::io::BufRead;

use super::input::Input;
use super::{Error, Visitor};

const TIME_BYTES: u64 = 8;
const STREAM_ID_BYTES: u64 = 16;
/// In place of the length of a score's text, this and the two above it stand for NaN and the infinities.
const FIRST_SPECIAL_SCORE: u8 = 253;

#[derive(Clone, Copy)]
pub enum Layout {
    /// A string, or a small collection that is packed into one.
    OneString,
    /// A count, and so many items.
    Items(Item),
    /// Its format, from 1.
    Stream(u8),
    Module,
}

#[derive(Clone, Copy)]
pub enum Item {
    String,
    FieldAndValue,
    FieldWithExpiry,
    MemberWithTextScore,
    MemberWithBinaryScore,
    ListNode,
}

impl Layout {
    /// By the numbers in Valkey's `rdb.h`.
    pub fn of(value_type: u8) -> Option<Layout> {
        Some(match value_type {
            0 | 9..=13 | 16 | 17 | 20 => Layout::OneString,
            1 | 2 | 14 => Layout::Items(Item::String),
            3 => Layout::Items(Item::MemberWithTextScore),
            4 => Layout::Items(Item::FieldAndValue),
            5 => Layout::Items(Item::MemberWithBinaryScore),
            7 => Layout::Module,
            15 => Layout::Stream(1),
            18 => Layout::Items(Item::ListNode),
            19 => Layout::Stream(2),
            21 => Layout::Stream(3),
            22 => Layout::Items(Item::FieldWithExpiry),
            _ => return None,
        })
    }

    pub fn skip<R: BufRead, V: Visitor>(self, input: &mut Input<R, V>) -> Result<(), Error> {
        match self {
            Layout::OneString => input.skip_strings(1),
            Layout::Items(item) => (0..input.length()?).try_for_each(|_| item.skip(input)),
            Layout::Stream(format) => skip_stream(input, format),
            Layout::Module => skip_module(input),
        }
    }
}

impl Item {
    fn skip<R: BufRead, V: Visitor>(self, input: &mut Input<R, V>) -> Result<(), Error> {
        match self {
            Item::String => input.skip_strings(1),
            Item::FieldAndValue => input.skip_strings(2),
            Item::FieldWithExpiry => {
                input.skip_strings(2)?;
                input.skip(TIME_BYTES)
            }
            Item::MemberWithTextScore => {
                input.skip_strings(1)?;
                match input.byte()? {
                    FIRST_SPECIAL_SCORE.. => Ok(()),
                    length => input.skip(length.into()),
                }
            }
            Item::MemberWithBinaryScore => {
                input.skip_strings(1)?;
                input.skip(size_of::<f64>() as u64)
            }
            // How the node is packed, and then its content.
            Item::ListNode => {
                input.skip_lengths(1)?;
                input.skip_strings(1)
            }
        }
    }
}

fn skip_stream<R: BufRead, V: Visitor>(input: &mut Input<R, V>, format: u8) -> Result<(), Error> {
    Layout::Items(Item::FieldAndValue).skip(input)?;
    // Its length and last id. Then its first id, its last deleted id, and how many entries it ever had.
    input.skip_lengths(if format >= 2 { 8 } else { 3 })?;
    (0..input.length()?).try_for_each(|_| skip_group(input, format))
}

fn skip_group<R: BufRead, V: Visitor>(input: &mut Input<R, V>, format: u8) -> Result<(), Error> {
    input.skip_strings(1)?;
    // Its last id. Then how many entries it has read.
    input.skip_lengths(if format >= 2 { 3 } else { 2 })?;
    for _pending_entry in 0..input.length()? {
        input.skip(STREAM_ID_BYTES + TIME_BYTES)?;
        input.skip_lengths(1)?;
    }
    for _consumer in 0..input.length()? {
        input.skip_strings(1)?;
        input.skip(if format >= 3 { 2 * TIME_BYTES } else { TIME_BYTES })?;
        let pending = input.length()?;
        input.skip(pending.saturating_mul(STREAM_ID_BYTES))?;
    }
    Ok(())
}

/// The module's id, and then fields that each say what they are.
pub fn skip_module<R: BufRead, V: Visitor>(input: &mut Input<R, V>) -> Result<(), Error> {
    input.skip_lengths(1)?;
    loop {
        match input.length()? {
            0 => return Ok(()),
            1 | 2 => input.skip_lengths(1)?,
            3 => input.skip(size_of::<f32>() as u64)?,
            4 => input.skip(size_of::<f64>() as u64)?,
            5 => input.skip_strings(1)?,
            _ => return Err(Error::Damaged("it has a module's field of an unknown type")),
        }
    }
}

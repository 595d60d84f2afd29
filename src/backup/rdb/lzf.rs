//! Expands LZF, in which an RDB file has long key names. Its only crate is deprecated.

/// `None` unless it comes to exactly `length` bytes.
pub fn expand(mut input: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut output = Vec::new();
    while let Some(&control) = input.split_off_first() {
        let (kind, low_bits) = (usize::from(control >> 5), usize::from(control & 0x1f));
        if kind == 0 {
            output.extend_from_slice(input.split_off(..low_bits + 1)?);
        } else {
            let extra = if kind == 7 { *input.split_off_first()? } else { 0 };
            let distance = (low_bits << 8) + usize::from(*input.split_off_first()?) + 1;
            let start = output.len().checked_sub(distance)?;
            // One by one, since a run may repeat bytes that it has only just written.
            for index in start..start + kind + usize::from(extra) + 2 {
                output.push(output[index]);
            }
        }
        if output.len() > length {
            return None;
        }
    }
    (output.len() == length).then_some(output)
}

//! Kubernetes quantities.

/// A quantity such as 10Gi.
pub fn bytes(quantity: &str) -> Option<f64> {
    if let Ok(plain) = quantity.parse() {
        return Some(plain);
    }
    let (number, suffix) = quantity.split_at(quantity.find(char::is_alphabetic).unwrap_or(quantity.len()));
    let (unit, base) = suffix
        .strip_suffix('i')
        .map_or((suffix, 1000f64), |unit| (unit, 1024f64));
    let power = ["", "K", "M", "G", "T", "P", "E"]
        .iter()
        .position(|known| known.eq_ignore_ascii_case(unit))?;
    Some((number.parse::<f64>().ok()? * base.powi(if suffix == "m" { -1 } else { power as i32 })).round())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_compare_across_units() {
        assert_eq!(bytes("1.5Gi"), bytes("1536Mi"));
        assert_eq!(bytes("2k"), Some(2000.0));
        assert_eq!(bytes("1181116006400m"), bytes("1.1Gi"));
    }
}

//! Kubernetes quantities.
//!
//! The `kube_quantity` crate would change what `spec.config` means: it refuses `256mi`, and takes a bare
//! `Mi` for 0, which as `maxmemory` is no limit.

/// By power of 1000, or of 1024 if an `i` follows.
const PREFIXES: [&str; 7] = ["", "K", "M", "G", "T", "P", "E"];
const MILLI: &str = "m";

/// A quantity such as 10Gi. Case is ignored, except that `m` alone is a thousandth.
pub fn bytes(quantity: &str) -> Option<f64> {
    if let Ok(plain) = quantity.parse() {
        return Some(plain);
    }
    let (number, suffix) = quantity.split_at(quantity.find(char::is_alphabetic).unwrap_or(quantity.len()));
    Some((number.parse::<f64>().ok()? * multiplier(suffix)?).round())
}

fn multiplier(suffix: &str) -> Option<f64> {
    let (prefix, base) = suffix
        .strip_suffix('i')
        .map_or((suffix, 1000f64), |prefix| (prefix, 1024f64));
    let power = PREFIXES
        .iter()
        .position(|known| known.eq_ignore_ascii_case(prefix))?;
    Some(base.powi(if suffix == MILLI { -1 } else { power as i32 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_compare_across_units() {
        assert_eq!(bytes("1.5Gi"), bytes("1536Mi"));
        assert_eq!(bytes("2k"), Some(2000.0));
        assert_eq!(bytes("1181116006400m"), bytes("1.1Gi"));
        assert_eq!(bytes("1e9"), bytes("1G"));
        assert_eq!(bytes("256mi"), bytes("256Mi"));
        assert_eq!(bytes("1Ei"), bytes("1024Pi"));
    }

    #[test]
    fn other_text_is_no_quantity() {
        for text in ["", "Mi", "-", "1 Gi", "1gb", "1é", "é1"] {
            assert_eq!(bytes(text), None, "{text}");
        }
    }
}

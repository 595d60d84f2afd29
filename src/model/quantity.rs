//! Kubernetes quantities.

use kube_quantity::ParsedQuantity;

/// A quantity such as 10Gi or 1e9. The library takes the `E` of exabytes for an exponent, and refuses those.
pub fn bytes(quantity: &str) -> Option<f64> {
    // The library takes a bare `Mi` for 0, which as `maxmemory` is no limit.
    if !quantity.contains(|letter: char| letter.is_ascii_digit()) {
        return None;
    }
    let parsed = ParsedQuantity::try_from(quantity).ok()?;
    parsed.to_bytes_f64().map(f64::round)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_compare_across_units() {
        assert_eq!(bytes("1.5Gi"), Some(1536.0 * 1024.0 * 1024.0));
        assert_eq!(bytes("2k"), Some(2000.0));
        assert_eq!(bytes("1e9"), Some(1e9));
        assert_eq!(bytes("1181116006400m"), bytes("1.1Gi"));
    }

    #[test]
    fn every_unit_up_to_petabytes_is_read() {
        for (power, prefix) in (1..).zip(["K", "M", "G", "T", "P"]) {
            assert_eq!(
                bytes(&format!("2{prefix}i")),
                Some(2.0 * 1024f64.powi(power)),
                "{prefix}i"
            );
            let prefix = prefix.replace('K', "k");
            assert_eq!(
                bytes(&format!("2{prefix}")),
                Some(2.0 * 1000f64.powi(power)),
                "{prefix}"
            );
        }
    }

    #[test]
    fn other_text_is_no_quantity() {
        for text in ["", "Mi", "-", "1 Gi", "1gb", "1é", "é1", "1e999"] {
            assert_eq!(bytes(text), None, "{text}");
        }
    }
}

//! A node's version of Valkey, and what depends on it.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let mut numbers = text.split(['.', '-']).map(|number| number.parse().ok());
        Some(Version(numbers.next()??, numbers.next()??, numbers.next()??))
    }

    /// Whether it reads only 255 bytes of a certificate's common name. `start.sh` has the same list.
    pub fn cuts_names(self) -> bool {
        matches!(self, Version(9, 0, ..=5) | Version(9, 1, ..=1))
    }

    /// The first release of its line without CVE-2026-56684, if this one has it.
    pub fn security_fix(self) -> Option<Version> {
        match self {
            Version(9, 0, ..5) => Some(Version(9, 0, 5)),
            Version(9, 1, 0) => Some(Version(9, 1, 1)),
            _ => None,
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn each_line_has_its_own_fixes() {
        for (text, cuts_names, fix) in [
            ("9.0.4", true, Some("9.0.5")),
            ("9.0.5", true, None),
            ("9.0.6", false, None),
            ("9.1.0", true, Some("9.1.1")),
            ("9.1.1", true, None),
            ("9.1.10", false, None),
            ("9.2.0-rc1", false, None),
        ] {
            let version = Version::parse(text).unwrap();
            assert_eq!(version.cuts_names(), cuts_names, "{text}");
            assert_eq!(
                version.security_fix().map(|fix| fix.to_string()).as_deref(),
                fix,
                "{text}"
            );
        }
    }
}

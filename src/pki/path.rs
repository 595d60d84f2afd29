//! Searches for a path from a leaf to a trusted root, with bounded work.

use jiff::Timestamp;

use super::certificate::Certificate;
use super::problem::{Problem, ProblemKind};
use super::rules::{self, Purpose, refuse};
use super::signature::{self, Signature};

/// Certificates on a path, leaf and root included.
pub const MAX_CHAIN_LENGTH: usize = 10;
/// Cross-signed CAs can form exponentially many paths.
const MAX_SIGNATURE_CHECKS: usize = 100;

pub(super) type Path<'a> = Vec<&'a Certificate>;

pub(super) enum Failure<'a> {
    Refused(Problem),
    /// No root was reached. This is the longest path that was found.
    Incomplete(Path<'a>),
}

/// The first acceptable path, from leaf to root. Like OpenSSL it tries roots before intermediates.
/// The result does not depend on the order of either.
pub(super) fn find<'a>(
    leaf: &'a Certificate,
    intermediates: &[&'a Certificate],
    roots: &[&'a Certificate],
    purpose: Purpose,
    now: Timestamp,
) -> Result<Path<'a>, Failure<'a>> {
    let mut path = vec![leaf];
    if leaf.is_root() {
        if signature::verify(leaf, leaf) == Signature::Bad {
            return Err(Failure::Refused(refuse(
                ProblemKind::Untrusted,
                leaf,
                "names itself as its issuer but did not sign itself, and Valkey will not look \
                 for a CA of the same name. Have it reissued with a subject other than its CA's.",
            )));
        }
        if !roots.iter().any(|root| root.der == leaf.der) {
            return Err(Failure::Incomplete(path));
        }
        rules::check(&path, purpose, now).map_err(Failure::Refused)?;
        return Ok(path);
    }
    let mut search = Search {
        intermediates,
        roots,
        purpose,
        now,
        checks_left: MAX_SIGNATURE_CHECKS,
        longest: path.clone(),
        refusal: None,
        obstacle: None,
    };
    if search.extend(&mut path) {
        return Ok(path);
    }
    Err(match search.refusal.or(search.obstacle) {
        Some(problem) => Failure::Refused(problem),
        None => Failure::Incomplete(search.longest),
    })
}

struct Search<'a, 'pool> {
    intermediates: &'pool [&'a Certificate],
    roots: &'pool [&'a Certificate],
    purpose: Purpose,
    now: Timestamp,
    checks_left: usize,
    longest: Path<'a>,
    /// What was wrong with a complete path.
    refusal: Option<Problem>,
    /// What kept a path from being completed.
    obstacle: Option<Problem>,
}

impl<'a> Search<'a, '_> {
    /// Completes `path`, or leaves it as it was.
    fn extend(&mut self, path: &mut Path<'a>) -> bool {
        let Some(&child) = path.last() else {
            return false;
        };
        if path.len() > self.longest.len() {
            self.longest = path.clone();
        }
        for (pool, is_root) in [(self.roots, true), (self.intermediates, false)] {
            for issuer in self.candidates(pool, child, path) {
                if let Some(problem) = self.exceeded_limit(path) {
                    self.obstacle = Some(problem);
                    return false;
                }
                if !self.has_signed(issuer, child) {
                    continue;
                }
                path.push(issuer);
                if (is_root && self.accepts(path)) || (!is_root && self.extend(path)) {
                    return true;
                }
                path.pop();
            }
        }
        false
    }

    fn candidates(&self, pool: &[&'a Certificate], child: &Certificate, path: &Path) -> Path<'a> {
        let mut found = pool.to_vec();
        found.retain(|c| c.looks_like_issuer_of(child) && path.iter().all(|on| on.der != c.der));
        found.sort_by_cached_key(|c| c.preference(self.now));
        found.dedup_by_key(|c| &c.der);
        found
    }

    fn exceeded_limit(&self, path: &Path) -> Option<Problem> {
        let predicate = if path.len() >= MAX_CHAIN_LENGTH {
            format!(
                "has a chain of more than {MAX_CHAIN_LENGTH} certificates, which is the limit. \
                 Have it issued by a CA nearer the root."
            )
        } else if self.checks_left == 0 {
            format!(
                "has too many possible issuers: {MAX_SIGNATURE_CHECKS} signature checks, the \
                 limit, found no path. Remove the CA certificates that it does not need."
            )
        } else {
            return None;
        };
        Some(refuse(ProblemKind::TooLarge, path[0], &predicate))
    }

    fn has_signed(&mut self, issuer: &Certificate, child: &Certificate) -> bool {
        self.checks_left -= 1;
        let problem = match signature::verify(child, issuer) {
            Signature::Good => return true,
            Signature::Bad => return false,
            Signature::Weak => refuse(
                ProblemKind::WeakKey,
                child,
                "is signed with SHA-1 or MD5, which Valkey refuses. Have it reissued with SHA-256.",
            ),
            Signature::Unsupported => rules::check_key_strength(issuer).err().unwrap_or(refuse(
                ProblemKind::Unparsable,
                child,
                "is signed with an algorithm that is not supported. Have it signed by an RSA, \
                 ECDSA P-256, P-384 or P-521, or Ed25519 key, with SHA-256, SHA-384 or SHA-512. \
                 An RSA-PSS salt must be as long as the hash.",
            )),
        };
        self.obstacle.get_or_insert(problem);
        false
    }

    fn accepts(&mut self, path: &Path) -> bool {
        let verdict = check_unambiguous(path).and(rules::check(path, self.purpose, self.now));
        let Err(problem) = verdict else {
            return true;
        };
        // A path that only needs time is the best news.
        let comes_sooner = |known: &Problem| match (problem.valid_from, known.valid_from) {
            (Some(new), Some(known)) => new < known,
            (new, _) => new.is_some(),
        };
        if self.refusal.as_ref().is_none_or(comes_sooner) {
            self.refusal = Some(problem);
        }
        false
    }
}

/// OpenSSL would skip to a root that looks like a lower certificate's issuer, and fail there.
fn check_unambiguous(path: &Path) -> Result<(), Problem> {
    let [lower @ .., _, root] = &path[..] else {
        return Ok(());
    };
    match lower.iter().find(|c| root.looks_like_issuer_of(c)) {
        Some(child) => Err(refuse(
            ProblemKind::Untrusted,
            child,
            "comes from an intermediate with the same subject as the root, and Valkey cannot \
             tell the two apart. Have it reissued with an authority key identifier.",
        )),
        None => Ok(()),
    }
}

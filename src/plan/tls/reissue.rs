//! Asks cert-manager to reissue a Certificate: once for each cause, and ever more slowly if causes keep coming.

use jiff::{SignedDuration, Timestamp};

use crate::model::reason::Reason;
use crate::model::state::Reissues;
use crate::model::time::{later, whole_seconds};
use crate::plan::snapshot::{Certificate, Snapshot};
use crate::plan::{Plan, Step};

/// So many reissues of one Certificate may follow each other at once. Each further one waits twice as long.
const PROMPT_REISSUES: u32 = 4;
const FIRST_DELAY: SignedDuration = SignedDuration::from_mins(1);
const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(30);
const COUNT_ANEW_AFTER: SignedDuration = SignedDuration::from_hours(2);

/// Why a certificate should be reissued.
pub struct Cause {
    /// The same whenever the cause is.
    pub token: String,
    /// For a message, after "as".
    pub phrase: &'static str,
}

/// What every Certificate of ours needs in a pass.
pub fn tend(s: &Snapshot, certificate: &Certificate, cause: Option<Cause>, plan: &mut Plan) {
    if certificate.secret_is_unowned {
        plan.stage([Step::AdoptSecret {
            certificate: certificate.name.clone(),
        }]);
    }
    if let Some(cause) = cause
        && !certificate.is_issuing()
        && certificate.reissued_for.as_ref() != Some(&cause.token)
    {
        request(s.now, &certificate.name, cause, plan);
    }
}

fn request(now: Timestamp, name: &str, Cause { token, phrase }: Cause, plan: &mut Plan) {
    let reissues = &mut plan.state.reissues;
    reissues.retain(|_, past| now < later(past.at, COUNT_ANEW_AFTER));
    let past = reissues.entry(name.to_owned()).or_default();
    // The same cause again is a request that did not get through.
    if past.cause != token {
        let due = next_reissue(past);
        if now < due {
            plan.problems.push(Reason::ReissueDelayed.note(format!(
                "Certificate {name} should be reissued, as {phrase}. That has happened {} times in a row, \
                 so the next waits until {due}. Check that the issuer signs with one CA.",
                past.count
            )));
            return plan.wake_by(now, due);
        }
        *past = Reissues {
            count: past.count.saturating_add(1),
            cause: token.clone(),
            at: whole_seconds(now),
        };
    }
    let step = Step::Reissue {
        certificate: name.to_owned(),
        cause: token,
    };
    let note = Reason::ReissueRequested.note(format!("Asked cert-manager to reissue {name}, as {phrase}."));
    plan.stage([step.announced(note)]);
}

fn next_reissue(past: &Reissues) -> Timestamp {
    let Some(doublings) = past.count.checked_sub(PROMPT_REISSUES) else {
        return past.at;
    };
    let delay = FIRST_DELAY.saturating_mul(2i32.saturating_pow(doublings));
    later(past.at, delay.min(LONGEST_DELAY))
}

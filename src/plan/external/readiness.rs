//! What must hold before entrances are made.

use super::{entrances, locks};
use crate::api::External;
use crate::model::reason::Reason;
use crate::model::state::StoredState;
use crate::pki;
use crate::plan::Plan;
use crate::plan::snapshot::{Member, Snapshot};

const MOST_NAMES_LISTED: usize = 8;

/// If not, the plan says what is missing.
pub fn is_ready_for(s: &Snapshot, block: &External, plan: &mut Plan) -> bool {
    let gateway = block.gateway_ref.as_ref();
    if let Some(Err(missing)) = gateway.and_then(|gateway| s.outside.gateways.get(gateway)) {
        plan.poll = true;
        plan.problems.push(missing.clone());
        return false;
    }
    let wanted = entrances::wanted(s);
    let hosts = Vec::from_iter(wanted.iter().map(|it| it.host(&s.spec.names, &block.domain)));
    if !are_served(s, &hosts, plan) {
        return false;
    }
    let is_locked = plan.state.formed && locks::are_in_place(s, &plan.state);
    if !is_locked {
        plan.progress_unless_told(
            Reason::Exposing,
            "Waiting for every node to answer, with the ports and logins of the spec, before it is exposed.",
        );
    }
    is_locked
}

/// Whether a client that verifies these names accepts every node. If not, the plan says what is missing.
pub fn are_served(s: &Snapshot, hosts: &[String], plan: &mut Plan) -> bool {
    if !s.spec.transport().has_tls() || have_reached_all(s, &plan.state, hosts) {
        return true;
    }
    let offered = s.valid_offer().filter(|_| s.spec.issuer().is_none());
    let missing = offered.map_or(Vec::new(), |offer| {
        pki::missing_names(&offer.identity.server, hosts)
    });
    if missing.is_empty() {
        plan.progress_unless_told(
            Reason::Exposing,
            "Waiting for every node to serve a certificate with the outside names.",
        );
    } else {
        let listed = missing[..missing.len().min(MOST_NAMES_LISTED)].join(", ");
        let more = match missing.len().saturating_sub(MOST_NAMES_LISTED) {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        plan.problems.push(Reason::NamesMissing.note(format!(
            "Outside access waits for a certificate that has {listed}{more}. Put one in the Secret; a wildcard will do."
        )));
    }
    false
}

fn have_reached_all(s: &Snapshot, state: &StoredState, hosts: &[String]) -> bool {
    let mut leaves = state.identities().map(|identity| &identity.server);
    let is_mounted =
        state.identity.is_some() && leaves.all(|leaf| pki::missing_names(leaf, hosts).is_empty());
    let is_ours = |fingerprint: &String| state.identities().any(|it| it.server.fingerprint == *fingerprint);
    let shows_one = |member: &Member| match &member.node {
        Ok(node) => node
            .served
            .as_ref()
            .is_some_and(|served| is_ours(&served.fingerprint)),
        Err(_) => !member.is_silent(),
    };
    is_mounted && s.holders().all(shows_one)
}

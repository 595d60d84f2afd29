//! Mends a storage class that has given no volume. Neither a claim nor a StatefulSet can change its class,
//! so both are made anew. The StatefulSet goes last, since it is what tells that work is left.

use crate::model::reason::Reason;
use crate::plan::snapshot::{Claims, Shard, Snapshot};
use crate::plan::{Plan, Step};

/// Returns whether that is under way. Where there may be data, `volumes` moves it instead.
pub fn replace_claims(s: &Snapshot, plan: &mut Plan) -> bool {
    let shards: Vec<_> = s
        .shards
        .iter()
        .filter_map(|shard| Some((shard, claims_of_other_class(shard)?)))
        .collect();
    if shards.is_empty() {
        return false;
    }
    let is_any_bound = shards.iter().any(|(_, claims)| !claims.bound.is_empty())
        || s.members().any(|member| member.has_bound_claim);
    if is_any_bound || plan.state.formed {
        return false;
    }
    plan.wait_for_nodes(
        Reason::UpdatingWorkloads.note("Making the volume claims anew, for their storage class."),
    );
    plan.stage(
        shards
            .into_iter()
            .flat_map(|(shard, claims)| take_down(shard, claims)),
    );
    true
}

fn claims_of_other_class(shard: &Shard) -> Option<&Claims> {
    shard.workload.as_ref()?.claims_of_other_class.as_ref()
}

fn take_down(shard: &Shard, claims: &Claims) -> Vec<Step> {
    let is_stopped =
        shard.members.is_empty() && shard.workload.as_ref().is_some_and(|workload| workload.observed);
    if shard.size() > 0 {
        vec![Step::ApplyShard {
            shard: shard.index,
            size: 0,
            new_template: false,
        }]
    } else if !is_stopped {
        Vec::new()
    } else if claims.unbound.is_empty() {
        vec![Step::DeleteShard { shard: shard.index }]
    } else {
        claims
            .unbound
            .iter()
            .map(|pod| Step::DropClaim { pod: pod.clone() })
            .collect()
    }
}

//! Tells from a Kubernetes node that it is being drained.

use k8s_openapi::api::core::v1::Node;

/// Kubernetes adds this taint a moment after a cordon, so the cordon itself counts as the taint.
pub const CORDON: &str = "node.kubernetes.io/unschedulable";

/// What autoscalers and termination handlers put on a node before they evict. Not all of them cordon it.
const TAINTS: [&str; 7] = [
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "ToBeDeletedByClusterAutoscaler",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/spot-itn",
    "aws-node-termination-handler/asg-lifecycle-termination",
    "aws-node-termination-handler/scheduled-maintenance",
];

pub fn taints_of(node: &Node) -> Vec<&'static str> {
    let Some(spec) = &node.spec else { return Vec::new() };
    let keeps_pods_off = |key: &&str| {
        spec.taints
            .iter()
            .flatten()
            .any(|taint| taint.key == *key && taint.effect != "PreferNoSchedule")
    };
    let cordon = (spec.unschedulable == Some(true)).then_some(CORDON);
    TAINTS.into_iter().filter(keeps_pods_off).chain(cordon).collect()
}

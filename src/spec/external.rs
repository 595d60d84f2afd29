//! `networking.external`, checked, and the entrances and names that follow from it.

use ipnet::IpNet;

use super::{Spec, invalid, metadata};
use crate::api::External;
use crate::model::external::Entrance;
use crate::model::reason::Note;

/// The block is stored beside the certificates, and copied to every Service.
const MOST_ANNOTATION_BYTES: usize = 16 << 10;

/// A Service that the API server refused, or that lacked a range, would leave a pod unreached or unguarded.
pub(super) fn check(written: &External) -> Result<External, Note> {
    let refused = |fault: String| {
        Err(invalid(format!(
            "spec.networking.external.{fault}. Outside access stays as it was."
        )))
    };
    let mut ranges = written.source_ranges.iter().flatten();
    if let Some(range) = ranges.find(|range| range.parse::<IpNet>().is_err()) {
        return refused(format!(
            "sourceRanges: {range:?} is no CIDR range; write it as 203.0.113.0/24"
        ));
    }
    let annotations = || written.service_annotations.iter().flatten();
    if annotations()
        .map(|(key, value)| key.len() + value.len())
        .sum::<usize>()
        > MOST_ANNOTATION_BYTES
    {
        return refused(format!(
            "serviceAnnotations: they take more than {} KiB; remove some",
            MOST_ANNOTATION_BYTES >> 10
        ));
    }
    if let Some((key, _)) = annotations().find(|(key, _)| !metadata::is_key(key)) {
        return refused(format!(
            "serviceAnnotations: {:.80} is no valid key, or has the operator's prefix valkey.io/; remove it",
            format!("{key:?}")
        ));
    }
    Ok(written.clone())
}

impl Spec {
    /// The block that entrances follow now, and the one that they are to follow.
    pub fn external_blocks(&self) -> impl Iterator<Item = &External> {
        self.exposed.iter().chain(self.external.iter().flatten())
    }

    /// Those of these shards and servers. Only a cluster's redirects and Sentinels send clients to a pod.
    pub fn entrances(
        &self,
        shards: impl Iterator<Item = u32>,
        pods: impl Iterator<Item = String>,
    ) -> Vec<Entrance> {
        let mut entrances = Vec::new();
        if self.is_cluster() {
            entrances.push(Entrance::AnyNode);
        } else {
            entrances.extend(shards.map(Entrance::Primary));
            entrances.extend(self.sentinel.is_some().then_some(Entrance::Sentinels));
        }
        if self.is_cluster() || self.sentinel.is_some() {
            entrances.extend(pods.map(Entrance::Pod));
        }
        entrances
    }

    /// All that the spec can lead to, from this many shards.
    pub fn possible_entrances(&self, shards: u32) -> Vec<Entrance> {
        let servers = self
            .possible_pods(shards)
            .filter(|pod| self.names.place_of(pod).is_some());
        self.entrances(0..shards.max(self.shards), servers)
    }

    /// What the certificate needs for them. With wildcards, scaling changes none of these.
    pub fn outside_names(&self, shards: u32, with_wildcards: bool) -> Vec<String> {
        let mut outside = Vec::new();
        for External { domain, .. } in self.external_blocks() {
            for entrance in self.possible_entrances(shards) {
                let host = entrance.host(&self.names, domain);
                outside.push(if with_wildcards && host != *domain {
                    format!("*.{domain}")
                } else {
                    host
                });
            }
        }
        // In an order that stays when one block takes the other's place.
        outside.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        outside.dedup();
        outside
    }
}

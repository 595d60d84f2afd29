//! Which node gets each key of a restore.

use crc_fast::CrcAlgorithm;

use super::manifest::Manifest;
use crate::api::ResourceKind;
use crate::model::job::{KeyRanges, Order};
use crate::topology::cluster::SLOT_COUNT;

/// Nodes are given by their place in the order.
pub enum Placement {
    OneNode,
    /// Each file of a pool's backup goes to the shard that it came from.
    FileByFile,
    /// The node of each slot.
    BySlot(Vec<usize>),
}

impl Placement {
    /// `manifest` is `None` for a lone RDB file, or a running server.
    pub fn of(order: &Order, manifest: Option<&Manifest>) -> Result<Placement, String> {
        let shards = order.nodes.len();
        let is_like_it = |manifest: &Manifest| {
            let source = manifest.source.as_ref();
            source.is_none_or(|source| source.kind == ResourceKind::ValkeyPool)
                && manifest.shards.len() == shards
        };
        if shards == 1 {
            Ok(Placement::OneNode)
        } else if order.resource.kind.is_cluster() {
            Ok(Placement::BySlot(owners(order)))
        } else if manifest.is_some_and(is_like_it) {
            Ok(Placement::FileByFile)
        } else {
            Err(format!(
                "A pool's clients choose the shard of each key, so a ValkeyPool of {shards} shards takes only the \
                 backup of one with {shards} shards. Set shards to match the backup, or restore into a Valkey or a \
                 ValkeyCluster."
            ))
        }
    }

    pub fn node_of(&self, file: usize, key: &[u8]) -> usize {
        match self {
            Placement::OneNode => 0,
            Placement::FileByFile => file,
            Placement::BySlot(owners) => owners[slot_of(key) as usize],
        }
    }

    /// A function may be called on any key, so in a cluster every node needs it.
    pub fn gets_libraries_of(&self, file: usize, node: usize) -> bool {
        !matches!(self, Placement::FileByFile) || file == node
    }
}

fn owners(order: &Order) -> Vec<usize> {
    let owner = |slot| {
        let mut nodes = order.nodes.iter();
        nodes.position(|node| node.ranges.as_ref().is_some_and(|ranges| contains(ranges, slot)))
    };
    // A node refuses a key that is not its own, so a slot with no owner cannot go unnoticed.
    (0..SLOT_COUNT).map(|slot| owner(slot).unwrap_or(0)).collect()
}

/// A node may still hold keys of slots that it has just given away. They are stale, and another file has them.
pub fn is_stray(slots_of_file: Option<&KeyRanges>, key: &[u8]) -> bool {
    slots_of_file.is_some_and(|ranges| !contains(ranges, slot_of(key)))
}

fn contains(ranges: &KeyRanges, slot: u32) -> bool {
    ranges
        .iter()
        .any(|(first, last)| (*first..=*last).contains(&slot))
}

pub fn slot_of(key: &[u8]) -> u32 {
    let hashed = hash_tag(key).unwrap_or(key);
    crc_fast::checksum(CrcAlgorithm::Crc16Xmodem, hashed) as u32 % SLOT_COUNT
}

/// What stands between the first `{` and the next `}`, unless that is nothing.
fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[key.iter().position(|byte| *byte == b'{')? + 1..];
    let tag = &rest[..rest.iter().position(|byte| *byte == b'}')?];
    (!tag.is_empty()).then_some(tag)
}

//! A Valkey and a ValkeyPool, both named `c` like the harness's cluster.

use serde_json::{Value, json};

use crate::harness::*;

pub const VALKEYS: &str = "/apis/valkey.io/v1alpha1/namespaces/shop/valkeys";
pub const VALKEY: &str = "/apis/valkey.io/v1alpha1/namespaces/shop/valkeys/c";
pub const POOLS: &str = "/apis/valkey.io/v1alpha1/namespaces/shop/valkeypools";
pub const POOL: &str = "/apis/valkey.io/v1alpha1/namespaces/shop/valkeypools/c";

/// Settled, with one replica. Its second pod is the primary.
pub fn valkey() -> Value {
    let node = |pod, role| json!({"pod": pod, "shard": 0, "role": role, "fingerprint": OLD, "notAfter": in_days(60)});
    let changes = [
        ("/kind", json!("Valkey")),
        ("/status/readyShards", json!(1)),
        ("/status/updated", json!("2/2")),
        ("/status/primary", json!("valkey-c-1")),
        (
            "/status/nodes",
            json!([node("valkey-c-0", "replica"), node("valkey-c-1", "primary")]),
        ),
    ];
    let mut valkey = with(cluster(), changes);
    valkey["spec"].as_object_mut().unwrap().remove("shards");
    valkey
}

/// With the cluster's pods and roles.
pub fn pool() -> Value {
    let shard = |index: u32| json!({"index": index, "primary": format!("valkey-c-{index}-{index}"), "service": format!("valkey-c-{index}-client")});
    with(
        cluster(),
        [
            ("/kind", json!("ValkeyPool")),
            ("/status/shards", json!([shard(0), shard(1)])),
        ],
    )
}

/// A world with all three CRDs, in which only this path has a resource. Reads go through the story, and a
/// patch gives its start.
pub fn world_with(path: &str, story: &[Value]) -> World {
    let world = World::new();
    for method in ["GET", "PATCH"] {
        for other in [CLUSTER, VALKEY, POOL] {
            world.on(method, other, [failure(404, "\"c\" not found")]);
        }
    }
    world.on("GET", path, story.to_vec());
    world.on("PATCH", path, [story[0].clone()]);
    world
}

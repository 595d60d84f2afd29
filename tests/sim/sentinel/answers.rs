//! What a Sentinel answers the operator, and what the real parser makes of that.

use std::collections::BTreeMap;

use redis::Value;
use valkey_tls_operator::model::command::Command;
use valkey_tls_operator::model::node::Node;
use valkey_tls_operator::plan::snapshot::{self, Member, REFUSES};
use valkey_tls_operator::topology::sentinel::{self, View};
use valkey_tls_operator::topology::values::Answers;

use super::watch::{Entry, Watch};
use super::{NO_SHARD, Sentinel, is_sentinel};
use crate::certificates::index;
use crate::kubernetes::{Damage, Pod, StatefulSet};
use crate::observe::{pod_inputs, workload};
use crate::world::{SECOND, World};

type Fields = Vec<(&'static str, String)>;

impl World {
    /// `pods` and `set` are as the operator's caches have them. The views are by pod.
    pub fn ask_sentinels(
        &self,
        pods: &[Pod],
        set: Option<&StatefulSet>,
        shards: u32,
    ) -> (snapshot::Sentinels, BTreeMap<String, View>) {
        let own = || pods.iter().filter(|pod| is_sentinel(pod.place));
        let size = set.map_or(0, |set| set.size);
        let count = own().map(|pod| pod.place.1 + 1).fold(size, u32::max);
        let mut views = BTreeMap::new();
        let member = |ordinal: u32| {
            let (pod, name) = (
                own().find(|pod| pod.place.1 == ordinal),
                self.name_of((NO_SHARD, ordinal)),
            );
            let node = self.ask_sentinel(pod, &name, shards).map(|(node, view)| {
                views.insert(name.clone(), view);
                node
            });
            let pod = pod.map(|pod| pod.as_observed(set));
            Member {
                node,
                ..Member::unasked(name, NO_SHARD, ordinal, pod)
            }
        };
        let sentinels = snapshot::Sentinels {
            workload: set.map(workload),
            members: (0..count).map(member).collect(),
            pod_inputs: pod_inputs(self.kubernetes.wanted_template),
        };
        (sentinels, views)
    }

    fn ask_sentinel(&self, pod: Option<&Pod>, name: &str, shards: u32) -> Result<(Node, View), String> {
        let pod = pod.ok_or("it is not running")?;
        let mut running = self.sentinels.running.iter();
        let sentinel = match running.find(|sentinel| Some(sentinel.ip) == pod.reported_ip) {
            Some(sentinel) if self.operator_reaches_sentinel(sentinel) => sentinel,
            None if self.is_answered_for(pod) => return Err(REFUSES.into()),
            _ => return Err("no answer".into()),
        };
        let questions = sentinel::questions(&self.spec.names, shards);
        let answer = |question: Command| {
            let answer = self.answer_as_sentinel(sentinel, &question);
            (question, answer)
        };
        let answers: Answers = questions.into_iter().map(answer).collect();
        let (mut node, view) = sentinel::describe(&answers, &self.spec.names, shards, name)?;
        node.served = sentinel.loaded.as_ref().map(|tls| self.served(tls));
        Ok((node, view))
    }

    /// The operator sends its password only to a leaf that it knows.
    pub fn operator_reaches_sentinel(&self, sentinel: &Sentinel) -> bool {
        let (k, offered) = (&self.kubernetes, self.pki.source);
        let knows =
            |leaf: usize| Some(leaf) == offered || k.state.deployed.iter().any(|known| index(known) == leaf);
        let expects_tls = match k.damage {
            Some(Damage::Deleted | Damage::StateGarbled) if self.spec.tls.is_some() => true,
            _ => k.state.transport.is_some_and(|transport| transport.bus_tls),
        };
        sentinel.reach.cut_off_until.max(sentinel.hidden_until) <= self.now
            && expects_tls == sentinel.loaded.is_some()
            && sentinel.loaded.as_ref().is_none_or(|tls| knows(tls.server))
    }

    fn answer_as_sentinel(&self, sentinel: &Sentinel, question: &Command) -> Result<Value, String> {
        let names = &self.spec.names;
        let words: Vec<&str> = question.words().iter().map(String::as_str).collect();
        let (subject, monitored) = match words[..] {
            ["INFO", "server"] => return Ok(text(self.sentinel_info(sentinel))),
            ["SENTINEL", "MYID"] => return Ok(text(names.sentinel_id(&self.name_of(sentinel.place)))),
            ["SENTINEL", subject, monitored] => (subject, monitored),
            _ => panic!("nothing in the model calls for {question}"),
        };
        let mut watches = sentinel.watches.iter();
        let (_, watch) = watches
            .find(|(shard, _)| names.monitored(**shard) == monitored)
            .ok_or("ERR No such master with that name")?;
        let list = |entries: &[Entry], fields: fn(&World, &Entry) -> Fields| {
            Value::Array(entries.iter().map(|entry| map(fields(self, entry))).collect())
        };
        Ok(match subject {
            "PRIMARY" => map(self.primary_fields(watch)),
            "GET-PRIMARY-ADDR-BY-NAME" => {
                let port = sentinel.briefing.wire.transport.bus_port();
                let host = names.pod_host(&self.name_of(watch.named()));
                Value::Array(vec![text(host), text(port.to_string())])
            }
            "REPLICAS" => list(&watch.replicas, World::replica_fields),
            "SENTINELS" => list(&sentinel.fellows, |world, fellow| {
                world.fields(fellow, "sentinel")
            }),
            _ => panic!("nothing in the model calls for {question}"),
        })
    }

    fn sentinel_info(&self, sentinel: &Sentinel) -> String {
        format!(
            "valkey_version:9.1.1\r\nrun_id:p{}\r\nuptime_in_seconds:{}\r\nconfig_file:/run/sentinel/{}\r\n",
            sentinel.process,
            (self.now - sentinel.started) / SECOND,
            sentinel.briefing.file_name()
        )
    }

    fn primary_fields(&self, watch: &Watch) -> Fields {
        let flags = [
            Some("master"),
            watch.is_agreed_down.then_some("o_down"),
            watch.failover.map(|_| "failover_in_progress"),
        ];
        let mut fields = self.fields(
            &watch.primary,
            &Vec::from_iter(flags.into_iter().flatten()).join(","),
        );
        fields.extend([
            ("down-after-milliseconds", watch.down_after.to_string()),
            ("config-epoch", watch.epoch.to_string()),
            ("quorum", watch.quorum.to_string()),
            ("failover-timeout", watch.failover_timeout.to_string()),
        ]);
        fields
    }

    fn replica_fields(&self, replica: &Entry) -> Fields {
        let mut fields = self.fields(replica, "slave");
        fields.extend([
            ("master-link-down-time", replica.report.link_down_for.to_string()),
            ("slave-priority", "100".into()),
            ("slave-repl-offset", replica.report.offset.to_string()),
        ]);
        fields
    }

    /// Those that every kind of entry has.
    fn fields(&self, entry: &Entry, flags: &str) -> Fields {
        let (names, pod) = (&self.spec.names, self.name_of(entry.place));
        let run_id = match entry.report.from {
            _ if is_sentinel(entry.place) => format!("id-{}", entry.place.1),
            Some(process) => format!("p{process}"),
            None => String::new(),
        };
        let down = if entry.is_down { "s_down," } else { "" };
        let disconnected = if entry.connection.is_none() {
            ",disconnected"
        } else {
            ""
        };
        let role = if entry.report.is_primary {
            "master"
        } else {
            "slave"
        };
        let silence = entry.silence(self.now);
        // A new entry counts as answered at the moment when it was made.
        let answered_ago = silence + if entry.has_answered { SECOND } else { 0 };
        let mut fields = vec![
            ("ip", names.pod_host(&pod)),
            ("runid", run_id),
            ("flags", format!("{down}{flags}{disconnected}")),
            (
                "link-pending-commands",
                u8::from(entry.is_blocked && entry.connection.is_some()).to_string(),
            ),
            ("last-ping-sent", silence.to_string()),
            ("last-ok-ping-reply", answered_ago.to_string()),
        ];
        fields.extend(
            entry
                .down_for(self.now)
                .map(|time| ("s-down-time", time.to_string())),
        );
        if !is_sentinel(entry.place) {
            fields.push(("role-reported", role.into()));
        }
        fields
    }
}

fn text(text: String) -> Value {
    Value::BulkString(text.into())
}

fn map(fields: Fields) -> Value {
    let pairs = fields.into_iter().flat_map(|(name, value)| [name.into(), value]);
    Value::Array(pairs.map(text).collect())
}

//! Carries out the operator's transactions, command by command.

use std::net::Ipv4Addr;

use valkey_tls_operator::model::command::Command;
use valkey_tls_operator::model::names::REPLICATED_USER;

use super::Upstream;
use crate::valkey::Outcome;
use crate::world::{DAY, Ms, World};

impl World {
    pub fn transact(&mut self, pod: &str, commands: &[Command]) -> Outcome {
        let at = self.connected(pod)?;
        let words = |command| Command::words(command).iter().map(String::as_str).collect();
        let commands: Vec<Vec<&str>> = commands.iter().map(words).collect();
        let [first, queued @ .., last] = &commands[..] else {
            panic!("the model takes only transactions: {commands:?}");
        };
        assert_eq!((first[0], last[0]), ("MULTI", "EXEC"));
        for command in queued {
            self.execute(at, command);
        }
        self.stir_bus();
        Ok(())
    }

    /// `CLIENT KILL TYPE normal`
    pub fn close_clients(&mut self, at: usize) {
        self.servers[at].plain.has_clients = false;
        self.close_links_of_sentinels(self.servers[at].process);
    }

    fn execute(&mut self, at: usize, command: &[&str]) {
        let node = &mut self.servers[at].plain;
        match command {
            ["REPLICAOF", "NO", "ONE"] => {
                self.check_takeover(at);
                self.stop_following(at);
            }
            ["REPLICAOF", ip, port] => {
                let [.., ip] = ip.parse::<Ipv4Addr>().unwrap().octets();
                if let Some(source) = self.server_with_ip(ip) {
                    self.note_demotion(at, source);
                }
                self.follow_address(at, (Upstream::Address(ip), port.parse().unwrap()));
            }
            ["CLIENT", "PAUSE", time, "WRITE"] => {
                assert!(
                    time.parse::<Ms>().unwrap() > 1000 * DAY,
                    "no pause runs out in the model"
                );
                node.is_paused = true;
            }
            ["CLIENT", "UNPAUSE"] => (node.is_paused, node.held_until) = (false, 0),
            ["CLIENT", "KILL", "TYPE", "normal"] => self.close_clients(at),
            ["CLIENT", "KILL", "TYPE", "pubsub"] => {}
            ["ACL", "SETUSER", REPLICATED_USER, "off"] => node.has_replicated_user = true,
            ["ACL", "DELUSER", REPLICATED_USER] => node.has_replicated_user = false,
            ["CONFIG", "REWRITE"] => {
                let has_user = node.has_replicated_user;
                self.write_config(self.servers[at].place, has_user);
            }
            ["CONFIG", "SET", settings @ ..] => {
                for setting in settings.chunks(2) {
                    match setting {
                        ["min-replicas-to-write", count] => node.min_replicas = count.parse().unwrap(),
                        ["min-replicas-max-lag", seconds] => node.max_lag = seconds.parse().unwrap(),
                        _ => panic!("nothing in the model calls for {setting:?}"),
                    }
                }
            }
            _ => panic!("nothing in the model calls for {command:?}"),
        }
    }
}

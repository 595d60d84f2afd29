//! How a server starts: a model of what `start.sh` adds to the real files, and Valkey's reading of them.

use valkey_tls_operator::model::names::{HELD_USER, InternalUser, replication_user};

use super::process::{Process, Surroundings};
use crate::checks::Rule;
use crate::valkey::Server;
use crate::world::{World, timestamp};

impl World {
    /// For a server that the model has just started.
    pub fn start_process(&mut self, at: usize) {
        let (server, mount) = (&self.servers[at], self.mount_of(at));
        let around = Surroundings {
            mount: &mount.texts,
            pki: &self.pki,
            now: self.now,
        };
        let (id, name) = (server.process, server.name());
        let process = start(server, &around).unwrap_or_else(|why| {
            self.fail(Rule::RendersAsMeant, format!("{name} does not start: {why}"));
            Process::new()
        });
        self.literal_mut().processes.insert(id, process);
        self.check_process(at, Rule::RendersAsMeant);
        self.check_acl(at);
    }
}

fn start(server: &Server, around: &Surroundings) -> Result<Process, String> {
    let mut process = Process::new();
    let conf = script_output(server, around)?;
    let lines: Vec<Vec<String>> = conf.lines().map(split).collect();
    // Valkey makes the users last, so they win over `requirepass`.
    let (users, settings): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line[0] == "user");
    for line in settings {
        let [name, value] = &line[..] else {
            return Err(format!("wrong number of arguments in {line:?}"));
        };
        process.set(name, value)?;
    }
    for line in users {
        process.set_user(&line[1], &borrowed(&line[2..]))?;
    }
    process.load_tls(around)?;
    process.has_idle_connection = !process.needs_certificate();
    // The script sends these once the data is loaded, which in the model takes no time.
    let commands = around.mount.get("default-user").map_or("", String::as_str);
    for line in commands.lines().filter(|line| !["MULTI", "EXEC"].contains(line)) {
        process.execute(&borrowed(&split(line)), around)?;
    }
    Ok(process)
}

/// For a version that cuts common names, and so keeps the padded users. The probe's users are left out.
fn script_output(server: &Server, around: &Surroundings) -> Result<String, String> {
    let file = |name: &str| around.mount.get(name).ok_or(format!("{name} is not mounted"));
    let shard = server.place.0;
    let mut conf = file("valkey.conf")?.clone();
    if let Some(time) = server.held {
        conf += &format!("user {HELD_USER}{} off\n", timestamp(time).as_second());
        conf += "min-replicas-to-write 1\nmin-replicas-max-lag 10\n";
    } else if server.is_replica() || server.owns_slots() {
        conf += &file("replication.conf")?.replace("@SHARD@", &shard.to_string());
    }
    if file("start.sh")?.contains("hides_users='true'") {
        conf += file("padded-users.conf")?;
    }
    conf += &format!("primaryuser {}\n", replication_user(shard));
    if server.held.is_some() || file("default-user").is_ok() {
        conf += &format!("user {}suffix on >random\n", InternalUser::Starter.name());
    }
    Ok(conf)
}

/// The words of a line. No text in the model needs an escape.
fn split(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    for (nth, part) in line.split('"').enumerate() {
        let is_quoted = nth % 2 == 1;
        if is_quoted {
            words.push(part.to_owned());
        } else {
            words.extend(part.split_whitespace().map(str::to_owned));
        }
    }
    words
}

fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

//! What we write and assume about settings, against a real valkey-server.

use std::collections::BTreeMap;

use valkey_tls_operator::render::valkey_conf::settings_file;
use valkey_tls_operator::spec::REFUSED_SETTINGS;

use crate::checked;
use crate::server::Server;

#[test]
fn any_text_stays_one_value() {
    let settings = [
        ("syslog-ident", "a\" \\ 'b' # \tc\u{e9}\\x41"),
        ("availability-zone", "\" maxclients \"1"),
        (
            "client-output-buffer-limit",
            "normal 1 2 3 slave 4 5 6 pubsub 7 8 9",
        ),
        ("shutdown-on-sigterm", "force failover"),
    ];
    let settings = BTreeMap::from(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let mut loaded = Server::start("quoting", &settings_file(&settings)).config();
    loaded.retain(|name, _| settings.contains_key(name));
    assert_eq!(loaded, settings);
}

#[test]
fn a_setting_counts_as_live_exactly_if_valkey_can_set_it() {
    let mut server = Server::start("live", "");
    for (name, value) in server
        .config()
        .into_iter()
        .filter(|(name, _)| !REFUSED_SETTINGS.contains(&name.as_str()))
    {
        let answer = redis::cmd("CONFIG")
            .arg("SET")
            .arg(&name)
            .arg(&value)
            .exec(&mut server.connection);
        let immutable = answer.is_err_and(|error| error.to_string().contains("immutable"));
        let config = checked(&format!("{{shards: 1, config: {{{name}: x}}}}"))
            .config
            .unwrap();
        assert_eq!(config.live.is_empty(), immutable, "{name}");
    }
}

/// Valkey checks a node's name by the rule with which it reads `nodes.conf`, but for the file's own separators.
#[test]
fn a_value_is_refused_exactly_if_it_would_break_the_nodes_file() {
    let mut server = Server::start("aux", "");
    for character in ' '..='~' {
        let value = format!("a{character}b");
        let mut set = redis::cmd("CONFIG");
        set.arg("SET").arg("cluster-announce-human-nodename").arg(&value);
        let is_safe = set.exec(&mut server.connection).is_ok() && !" ,=\"'".contains(character);
        for name in ["availability-zone", "cluster-announce-human-nodename"] {
            let spec = serde_json::json!({"shards": 1, "config": {name: value}});
            assert_eq!(
                checked(&spec.to_string()).config.is_ok(),
                is_safe,
                "{name}: {value}"
            );
        }
    }
}

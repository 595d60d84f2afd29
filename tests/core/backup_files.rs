//! RDB files, manifests and replication streams, against a real valkey-server and what releases have stored.

use std::collections::BTreeMap;
use std::io::Cursor;

use jiff::Timestamp;
use proptest::prelude::*;
use redis::Value;
use valkey_tls_operator::backup::manifest::{Manifest, ShardFile};
use valkey_tls_operator::backup::placement::{is_stray, slot_of};
use valkey_tls_operator::backup::rdb::{self, Key, Summary, Visitor};
use valkey_tls_operator::backup::retention::{Folder, prune};
use valkey_tls_operator::backup::stream::read_write;
use valkey_tls_operator::model::job::Source;

use crate::server::Server;

const OF_REDIS: &[u8] = include_bytes!("redis-7.0.rdb");
const DEBUG: &str = "enable-debug-command yes\n";

/// Keeps a file as the commands that restore it.
#[derive(Default)]
struct Commands {
    bytes: Vec<u8>,
    all: Vec<redis::Cmd>,
}

impl Visitor for Commands {
    const TAKES_KEYS: bool = true;

    fn bytes(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.bytes.extend(bytes);
        Ok(())
    }

    fn key(&mut self, key: Key) -> Result<(), String> {
        let (mut select, mut restore) = (redis::cmd("SELECT"), redis::cmd("RESTORE"));
        select.arg(key.database);
        restore
            .arg(key.name)
            .arg(key.expires_at.unwrap_or(0))
            .arg(key.payload)
            .arg("ABSTTL");
        self.all.extend([select, restore]);
        Ok(())
    }

    fn library(&mut self, code: &[u8]) -> Result<(), String> {
        self.all.push(
            redis::cmd("FUNCTION")
                .arg("LOAD")
                .arg("REPLACE")
                .arg(code)
                .clone(),
        );
        Ok(())
    }
}

struct Counting;

impl Visitor for Counting {
    const TAKES_KEYS: bool = false;

    fn bytes(&mut self, _: &[u8]) -> Result<(), String> {
        Ok(())
    }
}

fn count(file: &[u8]) -> Result<Summary, String> {
    rdb::read(&mut &*file, &mut Counting).map_err(|error| error.explain("It"))
}

fn run(server: &mut Server, line: &str) -> Value {
    let words: Vec<&str> = line.split(' ').collect();
    redis::cmd(words[0])
        .arg(&words[1..])
        .query(&mut server.connection)
        .unwrap()
}

fn text(server: &mut Server, line: &str) -> String {
    fn flat(value: Value) -> String {
        match value {
            Value::Array(items) => Vec::from_iter(items.into_iter().map(flat)).join(" "),
            other => redis::from_redis_value(other).unwrap(),
        }
    }
    flat(run(server, line))
}

fn restore(file: &[u8], server: &mut Server) -> Summary {
    let mut commands = Commands::default();
    // A small buffer, so that every length and string is split somewhere.
    let summary = rdb::read(&mut std::io::BufReader::with_capacity(7, file), &mut commands).unwrap();
    assert_eq!(commands.bytes, file);
    for command in commands.all {
        command.exec(&mut server.connection).unwrap();
    }
    run(server, "SELECT 0");
    summary
}

fn snapshot_of_every_type(name: &str) -> (Server, Vec<u8>) {
    let folder = std::env::temp_dir().join(format!("valkey-{name}-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    let config = format!("{DEBUG}dir {}\nmaxmemory-policy allkeys-lfu\n", folder.display());
    let mut server = Server::start(name, &config);
    let many = |item: fn(u32) -> String| Vec::from_iter((0..700).map(item)).join(" ");
    for line in [
        "SET string value".to_owned(),
        "SET -5 1".into(),
        "SET 30000 70000 PXAT 4102444800000".into(),
        format!("SET {} {}", "long-".repeat(90), "x".repeat(100_000)),
        "RPUSH small-list a b".into(),
        format!("RPUSH list {}", many(|n| format!("{n:040}"))),
        "SADD ints 1 2 3".into(),
        "SADD small-set a b".into(),
        format!("SADD set {}", many(|n| format!("m{n}"))),
        "ZADD small-zset 1.5 a -inf b".into(),
        format!("ZADD zset {}", many(|n| format!("{n}.25 m{n}"))),
        "HSET small-hash a 1".into(),
        format!("HSET hash {}", many(|n| format!("f{n} {n}"))),
        "HSET expiring-fields a 1 b 2".into(),
        "HPEXPIREAT expiring-fields 4102444800000 FIELDS 1 a".into(),
        "XADD stream 1-1 a 1".into(),
        "XADD stream 2-1 b 2".into(),
        "XGROUP CREATE stream group 0".into(),
        "XREADGROUP GROUP group consumer COUNT 1 STREAMS stream >".into(),
        "SELECT 9".into(),
        "SET string of-another-database".into(),
        "SELECT 0".into(),
    ] {
        run(&mut server, &line);
    }
    let library = "#!lua name=lib\nserver.register_function('one', function() return 1 end)";
    redis::cmd("FUNCTION")
        .arg("LOAD")
        .arg(library)
        .exec(&mut server.connection)
        .unwrap();
    run(&mut server, "SAVE");
    let file = std::fs::read(folder.join("dump.rdb")).unwrap();
    std::fs::remove_dir_all(folder).unwrap();
    (server, file)
}

#[test]
fn every_type_is_restored_as_it_was() {
    let (mut source, file) = snapshot_of_every_type("every-type");
    let mut target = Server::start("every-type-restored", DEBUG);
    assert_eq!(restore(&file, &mut target).keys, 16);
    assert_eq!(count(&file).unwrap().keys, 16);
    for question in [
        "DEBUG DIGEST",
        "PEXPIRETIME 30000",
        "HPEXPIRETIME expiring-fields FIELDS 2 a b",
        "XPENDING stream group",
        "FCALL one 0",
    ] {
        assert_eq!(
            run(&mut target, question),
            run(&mut source, question),
            "{question}"
        );
    }
}

#[test]
fn a_file_of_redis_7_is_restored() {
    let mut server = Server::start("of-redis", "");
    assert_eq!(restore(OF_REDIS, &mut server).keys, 8);
    for (question, answer) in [
        ("SORT set ALPHA", "a b"),
        ("SORT ints", "1 2 3"),
        ("LRANGE list 0 -1", "x y"),
        ("ZSCORE zset m", "1.5"),
        ("HGET hash f", "v"),
        ("XPENDING stream g", "1 1-1 1-1 c 1"),
        ("SELECT 3", "OK"),
        ("PEXPIRETIME 12345", "4102444800000"),
    ] {
        assert_eq!(text(&mut server, question), answer);
    }
}

#[test]
fn a_backup_of_format_1_opens_whole() {
    let read = |file: &str| {
        std::fs::read(format!(
            "{}/tests/core/backup-format-1/{file}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    };
    let manifest = Manifest::parse(&read("manifest.json")).unwrap();
    assert_eq!(manifest.source.unwrap().name, "c");
    assert_eq!(manifest.shards[1].slots, Some(vec![(8192, 16383)]));
    let mut server = Server::start("format-1", "");
    for shard in &manifest.shards {
        let file = read(&shard.file);
        let Summary { keys, crc64, .. } = restore(&file, &mut server);
        assert_eq!((shard.size, shard.keys), (Some(file.len() as u64), Some(keys)));
        assert_eq!(shard.crc64, Some(crc64));
    }
    for (question, answer) in [
        ("DBSIZE", "5"),
        ("GET {b}string", "value"),
        ("PEXPIRETIME {b}expiring", "4102444800000"),
        ("LRANGE {b}list 0 -1", "x y"),
        ("HPEXPIRETIME {a}hash FIELDS 2 f g", "4102444800000 -1"),
        ("XRANGE {a}stream - +", "1-1 f v"),
        ("FCALL one 0", "1"),
    ] {
        assert_eq!(text(&mut server, question), answer);
    }
}

#[test]
fn a_file_is_refused_wherever_it_is_cut_or_changed() {
    for at in 0..OF_REDIS.len() {
        let why = count(&OF_REDIS[..at]).unwrap_err();
        assert!(why.contains("ends too early"), "cut at {at}: {why}");
        let mut changed = OF_REDIS.to_vec();
        changed[at] ^= 0x10;
        assert!(count(&changed).is_err(), "changed at {at}");
    }
}

#[test]
fn nothing_after_a_file_is_read() {
    let mut stream = Cursor::new([OF_REDIS, b"*1\r\n"].concat());
    rdb::read(&mut stream, &mut Counting).unwrap();
    assert_eq!(stream.position(), OF_REDIS.len() as u64);
}

#[test]
fn a_newer_format_is_named() {
    let why = |file: &[u8]| count(file).unwrap_err();
    assert!(why(b"REDIS0012\xff").contains("newer format, RDB 12 of Redis 7.4"));
    assert!(why(b"VALKEY099\x63").contains("newer format, RDB 99"));
    assert!(why(b"VALKEY080\x63").contains("is damaged"));
    assert!(why(b"\x1f\x8b not an RDB file").contains("does not begin as an RDB file does"));
    let why = Manifest::parse(br#"{"format": 2, "shards": "whatever it has then"}"#).unwrap_err();
    assert!(why.contains("newer format, 2"), "{why}");
}

#[test]
fn a_manifest_by_hand_names_files_of_its_own_folder() {
    let parse = |file: &str| {
        Manifest::parse(format!(r#"{{"format": 1, "shards": [{{"file": "{file}"}}]}}"#).as_bytes())
    };
    assert_eq!(parse("export.rdb").unwrap().shards[0].file, "export.rdb");
    assert!(
        parse("../other/shard-0.rdb")
            .unwrap_err()
            .contains("its own folder")
    );
    assert!(Manifest::parse(br#"{"format": 1, "shards": []}"#).is_err());
}

proptest! {
    #[test]
    fn no_file_or_stream_causes_a_panic(at in 9..OF_REDIS.len(), junk in prop::collection::vec(any::<u8>(), 1..40)) {
        let file = [&OF_REDIS[..at], &junk].concat();
        let _ = rdb::read(&mut &*file, &mut Commands::default());
        let compressed_name = [b"REDIS0011\x00\xc3".as_slice(), &[junk.len() as u8, 60], &junk].concat();
        let _ = rdb::read(&mut &*compressed_name, &mut Commands::default());
        let _ = read_write(&mut &*[b"*1\r\n$".as_slice(), &junk].concat());
    }
}

#[test]
fn slots_are_those_of_valkey() {
    let nodes_file = std::env::temp_dir().join(format!("valkey-slots-{}.conf", std::process::id()));
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let config = format!(
        "cluster-enabled yes\nbind 127.0.0.1\ncluster-port {port}\ncluster-config-file {}\n",
        nodes_file.display()
    );
    let mut server = Server::start("slots", &config);
    for key in [
        "a",
        "user:1000",
        "{user}:1",
        "x{}y{z}",
        "x{{z}}",
        "}{a",
        "{a}{b}",
        "é",
    ] {
        assert_eq!(
            slot_of(key.as_bytes()).to_string(),
            text(&mut server, &format!("CLUSTER KEYSLOT {key}")),
            "{key}"
        );
    }
    std::fs::remove_file(nodes_file).unwrap();
    assert!(
        is_stray(Some(&vec![(0, 8191)]), b"a")
            && !is_stray(Some(&vec![(0, 8191)]), b"b")
            && !is_stray(None, b"a")
    );
}

#[test]
fn a_stream_is_relayed_by_whole_transactions_and_without_messages() {
    let packed = |lines: &[&str]| {
        let command = |line: &&str| {
            redis::Cmd::new()
                .arg(Vec::from_iter(line.split(' ')))
                .get_packed_command()
        };
        lines.iter().flat_map(command).collect::<Vec<u8>>()
    };
    let transaction = packed(&["multi", "SET a 1", "PUBLISH __sentinel__:hello x", "exec"]);
    let stream = [packed(&["PING"]), transaction.clone()].concat();
    let mut input = &*stream;
    let (ping, write) = (read_write(&mut input).unwrap(), read_write(&mut input).unwrap());
    assert_eq!((ping.replies, ping.bytes.len(), ping.length), (0, 0, 14));
    assert_eq!((write.replies, write.length), (3, transaction.len() as u64));
    assert_eq!(write.bytes, packed(&["multi", "SET a 1", "exec"]));
    for cut in 0..transaction.len() {
        assert!(read_write(&mut &transaction[..cut]).is_err(), "cut at {cut}");
    }
}

fn backup(uid: &str, second: i64) -> Manifest {
    Manifest {
        source: Some(Source {
            uid: uid.into(),
            ..Source::default()
        }),
        started_at: Timestamp::from_second(second).ok(),
        shards: vec![ShardFile {
            file: "shard-0.rdb".into(),
            ..ShardFile::default()
        }],
        ..Manifest::default()
    }
}

#[test]
fn retention_deletes_only_the_oldest_of_what_the_resource_wrote() {
    let whole = ["manifest.json", "shard-0.rdb"];
    let folders = BTreeMap::from([
        (
            "oldest",
            (
                vec!["manifest.json", "shard-0.rdb", "notes.txt"],
                Some(backup("ours", 1)),
            ),
        ),
        ("older", (whole.to_vec(), Some(backup("ours", 2)))),
        ("of-a-namesake", (whole.to_vec(), Some(backup("theirs", 0)))),
        ("of-a-later-format", (whole.to_vec(), None)),
        ("unfinished", (vec!["shard-0.rdb"], None)),
        ("by-hand", (vec!["shard-0.rdb", "export.rdb"], None)),
    ]);
    let folders = Vec::from_iter(folders.into_iter().map(|(path, (files, manifest))| Folder {
        path: path.into(),
        files: files.into_iter().map(String::from).collect(),
        manifest,
    }));

    let removed = |keep| {
        let removals = prune(&backup("ours", 3), &folders, keep).into_iter();
        Vec::from_iter(removals.map(|it| (it.paths.join(" "), it.kept_since.map(|at| at.as_second()))))
    };
    let oldest = ("oldest/manifest.json oldest/shard-0.rdb".to_owned(), Some(2));
    let older = ("older/manifest.json older/shard-0.rdb".to_owned(), Some(3));
    let unfinished = ("unfinished/shard-0.rdb".to_owned(), None);
    assert_eq!(removed(1), [oldest.clone(), older, unfinished.clone()]);
    assert_eq!(removed(2), [oldest, unfinished.clone()]);
    assert_eq!(removed(3), [unfinished]);
}

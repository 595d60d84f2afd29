//! Which files a backup's Job deletes once its own backup is complete.

use jiff::Timestamp;

use super::manifest::{self, Manifest};

/// One that lies beside the new backup's, in the resource's own.
pub struct Folder {
    pub path: String,
    /// The names of its files.
    pub files: Vec<String>,
    /// `None` if it has none, or one that cannot be read.
    pub manifest: Option<Manifest>,
}

/// Files of one folder that are to go.
#[derive(Debug, PartialEq)]
pub struct Removal {
    /// In this order: a manifest goes before its files, so that what is half deleted does not look whole.
    pub paths: Vec<String>,
    /// When the next backup after this one was started. `None` if this is no backup.
    pub kept_since: Option<Timestamp>,
}

/// Oldest first. `newest` was just made: it counts towards `keep`, and stays whatever the others' times are.
pub fn prune(newest: &Manifest, others: &[Folder], keep: usize) -> Vec<Removal> {
    let mut ours: Vec<(&Folder, &Manifest)> = others
        .iter()
        .filter_map(|folder| Some((folder, folder.manifest.as_ref()?)))
        .filter(|(_, manifest)| manifest.source.is_some() && manifest.source == newest.source)
        .collect();
    ours.sort_by_key(|(_, manifest)| manifest.started_at);
    let surplus = ours.len().saturating_sub(keep.saturating_sub(1));
    let successors = ours.iter().skip(1).map(|(_, manifest)| *manifest).chain([newest]);

    let mut removals = Vec::new();
    for ((folder, manifest), successor) in ours.iter().zip(successors).take(surplus) {
        let files = manifest.shards.iter().map(|shard| shard.file.as_str());
        removals.push(Removal {
            paths: paths_in(folder, [manifest::FILE].into_iter().chain(files)),
            kept_since: successor.started_at,
        });
    }
    removals.extend(
        others
            .iter()
            .filter(|folder| is_unfinished(folder))
            .map(|folder| Removal {
                paths: paths_in(folder, folder.files.iter().map(String::as_str)),
                kept_since: None,
            }),
    );
    removals
}

fn paths_in<'a>(folder: &Folder, files: impl Iterator<Item = &'a str>) -> Vec<String> {
    files.map(|file| format!("{}/{file}", folder.path)).collect()
}

/// What a Job leaves if it is killed just before it writes a manifest, or just after it has deleted one.
fn is_unfinished(folder: &Folder) -> bool {
    folder.files.iter().all(|file| manifest::is_shard_file(file))
}

//! Which files a backup's Job deletes once its own backup is complete.

use std::cmp::Reverse;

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

#[derive(Debug, Default, PartialEq)]
pub struct Pruning {
    /// In this order: a manifest goes before its files, so that what is half deleted does not look whole.
    pub paths: Vec<String>,
    /// When the oldest backup that stays was started. `None` if no backup goes.
    pub kept_since: Option<Timestamp>,
}

/// `newest` is the backup that was just made. It counts towards `keep`, and stays whatever the others' times are.
pub fn prune(newest: &Manifest, others: &[Folder], keep: usize) -> Pruning {
    let mut ours: Vec<(&Folder, &Manifest)> = others
        .iter()
        .filter_map(|folder| Some((folder, folder.manifest.as_ref()?)))
        .filter(|(_, manifest)| manifest.source.is_some() && manifest.source == newest.source)
        .collect();
    ours.sort_by_key(|(_, manifest)| Reverse(manifest.started_at));
    let (kept, surplus) = ours.split_at(ours.len().min(keep.saturating_sub(1)));

    let mut pruning = Pruning::default();
    for (folder, manifest) in surplus {
        let files = manifest.shards.iter().map(|shard| shard.file.as_str());
        let files = [manifest::FILE].into_iter().chain(files);
        pruning
            .paths
            .extend(files.map(|file| format!("{}/{file}", folder.path)));
    }
    for folder in others.iter().filter(|folder| is_unfinished(folder)) {
        let files = folder.files.iter();
        pruning
            .paths
            .extend(files.map(|file| format!("{}/{file}", folder.path)));
    }
    if !surplus.is_empty() {
        let starts = kept.iter().map(|(_, manifest)| manifest.started_at);
        pruning.kept_since = starts.chain([newest.started_at]).min().flatten();
    }
    pruning
}

/// What a Job leaves if it is killed just before it writes a manifest, or just after it has deleted one.
fn is_unfinished(folder: &Folder) -> bool {
    folder.files.iter().all(|file| manifest::is_shard_file(file))
}

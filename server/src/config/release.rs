//! Knows a configuration file again after a deploy has moved it to a new release's folder.

use std::path::{Path, PathBuf};

/// Capistrano, Deployer and their like keep a link of this name beside the releases, or one folder up.
const LINK: &str = "current";

/// Whether the two are one file, in the same release or in two that the same `current` link chooses between.
pub fn is_same_file(own: &Path, other: &Path) -> bool {
    let (own, other) = (in_real_folder(own), in_real_folder(other));
    let differs_only_in = |release: &Path| {
        let (releases, rest) = (release.parent()?, own.strip_prefix(release).ok()?);
        Some(other.strip_prefix(releases).ok()?.iter().skip(1).eq(rest) && holds_releases(releases))
    };
    own == other || own.ancestors().skip(1).any(|release| differs_only_in(release) == Some(true))
}

/// The file itself may be a link to one that all releases share, so only its folder is resolved.
fn in_real_folder(file: &Path) -> PathBuf {
    let real = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    real().unwrap_or_else(|| file.to_owned())
}

fn holds_releases(folder: &Path) -> bool {
    let leads_here =
        |link: PathBuf| link.read_link().and(link.canonicalize()).is_ok_and(|to| to.parent() == Some(folder));
    folder.ancestors().take(2).map(|place| place.join(LINK)).any(leads_here)
}

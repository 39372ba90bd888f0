//! Knows a configuration file again after a deploy has moved it to a new release's folder.

use std::path::{Path, PathBuf};

/// Capistrano, Deployer and their like keep a link of this name beside the folder of releases.
const LINK: &str = "current";

/// Whether the two are one file: in the same place, or in two releases of which `own`'s is the current one.
/// An old release that is started again therefore takes nothing from the new one.
pub fn is_same_file(own: &Path, other: &Path) -> bool {
    let (own, other) = (in_real_folder(own), in_real_folder(other));
    let differs_only_in = |release: &Path| {
        let (releases, rest) = (release.parent()?, own.strip_prefix(release).ok()?);
        Some(other.strip_prefix(releases).ok()?.iter().skip(1).eq(rest) && is_current(release))
    };
    own == other || own.ancestors().skip(1).any(|release| differs_only_in(release) == Some(true))
}

/// The file itself may be a link to one that all releases share, so only its folder is resolved.
fn in_real_folder(file: &Path) -> PathBuf {
    let real = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    real().unwrap_or_else(|| file.to_owned())
}

fn is_current(release: &Path) -> bool {
    let link = release.ancestors().nth(2).map(|application| application.join(LINK));
    link.is_some_and(|link| link.canonicalize().is_ok_and(|chosen| chosen == release) && link.is_symlink())
}

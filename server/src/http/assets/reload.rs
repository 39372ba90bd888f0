//! For `scripts/dev`: serves the styles as they are in the checkout, and a script that keeps open pages up to date.

use std::env;

use super::{Asset, Problem};

/// `None` for a file that is served as it was built, as all are without `JOBDECK_DEV_RELOAD`.
pub(super) async fn current(built: &Asset) -> Result<Option<Vec<u8>>, Problem> {
    if env::var_os("JOBDECK_DEV_RELOAD").is_none() {
        return Ok(None);
    }
    match built.name {
        "app.js" => Ok(Some([&include_bytes!("../../../../public/reload.js")[..], &built.plain()?].concat())),
        "app.css" => {
            let mut styles: Vec<u8> = Vec::new();
            for file in env::split_paths(env!("STYLE_FILES")).collect::<Vec<_>>() {
                let read = tokio::fs::read(&file).await;
                styles
                    .extend(read.map_err(|error| Problem::new(500, format!("{}: {error}", file.display())))?);
            }
            Ok(Some(styles))
        }
        _ => Ok(None),
    }
}

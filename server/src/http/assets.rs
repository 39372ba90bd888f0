//! The files that the build script made. Their address changes with their content, so they are cached for good.

use axum::extract::Path;
use axum::http::header;
use axum::response::IntoResponse;
use jobdeck_app::Assets;

use super::Problem;

pub const ROUTE: &str = "/assets/{hash}/{name}";
const HASH: &str = env!("ASSETS_HASH");

macro_rules! built {
    ($name:literal, $kind:literal) => {
        ($name, $kind, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
    };
}

static FILES: [(&str, &str, &[u8]); 4] = [
    built!("app.css", "text/css; charset=utf-8"),
    built!("icon.svg", "image/svg+xml"),
    built!("app_bg.wasm", "application/wasm"),
    built!("app.js", "text/javascript; charset=utf-8"),
];

pub fn addresses() -> Assets {
    let [style, icon, wasm, script] = FILES.map(|(name, ..)| format!("/assets/{HASH}/{name}"));
    Assets { style, icon, wasm, script }
}

pub async fn serve(Path((hash, name)): Path<(String, String)>) -> Result<impl IntoResponse, Problem> {
    let found = FILES.iter().find(|(known, ..)| *known == name && hash == HASH);
    let (_, kind, bytes) =
        found.ok_or_else(|| Problem::new(404, "this version of Jobdeck has no such file"))?;
    Ok((
        [(header::CONTENT_TYPE, *kind), (header::CACHE_CONTROL, "public, max-age=31536000, immutable")],
        *bytes,
    ))
}

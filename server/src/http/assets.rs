//! The files that the build script made. Their address changes with their content, so they are cached for good.

use axum::extract::Path;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use jobdeck_app::{Assets, paths};

use super::Problem;

pub const ROUTE: &str = "/assets/{hash}/{name}";
const HASH: &str = env!("ASSETS_HASH");

struct Asset {
    name: &'static str,
    plain: &'static [u8],
    /// By encoding, the smallest first. One that the build left out is empty.
    compressed: [(&'static str, &'static [u8]); 2],
}

macro_rules! built {
    ($name:literal) => {
        Asset {
            name: $name,
            plain: include_bytes!(concat!(env!("OUT_DIR"), "/assets/", $name)),
            compressed: [
                ("br", include_bytes!(concat!(env!("OUT_DIR"), "/assets/", $name, ".br"))),
                ("gzip", include_bytes!(concat!(env!("OUT_DIR"), "/assets/", $name, ".gz"))),
            ],
        }
    };
}

static FILES: &[Asset] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

fn kind(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "text/javascript; charset=utf-8",
    }
}

pub fn addresses() -> Assets {
    let [style, icon, wasm, script] = ["app.css", "icon.svg", "app_bg.wasm", "app.js"]
        .map(|name| paths::to(&format!("/assets/{HASH}/{name}")));
    Assets { style, icon, wasm, script }
}

pub async fn serve(
    Path((hash, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let found = FILES.iter().find(|file| file.name == name && hash == HASH);
    let file = found.ok_or_else(|| Problem::new(404, "this version of Jobdeck has no such file"))?;
    let accepted =
        headers.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let is_usable = |(encoding, bytes): &(&str, &[u8])| {
        !bytes.is_empty() && accepted.split(',').any(|name| name.trim() == *encoding)
    };
    let (encoding, bytes) = file.compressed.into_iter().find(is_usable).unwrap_or(("identity", file.plain));
    let headers = [
        (header::CONTENT_TYPE, kind(file.name)),
        (header::CONTENT_ENCODING, encoding),
        (header::VARY, "accept-encoding"),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
    ];
    Ok((headers, bytes))
}

//! Builds the browser's half of the dashboard and gathers its assets, so that the binary needs no file beside it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use wasm_bindgen_cli_support::Bindgen;

const WASM: &str = "wasm32-unknown-unknown";
/// In the order of the cascade.
const STYLES: [&str; 8] = ["theme", "base", "forms", "overview", "queue", "charts", "job", "console"];

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Of the library, only the model is compiled for the browser.
    let inputs = [
        "app",
        "style",
        "public",
        "src/model",
        "src/model.rs",
        "src/error.rs",
        "src/console.rs",
        "Cargo.toml",
        "Cargo.lock",
    ];
    for input in inputs {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    let assets = out.join("assets");
    // An earlier build may have left other bundles.
    if assets.exists() {
        fs::remove_dir_all(&assets)?;
    }
    split_and_bind(&compile_app(&root, &out)?, &out, &assets)?;
    let start = fs::read_to_string(root.join("public/start.js"))?;
    fs::write(assets.join("app.js"), fs::read_to_string(assets.join("app.js"))? + &start)?;
    let styles = STYLES.iter().map(|name| fs::read_to_string(root.join(format!("style/{name}.css"))));
    fs::write(assets.join("app.css"), styles.collect::<Result<String, _>>()?)?;
    fs::copy(root.join("public/icon.svg"), assets.join("icon.svg"))?;

    let mut files = fs::read_dir(&assets)?.map(|file| Ok(file?.path())).collect::<Result<Vec<PathBuf>>>()?;
    files.sort();
    let (mut hasher, mut table) = (DefaultHasher::new(), String::new());
    for file in files {
        let bytes = fs::read(&file)?;
        bytes.hash(&mut hasher);
        compress(&bytes, &file)?;
        table += &format!("built!({:?}),", file.file_name().unwrap_or_default());
    }
    fs::write(out.join("assets.rs"), format!("&[{table}]"))?;
    println!("cargo::rustc-env=ASSETS_HASH={:016x}", hasher.finish());
    Ok(())
}

/// Takes the pages' bundles out of the wasm, and writes the scripts that load it and them.
fn split_and_bind(wasm: &Path, out: &Path, assets: &Path) -> Result<()> {
    let (whole, main) = (fs::read(wasm)?, out.join("main.wasm"));
    let mut options = wasm_split_cli_support::Options::new(&whole);
    (options.output_dir, options.main_out_path) = (assets, &main);
    (options.main_module, options.link_name) = ("./app.js", "./bundles.js");
    wasm_split_cli_support::transform(options)
        .map_err(|error| anyhow!("cannot split the wasm: {error:?}"))?;
    // The bundles use the linker's exports.
    Bindgen::new()
        .input_path(main)
        .web(true)?
        .typescript(false)
        .keep_lld_exports(true)
        .remove_name_section(true)
        .out_name("app")
        .generate(assets)
}

/// Writes `.br` and `.gz` beside the file. A debug build leaves them empty for its large wasm, to stay quick.
fn compress(bytes: &[u8], file: &Path) -> Result<()> {
    let (mut brotli, mut gzip): (Vec<u8>, Vec<u8>) = (Vec::new(), Vec::new());
    let is_release = env::var("PROFILE")? == "release";
    if is_release || file.extension().is_some_and(|extension| extension != "wasm") {
        brotli::CompressorWriter::new(&mut brotli, 4096, if is_release { 11 } else { 2 }, 22)
            .write_all(bytes)?;
        flate2::write::GzEncoder::new(&mut gzip, flate2::Compression::best()).write_all(bytes)?;
    }
    fs::write(file.with_added_extension("br"), brotli)?;
    Ok(fs::write(file.with_added_extension("gz"), gzip)?)
}

fn compile_app(root: &Path, out: &Path) -> Result<PathBuf> {
    let profile = if env::var("PROFILE")? == "release" { "wasm-release" } else { "wasm-dev" };
    // A folder of its own, since the outer cargo holds the lock on the usual one. `out` is
    // <target>/<profile>/build/<crate>/out, so check, clippy and test builds all share this one.
    let target = out.ancestors().nth(4).unwrap_or(out).join("wasm");
    let status = Command::new(env::var("CARGO")?)
        .current_dir(root)
        .args([
            "rustc",
            "--package",
            "jobdeck-app",
            "--lib",
            "--crate-type",
            "cdylib",
            "--features",
            "hydrate",
        ])
        .args(["--target", WASM, "--profile", profile, "--target-dir"])
        .arg(&target)
        // Splitting works from these.
        .args(["--", "-Clink-arg=--emit-relocs"])
        // These are meant for the host's build.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .context("cannot start cargo")?;
    ensure!(
        status.success(),
        "the dashboard did not compile for the browser. If the target is missing, run `rustup target add {WASM}`, \
         or use scripts/run, which finds a toolchain that has it"
    );
    Ok(target.join(WASM).join(profile).join("jobdeck_app.wasm"))
}

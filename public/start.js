
// Appended to wasm-bindgen's module, whose functions these are.
await __wbg_init({ module_or_path: document.querySelector("script[data-wasm]").dataset.wasm });
hydrate();

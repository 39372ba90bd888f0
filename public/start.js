
// Appended to wasm-bindgen's module, whose functions these are.
{
  const { wasm, base } = document.querySelector("script[data-wasm]").dataset;
  await __wbg_init({ module_or_path: wasm });
  hydrate(base ?? "");
}

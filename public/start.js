
// Appended to wasm-bindgen's module, whose functions these are.
{
  const { wasm, base } = document.querySelector("script[data-wasm]").dataset;
  const reply = fetch(wasm);
  // Compiling takes every core, so it waits until the page has been painted. A hidden tab is never painted.
  await new Promise((painted) => {
    new PerformanceObserver(painted).observe({ type: "paint", buffered: true });
    setTimeout(painted, 200);
  });
  await __wbg_init({ module_or_path: reply });
  hydrate(base ?? "");
  // A double click is one action. Its second click would repeat the first, or hit the button that took its place.
  // A click on a button that still waits for its answer would repeat the action too.
  const ignoreSecondClick = (event) => {
    if (!event.target.closest(event.detail < 2 ? "button[aria-busy]" : "button")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignoreSecondClick, { capture: true });
}

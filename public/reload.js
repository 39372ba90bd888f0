// Under scripts/dev, this keeps an open page up to date. The styles' address holds a hash of the pages' code,
// so a 404 means that the server has new code, and other text means that a style was edited.
(async () => {
  let link = document.querySelector("link[rel=stylesheet]");
  let shown;
  for (;;) {
    // It fails while the server restarts.
    const reply = document.hidden ? null : await fetch(link.href).catch(() => null);
    if (reply?.status === 404) return location.reload();
    const styles = reply?.ok ? await reply.text().catch(() => shown) : shown;
    if (styles !== shown) {
      // The old styles stay until the new ones have loaded, so that the page does not flash.
      const old = link;
      link = old.cloneNode();
      link.href = new URL(`?${Date.now()}`, old.href);
      link.onload = () => old.remove();
      old.after(link);
    }
    shown = styles;
    await new Promise((resume) => setTimeout(resume, 250));
  }
})();

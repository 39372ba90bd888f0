// What must not outlive the harness, even when it is interrupted.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const pending = new Set<() => void>();

// The latest first, so that a server ends before its folder goes.
process.on("exit", () => {
  for (const clear of [...pending].reverse()) clear();
});
process.on("SIGINT", () => process.exit(130));
process.on("SIGTERM", () => process.exit(143));

/** Gives a function that does it sooner. It happens once. */
export function atExit(clear: () => void): () => void {
  pending.add(clear);
  return () => {
    if (pending.delete(clear)) clear();
  };
}

export interface Folder extends Disposable {
  path: string;
}

export function newFolder(): Folder {
  const path = mkdtempSync(join(tmpdir(), "jobdeck-bench-"));
  return {
    path,
    [Symbol.dispose]: atExit(() => rmSync(path, { recursive: true, force: true, maxRetries: 5 })),
  };
}

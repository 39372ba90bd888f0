/** Lets tasks wait until something that others change has become true. */
export class Condition {
  readonly #checks = new Set<() => void>();

  /** Resolves once `isSo`, or after `timeoutMs`. */
  until(isSo: () => boolean, timeoutMs?: number): Promise<void> {
    if (isSo()) return Promise.resolve();
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.#checks.delete(check);
        resolve();
      };
      const check = (): void => {
        if (isSo()) end();
      };
      const timer = timeoutMs === undefined ? undefined : setTimeout(end, timeoutMs);
      this.#checks.add(check);
    });
  }

  notify(): void {
    for (const check of this.#checks) check();
  }
}

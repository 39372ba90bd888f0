/** By nearest rank, as in `jobdeck bench`. */
export function percentile(values: number[], percent: number): number {
  if (values.length === 0) throw new Error("nothing was measured");
  return values.toSorted((one, other) => one - other)[Math.ceil((values.length * percent) / 100) - 1];
}

export function median(values: number[]): number {
  const sorted = values.toSorted((one, other) => one - other);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function perSecond(count: number, ms: number): number {
  return (count / ms) * 1000;
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

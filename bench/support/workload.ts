// What every contestant gets. server/src/bench.rs has the same for Jobdeck.

export const HOST = "127.0.0.1";
export const QUEUE = "bench";
export const CONCURRENCY = 100;
const ADDED_AT_ONCE = 1000;

/** 160 bytes as JSON. */
export function payload(number: number): object {
  return { recipient: `user${number}@example.com`, subject: "Welcome", body: "x".repeat(100) };
}

export function* batches(jobs: number, size: number = ADDED_AT_ONCE): Generator<object[]> {
  for (let first = 0; first < jobs; first += size) {
    yield Array.from({ length: Math.min(size, jobs - first) }, (_, offset) => payload(first + offset));
  }
}

// What a call throws, and what a handler throws to choose its outcome.

import type { Duration } from "./types.ts";

/** A call or a worker has failed. */
export class JobdeckError extends Error {
  override name: string = "JobdeckError";
}

/** The server refused a request. `detail` names the cause. */
export class ApiError extends JobdeckError {
  override name: string = "ApiError";

  constructor(
    readonly status: number,
    readonly detail: string,
  ) {
    super(`${detail} (HTTP ${status})`);
  }
}

/** Something else than Jobdeck answered, such as a proxy. */
export class ForeignReply extends ApiError {}

/** No reply came. If `mayHaveArrived`, the server may still have done what was asked. */
export class Unreachable extends JobdeckError {
  override name: string = "Unreachable";

  constructor(
    message: string,
    readonly mayHaveArrived: boolean,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** A job or a workflow did not finish in the time that the caller would wait. */
export class WaitTimeout extends JobdeckError {
  override name: string = "WaitTimeout";
}

/** Throw it in a handler to fail the job with no retry. */
export class GiveUp extends Error {
  override name: string = "GiveUp";
}

/** Throw it in a handler to run the job again after `delay`, using up no retry. */
export class Snooze extends Error {
  override name: string = "Snooze";

  constructor(readonly delay: Duration) {
    super(`The handler asked for a snooze of ${delay}`);
  }
}

/** Throw it in a handler to fail the attempt, and have any retry wait `delay` instead of the back-off. */
export class RetryAfter extends Error {
  override name: string = "RetryAfter";

  constructor(
    readonly delay: Duration,
    message: string = "The handler asked for a later retry",
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The attempt is over, so its handler should stop. It is the reason of the job's `signal`. */
export class Cancelled extends Error {
  override name: string = "Cancelled";
}

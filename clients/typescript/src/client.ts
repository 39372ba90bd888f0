import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { WaitTimeout } from "./errors.ts";
import {
  type Endpoint,
  endpointOf,
  exchange,
  isTransient,
  mayHaveArrived,
  path,
  pauseAfter,
  REPLY_MS,
} from "./http.ts";
import { parse, stringify } from "./json.ts";
import type {
  Duration,
  Job,
  JobOptions,
  JobRef,
  JobSummary,
  NewJob,
  Queue,
  Status,
  Workflow,
  WorkflowJob,
  WorkflowOptions,
  WorkflowState,
  WorkflowStep,
  WorkflowSummary,
} from "./types.ts";
import * as wire from "./wire.ts";

/** Proxies often cut off a request after a minute of silence. */
const LONGEST_POLL_MS = 30_000;
const FINISHED: Status[] = ["completed", "terminated", "cancelled"];

export interface ClientOptions {
  /** The default is JOBDECK_TOKEN. */
  token?: string;
  /** Sent with every request, as a proxy may need. */
  headers?: Record<string, string>;
  /** For how many milliseconds a call keeps trying while the server is away. The default is 30,000. */
  resendFor?: number;
}

export interface CallOptions {
  signal?: AbortSignal;
}

export interface AddOptions extends CallOptions {
  /** The caller's trace context, which the job's first attempt becomes a child of. */
  traceparent?: string;
}

export interface WaitOptions extends CallOptions {
  /** After this many milliseconds it throws `WaitTimeout`. By default it waits for ever. */
  timeout?: number;
}

interface Because extends CallOptions {
  reason?: string;
}

type WhichJob = JobRef | string;
type WhichWorkflow = { id: string } | string;

interface Request extends AddOptions {
  method?: string;
  path: string;
  query?: Record<string, string | number | undefined>;
  body?: unknown;
  /** The milliseconds that the server may hold it. */
  wait?: number;
  /** It would do harm if it arrived twice. */
  isOnceOnly?: boolean;
}

function jobPath(job: WhichJob): string {
  return typeof job === "string" ? path("jobs", job) : path("queues", job.queue, "jobs", job.id);
}

function workflowPath(workflow: WhichWorkflow): string {
  return path("workflows", typeof workflow === "string" ? workflow : workflow.id);
}

/** Gives each item an id, by which the server knows it if it comes twice. A debounce keeps no id. */
function adding(
  route: string,
  body: JobOptions | JobOptions[],
  { signal, traceparent }: AddOptions,
): Request {
  let isOnceOnly = false;
  for (const item of [body].flat()) {
    if (item.onDuplicate?.trim().toLowerCase() === "replace") isOnceOnly = true;
    else if (!item.id && !String(item.idempotencyKey ?? "").trim()) item.id = randomUUID();
  }
  return { method: "POST", path: route, body, isOnceOnly, signal, traceparent };
}

function addingOne(queue: string, payload: unknown, options: JobOptions & AddOptions): Request {
  const { signal: _, traceparent: __, ...fields } = options;
  return adding(path("queues", queue, "jobs"), wire.newJob({ ...fields, payload }), options);
}

/** A worker's sidecar makes its own requests, so it needs to know where its client's go. */
export const endpoints = new WeakMap<Client, Endpoint>();

/** Calls a Jobdeck server. */
export class Client {
  readonly #endpoint: Endpoint;
  readonly #resendFor: number;

  /** The default `url` is JOBDECK_URL. */
  constructor(url?: string, options: ClientOptions = {}) {
    const { token, headers, resendFor = 30_000 } = wire.object("the options", options);
    this.#endpoint = endpointOf(url, token, headers);
    this.#resendFor = wire.milliseconds("resendFor", resendFor);
    endpoints.set(this, this.#endpoint);
  }

  /** Adds a job. If its id or key is in use, it returns the job that has it. */
  async add<Payload>(
    queue: string,
    payload?: Payload,
    options: JobOptions & AddOptions = {},
  ): Promise<Job<Payload>> {
    return wire.record(await this.#send(addingOne(queue, payload, options)));
  }

  /** Adds up to 10,000 jobs in one request. One that is invalid refuses them all. */
  async addMany<Payload>(
    queue: string,
    jobs: Iterable<NewJob<Payload>>,
    options: AddOptions = {},
  ): Promise<Job<Payload>[]> {
    const request = adding(path("queues", queue, "jobs"), Array.from(jobs, wire.newJob), options);
    return ((await this.#send(request)) as unknown[]).map(wire.record<Job<Payload>>);
  }

  /** Adds a job and waits for it in the same request, as a queue that keeps no finished jobs needs. */
  async addAndWait<Result = unknown>(
    queue: string,
    payload?: unknown,
    { waitTimeout, ...options }: JobOptions & AddOptions & { waitTimeout?: number } = {},
  ): Promise<Job<unknown, Result>> {
    return this.#waitForJob(addingOne(queue, payload, options), waitTimeout);
  }

  /** Reads a job, with its payload, result and log. */
  async get<Payload = unknown, Result = unknown>(
    job: WhichJob,
    { signal }: CallOptions = {},
  ): Promise<Job<Payload, Result>> {
    return wire.record(await this.#send({ path: jobPath(job), signal }));
  }

  /** Gives the job once it has completed, given up or been cancelled. */
  async wait<Result = unknown>(job: WhichJob, options: WaitOptions = {}): Promise<Job<unknown, Result>> {
    const { signal, timeout } = wire.object("the options", options);
    return this.#waitForJob({ path: jobPath(job), signal }, timeout);
  }

  /** Iterates over the jobs of one queue or of all, and reads each page when it is needed. */
  jobs(
    queue?: string,
    { signal, ...filter }: CallOptions & { status?: Status | "ready" | "scheduled"; search?: string } = {},
  ): AsyncGenerator<JobSummary> {
    const route = queue === undefined ? path("jobs") : path("queues", queue, "jobs");
    return this.#list({ path: route, query: { ...filter, limit: 200 }, signal }, "jobs");
  }

  /** Cancels an unfinished job. Its handler is told to stop. */
  cancel(job: WhichJob, options: Because = {}): Promise<Job> {
    return this.#actOnJob(job, "POST", "/cancel", options);
  }

  /** Runs a failed or finished job again, with its retries restored. */
  retry(
    job: WhichJob,
    options: Because & { dateEnable?: Date | string; keepCheckpoint?: boolean } = {},
  ): Promise<Job> {
    return this.#actOnJob(job, "POST", "/retry", options);
  }

  /** Makes a pending job due that long from now. A delay of 0 runs it now. */
  delay(job: WhichJob, delay: Duration, options: Because = {}): Promise<Job> {
    return this.#actOnJob(job, "POST", "/delay", { ...options, delay });
  }

  /** Deletes a job, and gives it as it was. */
  remove(job: WhichJob, options: CallOptions = {}): Promise<Job> {
    return this.#actOnJob(job, "DELETE", "", options);
  }

  /** Adds jobs that wait for each other by their keys. All of them run or none. */
  async addWorkflow(
    jobs: Record<string, WorkflowStep>,
    { signal, traceparent, ...fields }: WorkflowOptions & AddOptions = {},
  ): Promise<Workflow> {
    const steps = Object.entries(jobs).map(([key, job]) => [key, wire.newJob(job)]);
    const body = { ...fields, jobs: Object.fromEntries(steps) };
    return wire.workflow(await this.#send(adding(path("workflows"), body, { signal, traceparent })));
  }

  /** Reads a workflow, with its first 500 jobs. */
  async getWorkflow(workflow: WhichWorkflow, { signal }: CallOptions = {}): Promise<Workflow> {
    return wire.workflow(await this.#send({ path: workflowPath(workflow), signal }));
  }

  /** Gives the workflow once all its jobs have finished, in any way. */
  async waitWorkflow(workflow: WhichWorkflow, { signal, timeout }: WaitOptions = {}): Promise<Workflow> {
    const unfinished = (found: Workflow): string | false => found.state === "running" && workflowPath(found);
    return this.#wait({ path: workflowPath(workflow), signal }, wire.workflow, unfinished, timeout);
  }

  /** Iterates over the workflows, the newest first. */
  workflows({
    signal,
    ...query
  }: CallOptions & { state?: WorkflowState; search?: string } = {}): AsyncGenerator<WorkflowSummary> {
    return this.#list({ path: path("workflows"), query, signal }, "workflows");
  }

  /** Iterates over all the jobs of a workflow, in the order of adding. */
  workflowJobs(workflow: WhichWorkflow, { signal }: CallOptions = {}): AsyncGenerator<WorkflowJob> {
    return this.#list({ path: workflowPath(workflow), signal }, "jobs");
  }

  /** Cancels the workflow's unfinished jobs. */
  async cancelWorkflow(workflow: WhichWorkflow, options: Because = {}): Promise<Workflow> {
    return wire.workflow(await this.#act("POST", `${workflowPath(workflow)}/cancel`, options));
  }

  /** Runs again whatever did not complete. */
  async retryWorkflow(workflow: WhichWorkflow, options: CallOptions = {}): Promise<Workflow> {
    return wire.workflow(await this.#act("POST", `${workflowPath(workflow)}/retry`, options));
  }

  /** Deletes a workflow with its jobs, and gives it as it was. */
  async removeWorkflow(workflow: WhichWorkflow, options: CallOptions = {}): Promise<Workflow> {
    return wire.workflow(await this.#act("DELETE", workflowPath(workflow), options));
  }

  /** Reads a queue's counts, and whether it is paused. */
  async getQueue(queue: string, { signal }: CallOptions = {}): Promise<Queue> {
    return (await this.#send({ path: path("queues", queue), signal })) as Queue;
  }

  /** Stops all workers from starting the queue's jobs, until it is resumed or `duration` has passed. */
  async pause(
    queue: string,
    { duration, ...options }: Because & { duration?: Duration } = {},
  ): Promise<Queue> {
    return (await this.#act("POST", path("queues", queue, "pause"), { ...options, for: duration })) as Queue;
  }

  /** Ends a queue's pause. */
  async resume(queue: string, options: Because = {}): Promise<Queue> {
    return (await this.#act("POST", path("queues", queue, "resume"), options)) as Queue;
  }

  /** Sends the request again after a failure that may pass, as long as that cannot double its effect. */
  async #send(request: Request, deadline: number = Infinity): Promise<unknown> {
    const { method = "GET", signal, traceparent, wait } = request;
    const query = Object.entries({ ...request.query, wait: wait === undefined ? wait : `${wait}ms` })
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
    const sent = {
      method,
      path: query.length > 0 ? `${request.path}?${query.join("&")}` : request.path,
      body: stringify(request.body),
      headers: traceparent ? { traceparent } : undefined,
      timeoutMs: REPLY_MS + (wait ?? 0),
      signal,
    };
    for (let failures = 1, until = deadline; ; failures++) {
      try {
        return parse(await exchange(this.#endpoint, sent));
      } catch (error) {
        until = Math.min(until, performance.now() + this.#resendFor);
        const isSafe = !request.isOnceOnly || !mayHaveArrived(error);
        if (!(isSafe && isTransient(error) && performance.now() < until)) throw error;
      }
      await sleep(pauseAfter(failures), undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }

  /** `unfinished` gives the path to ask next, or false once the wait is over. */
  async #wait<T>(
    first: Request,
    read: (json: unknown) => T,
    unfinished: (found: T) => string | false,
    timeout: number = Infinity,
  ): Promise<T> {
    const deadline = performance.now() + wire.milliseconds("the time to wait", timeout);
    for (let request = first; ; ) {
      const wait = Math.ceil(Math.max(0, Math.min(LONGEST_POLL_MS, deadline - performance.now())));
      const found = read(await this.#send({ ...request, wait }, deadline));
      const next = unfinished(found);
      if (!next) return found;
      if (performance.now() >= deadline) throw new WaitTimeout(`${next} has not finished in ${timeout} ms`);
      request = { path: next, signal: first.signal };
    }
  }

  #waitForJob<Result>(first: Request, timeout?: number): Promise<Job<unknown, Result>> {
    const unfinished = (job: Job): string | false => !FINISHED.includes(job.status) && jobPath(job);
    return this.#wait(first, wire.record<Job<unknown, Result>>, unfinished, timeout);
  }

  async *#list<Row>(request: Request, key: string): AsyncGenerator<Row> {
    let cursor: string | undefined;
    do {
      const page = await this.#send({ ...request, query: { ...request.query, cursor } });
      const { [key]: rows, next } = page as Record<string, unknown>;
      yield* (rows as unknown[]).map(wire.record<Row>);
      cursor = (next as string | null) ?? undefined;
    } while (cursor !== undefined);
  }

  #act<Fields extends CallOptions>(method: string, route: string, options: Fields): Promise<unknown> {
    const { signal, ...body } = options;
    return this.#send({
      method,
      path: route,
      body: method === "POST" ? body : undefined,
      isOnceOnly: true,
      signal,
    });
  }

  async #actOnJob<Fields extends CallOptions>(
    job: WhichJob,
    method: string,
    action: string,
    options: Fields,
  ): Promise<Job> {
    const known = typeof job === "string" ? await this.get(job, options) : job;
    return wire.record(await this.#act(method, jobPath(known) + action, options));
  }
}

// Where the server is, what its replies mean, and when a request is worth sending again.

import { ApiError, ForeignReply, JobdeckError, Unreachable } from "./errors.ts";

/** How long a reply may take, beyond any wait that the request asks for. */
export const REPLY_MS = 60_000;
const UNSENT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

export interface Endpoint {
  url: string;
  headers: Record<string, string>;
}

export interface Exchange {
  method: string;
  path: string;
  body?: string;
  headers?: Record<string, string>;
  timeoutMs?: number;
  signal?: AbortSignal;
  /** A redirect then counts as no reply, which spares fetch a copy of the request and its body. */
  expectsNoRedirect?: boolean;
}

/** It refuses what fetch would, since there it would look like an outage. */
export function endpointOf(url?: string, token?: string, more: Record<string, string> = {}): Endpoint {
  const base = (url || process.env.JOBDECK_URL || "http://127.0.0.1:3000").trim().replace(/\/+$/, "");
  if (!/^https?:\/\//i.test(base)) {
    throw new TypeError(`Jobdeck's URL must start with http:// or https://, but is "${base}"`);
  }
  if (new URL(base).username)
    throw new TypeError("Jobdeck's URL can have no user name: give a token instead");
  // Compressing a batch takes longer than sending it to a server nearby.
  const headers = new Headers({ "content-type": "application/json", "accept-encoding": "identity" });
  const secret = (token ?? process.env.JOBDECK_TOKEN ?? "").trim();
  // The error of Headers would quote the token.
  if (/[^ -~]/.test(secret)) throw new TypeError("Jobdeck's token must be one line of ASCII");
  if (secret) headers.set("authorization", `Bearer ${secret}`);
  for (const [name, value] of Object.entries(more)) headers.set(name, value);
  return { url: base, headers: Object.fromEntries(headers) };
}

export function path(...segments: string[]): string {
  // fetch would resolve a segment of dots, however it is encoded, and so ask for another route.
  for (const segment of segments) {
    if (typeof segment !== "string" || segment === "." || segment === "..") {
      throw new TypeError(`${JSON.stringify(segment)} is no queue's name and no id`);
    }
  }
  return segments.map((segment) => `/${encodeURIComponent(segment)}`).join("");
}

function refusal(response: Response, text: string): ApiError {
  const isProblem = response.headers.get("content-type")?.startsWith("application/problem+json");
  if (isProblem) return new ApiError(response.status, JSON.parse(text).detail);
  const cause = `The reply to ${new URL(response.url).pathname} is not Jobdeck's: ${text.slice(0, 200)}`;
  return new ForeignReply(response.status, cause);
}

/** Gives the reply's JSON as text, or throws its error. */
export async function exchange(endpoint: Endpoint, request: Exchange): Promise<string> {
  const { method, body, signal, timeoutMs = REPLY_MS } = request;
  const headers = request.headers
    ? new Headers({ ...endpoint.headers, ...request.headers })
    : endpoint.headers;
  signal?.throwIfAborted();
  const controller = new AbortController();
  const abort = (): void => controller.abort(new Error("it took too long"));
  const timer = setTimeout(abort, timeoutMs);
  signal?.addEventListener("abort", abort);
  try {
    // Following a redirect would turn a POST into a GET.
    const redirect = request.expectsNoRedirect ? "error" : "manual";
    const options: RequestInit = { method, body, headers, signal: controller.signal, redirect, window: null };
    const response = await fetch(`${endpoint.url}/api/v1${request.path}`, options);
    const text = await response.text();
    if (response.ok && response.headers.get("content-type")?.includes("json")) return text;
    throw refusal(response, text);
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof ApiError) throw error;
    const { code = "", message } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
    const what = `No reply from ${endpoint.url}: ${message || code}`;
    throw new Unreachable(what, !UNSENT.includes(code), { cause: error });
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}

export function isTransientStatus(status: number): boolean {
  return [408, 429, 502, 503, 504].includes(status);
}

export function isTransient(error: unknown): boolean {
  return error instanceof ApiError ? isTransientStatus(error.status) : error instanceof JobdeckError;
}

export function mayHaveArrived(error: unknown): boolean {
  return !(error instanceof Unreachable) || error.mayHaveArrived;
}

/** The milliseconds before a resend. They vary, so that clients do not all come back at once. */
export function pauseAfter(failures: number): number {
  return Math.min(25 * 2 ** failures, 1000) * (0.5 + Math.random() / 2);
}

// One set of scenarios goes through Node and through Jobdeck, and the rows are compared field by field.
import { expect } from "@playwright/test";
import { addByNode, type NodeQueue, test } from "../support/node-queue.ts";

const HOUR = 3_600_000;
const succeeds = [{ say: '::result "sent"' }];
const fails = [{ fail: "Error: no route" }];

interface Scenario {
  steps?: object[];
  settings?: object;
  /** It is added with a delay, and this is done to it instead. */
  actions?: ("cancel" | "retry")[];
  /** Its status and attempts when nothing more will happen. */
  until: [string, number];
}

const SCENARIOS: Record<string, Scenario> = {
  delayed: { actions: [], until: ["waiting", 0] },
  completes: { steps: succeeds, settings: { priority: "high" }, until: ["completed", 1] },
  "reports progress": { steps: [{ say: "::progress 50" }, ...succeeds], until: ["completed", 1] },
  "backs off": { steps: fails, settings: { retryDelay: HOUR }, until: ["failed", 2] },
  "gives up": { steps: fails, settings: { retryMax: 2, retryDelay: 0 }, until: ["terminated", 3] },
  "times out": {
    steps: [{ wait: "never" }],
    settings: { timeout: 1000, retryMax: 0 },
    until: ["terminated", 1],
  },
  "repeats twice": { steps: succeeds, settings: { repeat: 2, repeatDelay: 0 }, until: ["completed", 3] },
  "repeats later": { steps: succeeds, settings: { repeat: true, repeatDelay: HOUR }, until: ["waiting", 1] },
  "fails and repeats": {
    steps: fails,
    settings: { repeat: true, repeatDelay: HOUR, retryMax: 0 },
    until: ["waiting", 1],
  },
  "cancels itself": { steps: [{ say: "::cancel unsubscribed" }], until: ["cancelled", 1] },
  "is cancelled": { actions: ["cancel"], until: ["cancelled", 0] },
  "is retried": { actions: ["cancel", "retry"], until: ["waiting", 0] },
};

/** What handler.mjs does, as a Node handler. */
async function handle(job: NodeQueue, next: NodeQueue): Promise<void> {
  for (const step of job.steps) {
    const [directive, argument] = step.say?.split(" ") ?? [];
    if (directive === "::progress") await job.updateProgress(Number(argument));
    if (directive === "::result") next(null, JSON.parse(argument));
    if (directive === "::cancel") next({ cancelJob: argument });
    if (step.fail) next(new Error(step.fail));
  }
}

/** Puts aside what differs from run to run, and keeps its kind: dates to the nearest five minutes from the start. */
function comparable(row: NodeQueue): NodeQueue {
  const steady = (value: NodeQueue, key: string): NodeQueue => {
    if (value instanceof Date) return `${Math.round((+value - +row.dateCreated) / 300_000) * 5} minutes`;
    if (key === "queueId") return value.split(":").length;
    if (["id", "duration", "errorStack", "stack"].includes(key)) return typeof value;
    if (Array.isArray(value)) return value.map((item) => steady(item, ""));
    if (!value || typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, steady(inner, name)]));
  };
  return steady(row, "");
}

/** The differences that docs/from-rethinkdb-job-queue.md lists, and no others. */
function withoutDocumentedDifferences({ jobdeck: _own, ...row }: NodeQueue): NodeQueue {
  const isCommandOutput = (entry: NodeQueue) => entry.status === "active" && entry.type === "warning";
  const log = row.log.filter((entry: NodeQueue) => !isCommandOutput(entry));
  for (const entry of log) if (entry.message === "Job has been reanimated") delete entry.processCount;
  return { ...row, log };
}

test("Node and Jobdeck write the same rows @cluster-store", async ({ server, nodeQueue }) => {
  const [theirs, ours] = [await nodeQueue("theirs", { concurrency: 20 }), await nodeQueue("work")];
  theirs.process(handle);
  const later = new Date(Date.now() + HOUR);

  for (const [name, { steps = [], settings, actions, until }] of Object.entries(SCENARIOS)) {
    const fields = { name, ...settings, ...(actions && { dateEnable: later }) };
    const id = await addByNode(theirs, { ...fields, steps });
    const job = await server.add("work", { ...fields, payload: { steps } });
    for (const action of actions ?? []) {
      await (action === "cancel" ? theirs.cancelJob(id, "no need") : theirs.reanimateJob(id, later));
      await server.api(
        "POST",
        `${job.path}/${action}`,
        action === "cancel" ? { reason: "no need" } : { dateEnable: later },
      );
    }
    const settled = async (queue: NodeQueue): Promise<NodeQueue> => {
      const read = async () => (await queue.findJobByName(name, true))[0];
      await expect.poll(read, name).toMatchObject({ status: until[0], processCount: until[1] });
      return comparable(await read());
    };
    expect.soft(withoutDocumentedDifferences(await settled(ours)), name).toEqual(await settled(theirs));
  }
});

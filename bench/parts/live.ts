import { changeToDom } from "../measures/dom.ts";
import { firstLoad } from "../measures/first-load.ts";
import { idle } from "../measures/idle.ts";
import { drainWithStreams } from "../measures/streams.ts";
import { attempt, type Plan } from "../support/compare.ts";

export async function live(plan: Plan): Promise<void> {
  for (const measure of [firstLoad, idle, drainWithStreams, changeToDom]) {
    await attempt(measure.name, () => measure(plan));
  }
}

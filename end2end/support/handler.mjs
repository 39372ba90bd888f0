// A command that does the steps in its payload: {say}, {lines}, {wait} for a file, or {fail}.
import { existsSync } from "node:fs";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

for (const step of (await json(process.stdin)).steps ?? []) {
  if (step.say) console.log(step.say);
  for (let line = 1; line <= (step.lines ?? 0); line++) console.log(`line ${line} ${"x".repeat(400)}`);
  while (step.wait && !existsSync(step.wait)) await setTimeout(20);
  if (step.fail) {
    console.error(`at the first frame\n${step.fail}`);
    process.exitCode = 1;
  }
}

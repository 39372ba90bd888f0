// JSON in which an integer that a number cannot hold exactly is a BigInt.
//
// Node 20 gives a reviver no source text and has no JSON.rawJSON. So such integers pass through the built-in
// functions as strings with a random mark, which no other string can have been written to imitate.

import { randomUUID } from "node:crypto";

/** The digits are spelled out, since V8 then skips ahead, and scans ten times as fast as for `\d{16}`. */
const MAY_HAVE_BIG_INTEGER = new RegExp("\\d".repeat(16));
const ESCAPE_QUOTE_OR_LONG_NUMBER = /\\.|"|(?<![\d.eE+-])-?\d{16}[\d.eE+-]*/g;

export function parse(text: string): unknown {
  if (!MAY_HAVE_BIG_INTEGER.test(text)) return JSON.parse(text);
  const mark = randomUUID();
  let isInString = false;
  const marked = text.replace(ESCAPE_QUOTE_OR_LONG_NUMBER, (token) => {
    if (token === '"') isInString = !isInString;
    const isBig = !isInString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isBig ? `"${mark}${token}"` : token;
  });
  if (marked.length === text.length) return JSON.parse(text);
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

export function stringify(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // A replacer is slow, so it is used only once a BigInt has thrown. Any other fault throws again.
    const mark = randomUUID();
    const marked = JSON.stringify(value, (_, item: unknown) =>
      typeof item === "bigint" ? mark + item : item,
    );
    return marked.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
  }
}

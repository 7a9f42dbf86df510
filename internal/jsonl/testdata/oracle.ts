// Reads rows on standard input, and prints ECMAScript's verdict on each as a line of JSON.
import { isUtf8 } from "node:buffer";
import { buffer } from "node:stream/consumers";

interface Verdict {
  valid: boolean;
  utf8: boolean;
  duplicates: boolean;
  canonical: boolean;
  /** For a row that is a number, its 64 bits in hex. */
  bits: string;
}

/** Counts the keys that JSON.parse kept. */
function keptKeys(value: unknown): number {
  if (typeof value !== "object" || value === null) return 0;
  const inner: unknown[] = Object.values(value);
  return inner.reduce((n: number, v: unknown): number => n + keptKeys(v), Array.isArray(value) ? 0 : inner.length);
}

/** Counts the keys written in valid JSON: one for each colon outside a string. */
function writtenKeys(text: string): number {
  return text.replace(/"(?:[^"\\]|\\.)*"/gs, "").split(":").length - 1;
}

function judge(row: Buffer): Verdict {
  const verdict: Verdict = { valid: false, utf8: isUtf8(row), duplicates: false, canonical: false, bits: "" };
  const text: string = row.toString("utf8");
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return verdict;
  }
  verdict.valid = true;
  verdict.duplicates = verdict.utf8 && keptKeys(value) !== writtenKeys(text);
  verdict.canonical = row.equals(Buffer.from(JSON.stringify(value)));
  if (typeof value === "number") {
    const bits: Buffer = Buffer.alloc(8);
    bits.writeDoubleBE(value);
    verdict.bits = bits.toString("hex");
  }
  return verdict;
}

const lines: string[] = (await buffer(process.stdin)).toString("latin1").split("\n").slice(0, -1);
console.log(lines.map((line: string): string => JSON.stringify(judge(Buffer.from(line, "latin1")))).join("\n"));

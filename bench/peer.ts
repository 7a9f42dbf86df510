// Reads a JSON Lines file with stream-json, values not packed, and prints how
// many rows it found. It takes no digests and looks for no duplicate keys.
import { createReadStream } from "node:fs";
import { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { none } from "stream-chain/defs.js";
import { drain } from "stream-chain/utils/drain.js";
import { pipe } from "stream-chain/utils/pipe.js";
import { parseFile } from "stream-json/file/parser.js";
import { parser, type ParserOptions, type Token } from "stream-json/parser.js";

const [api, path]: string[] = process.argv.slice(2);
const options: ParserOptions = { packValues: false, jsonStreaming: true };
let depth: number = 0;
let rows: number = 0;

function count(token: Token): typeof none {
  if (token.name === "startObject") depth++;
  else if (token.name === "endObject" && --depth === 0) rows++;
  return none;
}

if (api === "parseFile") {
  await drain(pipe(parseFile(options), count)(path));
} else {
  const sink: Writable = new Writable({
    objectMode: true,
    write(token: Token, _: string, done: () => void): void {
      count(token);
      done();
    },
  });
  await pipeline(createReadStream(path), parser.asStream(options), sink);
}
console.log(`found ${rows} rows`);

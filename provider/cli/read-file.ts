import { createReadStream, existsSync } from "node:fs";
import { addAbortSignal } from "node:stream";
import { messageOf } from "../core/errors";
import { UsageError } from "./command";

export const LARGEST_FILE = 5 * 1024 * 1024;

/** The text of a file, or of stdin for "-", in whichever Unicode encoding it was saved. */
export async function readText(path: string, signal?: AbortSignal): Promise<string> {
  if (/[\n{]/.test(path) && !existsSync(path))
    throw new UsageError("-f takes a path. Give content on stdin, with -f -");
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    const stream = path === "-" ? process.stdin : createReadStream(path);
    for await (const chunk of signal ? addAbortSignal(signal, stream) : stream) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > LARGEST_FILE) break;
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw new UsageError(`${path} cannot be read: ${messageOf(error)}`);
  }
  if (size > LARGEST_FILE) throw new UsageError(`${path} is larger than 5 MB. Split it into several files.`);
  const bytes = Buffer.concat(chunks);
  // PowerShell's redirection writes UTF-16.
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.subarray(0, 2).toString("hex")] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const lines = new TextDecoder(encoding).decode(bytes).split("\n");
    const line = lines.findIndex((each) => each.includes("\uFFFD")) + 1;
    throw new UsageError(`${path}:${line}: is not ${encoding.toUpperCase()} text. Save it as UTF-8.`);
  }
}

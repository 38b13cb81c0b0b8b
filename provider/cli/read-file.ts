import { createReadStream } from "node:fs";
import { messageOf } from "../core/errors";
import { UsageError } from "./command";

const LARGEST = 5 * 1024 * 1024;

/** The text of a file, or of stdin for "-", in whichever Unicode encoding it was saved. */
export async function readText(path: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > LARGEST) break;
    }
  } catch (error) {
    throw new UsageError(`${path} cannot be read: ${messageOf(error)}`);
  }
  if (size > LARGEST) throw new UsageError(`${path} is larger than 5 MB. Split it into several files.`);
  const bytes = Buffer.concat(chunks);
  // PowerShell's redirection writes UTF-16.
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.subarray(0, 2).toString("hex")] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const line =
      bytes
        .toString()
        .split("\n")
        .findIndex((each) => each.includes("\uFFFD")) + 1;
    throw new UsageError(`${path}:${line}: is not UTF-8 text. Save it as UTF-8.`);
  }
}

import type { Mapping } from "../../../aws-auth";
import { UserError } from "../../../core/errors";
import type { ConfigMap } from "../../../kubernetes/objects";

const LARGEST_DATA = 1024 * 1024;
const LARGEST_ANNOTATIONS = 256 * 1024;

/** Counts as the API server does, so that a map which it accepted can always be shrunk. */
export function refuseOverfull({ data = {}, binaryData = {}, metadata: { annotations = {} } }: ConfigMap): void {
  const dataBytes = bytesIn(Object.values(data)) + bytesIn(Object.values(binaryData), "base64");
  if (dataBytes > LARGEST_DATA) throw tooLarge(`data would take ${dataBytes}`, "1 MiB");
  const annotationBytes = bytesIn(Object.entries(annotations).flat());
  if (annotationBytes > LARGEST_ANNOTATIONS) throw tooLarge(`annotations would take ${annotationBytes}`, "256 KiB");
}

/** Spares writing and parsing megabytes of YAML that cannot fit. */
export function refuseOversized(mappings: readonly Mapping[]): void {
  const bytes = bytesIn(mappings.flatMap(({ principal, username, groups }) => [principal, username, ...groups]));
  if (bytes > LARGEST_DATA) throw tooLarge(`data would take over ${bytes}`, "1 MiB");
}

function bytesIn(texts: readonly string[], encoding?: "base64"): number {
  return texts.reduce((sum, text) => sum + Buffer.byteLength(text, encoding), 0);
}

function tooLarge(what: string, limit: string): UserError {
  return new UserError(
    `aws-auth's ${what} bytes, and a ConfigMap holds ${limit}. Map fewer principals, or use access entries.`,
  );
}

import assert from "node:assert/strict";
import * as fc from "fast-check";

const AWKWARD = [..."\"'&<>\\/%=: \n\t\u0001\u00a0\u2028éß日本🔑", "\r\n", "\\n", "%26", "$1", "{{", "<{%"];
/** Long enough that it never appears by chance, and no encoding but base64 changes it. */
const MARKER = /Z\d[a-z]{3}\d[A-Z]{2}/g;

const piece = fc
  .tuple(fc.array(fc.constantFrom(...AWKWARD), { maxLength: 3 }), fc.stringMatching(new RegExp(`^${MARKER.source}$`)))
  .map(([awkward, marker]) => awkward.join("") + marker);

/** Markers with awkward characters between them. One secret in five is several kilobytes long. */
export const awkwardSecret = fc
  .oneof(
    { weight: 4, arbitrary: fc.array(piece, { minLength: 1, maxLength: 6 }) },
    { weight: 1, arbitrary: fc.array(piece, { minLength: 300, maxLength: 400 }) },
  )
  .map((pieces) => pieces.join(""));

/** Fails if `text` shows any of the secret's markers, in any case or inside base64. */
export function assertHidden(secret: string, text: string): void {
  const decoded = (text.match(/[A-Za-z\d+/]{11,}/g) ?? []).flatMap((run) =>
    [0, 1, 2, 3].map((skip) => Buffer.from(run.slice(skip), "base64").toString("latin1")),
  );
  const shown = [text, ...decoded].join("\n").toLowerCase();
  for (const marker of secret.match(MARKER) ?? []) {
    const at = shown.indexOf(marker.toLowerCase());
    assert.ok(at < 0, `${marker} is shown: ${shown.slice(Math.max(0, at - 200), at + 100)}`);
  }
}

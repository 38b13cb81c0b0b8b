import type { Claimant } from "../../core/claims";
import { MASK } from "../../core/redaction/redactor";
import { listOfFew } from "../../core/text";
import { pickBy } from "../../core/values";
import { setting, term } from "../../core/wording";
import type { KubeObject } from "../objects";
import { heldCredential, maskCredentials } from "./changes";
import { type ClaimRequest, ownRecord } from "./claims";
import { fieldId, isClaimed, LEDGER_ANNOTATION, type Ledger, type Original, type OwnerRecord } from "./ledger";
import { neededOriginals } from "./originals";
import { isSamePath, isWithin, pathInWords } from "./path";
import { fieldState, isItem } from "./restore";

/** A host may have to carry the state inside an error, so larger earlier values are kept in the annotation alone. */
const MAX_BYTES = 4096;

/** A copy of one instance's part of the annotation. Its state keeps this in case the annotation is lost. */
export interface Remembered {
  readonly fields: OwnerRecord["fields"];
  readonly originals: readonly Original[];
}

export function toRemember({ owners, originals }: Ledger, claim: Claimant): Remembered | undefined {
  const own = ownRecord(owners, claim);
  const remembered = { fields: own?.fields ?? {}, originals: own ? neededOriginals(originals, [own], []) : [] };
  return Buffer.byteLength(JSON.stringify(remembered)) <= MAX_BYTES ? remembered : undefined;
}

/**
 * The ledger with this instance's lost entries put back from its state. A claim also disappears when it is taken over,
 * so a field counts only if it still holds what was written and nobody else claims it.
 */
export function withRemembered(
  ledger: Ledger,
  live: KubeObject,
  request: ClaimRequest,
  remembered?: Remembered,
): Ledger {
  const { owner, instance } = request.claim;
  // Naming one's own owner says that nobody else declares its fields, so they can be restored again.
  const rebuilt = request.takeOverFrom.includes(owner) ? undefined : true;
  const recorded = ownRecord(ledger.owners, request.claim);
  if (recorded && !rebuilt) {
    const confirm = (each: Original): Original => (isClaimed([recorded], each.path) ? { ...each, rebuilt } : each);
    return { ...ledger, originals: ledger.originals.map(confirm) };
  }
  if (recorded || !remembered || instance === undefined) return ledger;
  const intact = remembered.originals
    .filter((each) => each.role === "field" && fieldState(each, live) === "as written")
    .filter(({ path }) => !isClaimed(ledger.owners, path))
    .map(({ path }) => fieldId(path));
  if (intact.length === 0) return ledger;
  const own = { owner, instance, fields: pickBy(remembered.fields, (_, id) => intact.includes(id)) };
  const lost = neededOriginals(remembered.originals, [own], [])
    .filter(({ path }) => !ledger.originals.some((each) => isSamePath(each.path, path)))
    .map((each) => (each.role === "field" ? { ...each, rebuilt } : each));
  return { ...ledger, owners: [...ledger.owners, own], originals: [...ledger.originals, ...lost] };
}

/**
 * The released originals that must not be restored. A state cannot know who came to share a field after it was stored,
 * so a field whose claim was rebuilt stays, with whatever came with it and with the rest of an item that was added.
 */
export function inDoubt(released: readonly Original[], live: KubeObject): Original[] {
  const rebuilt = released.filter((each) => each.rebuilt && fieldState(each, live) === "as written");
  const fields = Object.fromEntries(rebuilt.map(({ path }) => [fieldId(path), null]));
  const needed = neededOriginals(released, [{ fields }], []);
  const items = needed.filter(({ role, path }) => role === "holder" && isItem(path));
  return released.filter((each) => needed.includes(each) || items.some(({ path }) => isWithin(each.path, path)));
}

/** What a user must know of the earlier values that this write adds to the annotation. */
export function recordingWarnings(originals: readonly Original[], stored: Ledger, { owner }: Claimant): string[] {
  const added = originals.filter(({ path }) => !stored.originals.some((each) => isSamePath(each.path, path)));
  const rebuilt = added.filter((each) => each.rebuilt).map(({ path }) => pathInWords(path));
  const lost =
    `The annotation ${LEDGER_ANNOTATION} was lost, and with it any other owner's claim on ${listOfFew(rebuilt, 10)}, ` +
    `which will therefore not be restored. If no other owner declares that, apply once with ${setting("takeOverFrom", [owner])}`;
  const readable = ({ path }: Original): string =>
    `The earlier value of ${pathInWords(path)} looks like a credential, and stays readable in the annotation ` +
    `${LEDGER_ANNOTATION} so that it can be restored. To remove it, ${term("set")} ${setting("restoreOnDelete", false)}.`;
  return [...(rebuilt.length > 0 ? [lost] : []), ...added.filter(heldCredential).map(readable)];
}

export function notRestoredWarning({ path, before }: Original, hidesValues: boolean | undefined): string {
  const value = before === undefined ? "unset" : JSON.stringify(hidesValues ? MASK : maskCredentials(before, path));
  return (
    `${pathInWords(path)} is left as it is, because the annotation ${LEDGER_ANNOTATION} was lost, and another owner ` +
    `may declare it too. If none does, restore it yourself: it was ${value}.`
  );
}

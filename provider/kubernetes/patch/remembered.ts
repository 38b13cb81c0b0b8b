import type { Claimant } from "../../core/claims";
import type { KubeObject } from "../objects";
import { type ClaimRequest, ownRecord } from "./claims";
import { fieldId, isClaimed, type Ledger, type Original, type OwnerRecord } from "./ledger";
import { neededOriginals } from "./originals";
import { isSamePath, isWithin } from "./path";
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
  claim: Claimant,
  remembered: Remembered | undefined,
): Ledger {
  const { owner, instance } = claim;
  if (!remembered || instance === undefined || ownRecord(ledger.owners, claim)) return ledger;
  const intact = remembered.originals
    .filter((each) => each.role === "field" && fieldState(each, live) === "as written")
    .filter(({ path }) => !isClaimed(ledger.owners, path))
    .map(({ path }) => fieldId(path));
  if (intact.length === 0) return ledger;
  const fields = Object.fromEntries(Object.entries(remembered.fields).filter(([id]) => intact.includes(id)));
  const own = { owner, instance, fields };
  const lost = neededOriginals(remembered.originals, [own], [])
    .filter(({ path }) => !ledger.originals.some((each) => isSamePath(each.path, path)))
    .map((each) => (each.role === "field" ? { ...each, rebuilt: true } : each));
  return { ...ledger, owners: [...ledger.owners, own], originals: [...ledger.originals, ...lost] };
}

/** Naming one's own owner in `takeOverFrom` says that nobody else declares its fields, so they can be restored again. */
export function withConfirmed(ledger: Ledger, { claim, takeOverFrom }: ClaimRequest): Ledger {
  const own = takeOverFrom.includes(claim.owner) && ownRecord(ledger.owners, claim);
  if (!own) return ledger;
  const originals = ledger.originals.map((each) =>
    isClaimed([own], each.path) ? { ...each, rebuilt: undefined } : each,
  );
  return { ...ledger, originals };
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

import type { Claimant } from "../../core/claims";
import type { KubeObject } from "../objects";
import { ownRecord } from "./claims";
import { fieldId, isClaimed, type Ledger, type Original, type OwnerRecord } from "./ledger";
import { stillNeeded } from "./originals";
import { isSamePath } from "./path";
import { conditionOf } from "./restore";

/** A host may have to carry the state inside an error, so larger earlier values are kept in the annotation alone. */
const MOST_BYTES = 4096;

/** One instance's part of the annotation, as its state keeps it in case the annotation is lost. */
export interface Remembered {
  readonly fields: OwnerRecord["fields"];
  readonly originals: readonly Original[];
}

export function toRemember({ owners, originals }: Ledger, claim: Claimant): Remembered | undefined {
  const own = ownRecord(owners, claim);
  const remembered = { fields: own?.fields ?? {}, originals: own ? stillNeeded(originals, [own], []) : [] };
  return Buffer.byteLength(JSON.stringify(remembered)) <= MOST_BYTES ? remembered : undefined;
}

/**
 * The ledger with what it has lost of this instance. A field counts only if it still holds what was written and nobody
 * else claims it, since a claim also disappears when it is taken over.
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
    .filter((each) => each.role === "field" && conditionOf(each, live) === "as written")
    .filter(({ path }) => !isClaimed(ledger.owners, path))
    .map(({ path }) => fieldId(path));
  if (intact.length === 0) return ledger;
  const fields = Object.fromEntries(Object.entries(remembered.fields).filter(([id]) => intact.includes(id)));
  const own = { owner, instance, fields };
  const lost = stillNeeded(remembered.originals, [own], []).filter(
    ({ path }) => !ledger.originals.some((each) => isSamePath(each.path, path)),
  );
  return { ...ledger, owners: [...ledger.owners, own], originals: [...ledger.originals, ...lost] };
}

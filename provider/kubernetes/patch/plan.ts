import { isDeepStrictEqual } from "node:util";
import { type Claimant, isOwnClaim } from "../../core/claims";
import type { Change } from "../../core/plan";
import { MASK } from "../../core/redaction/redactor";
import { refusalsFrom } from "../../core/refusals";
import { listOfFew } from "../../core/text";
import { type Path, plainJson } from "../../core/values";
import { fieldChanges, leaveChanges, restoreChanges } from "./changes";
import { type ClaimRequest, holdsSecret, ownRecord, settleFields } from "./claims";
import { heldCredential, maskCredentials } from "./credentials";
import type { Effect } from "./effect";
import { droppedItems, type Findings, ignoredFields, oversizedLedger, repeatedItems } from "./guards";
import { isClaimed, LEDGER_ANNOTATION, type Ledger, type Original, readLedger, withoutLedger } from "./ledger";
import { leftToDefaults, neededOriginals, withOriginals } from "./originals";
import { type FieldPath, isSamePath, isWithin, pathInWords } from "./path";
import { inDoubt, type Remembered, withConfirmed, withRemembered } from "./remembered";
import { restore } from "./restore";
import type { Patch } from "./send";
import type { Write } from "./side-effects";
import { startsRollout } from "./starts-rollout";
import { conditionalPatch, inEarlierOrder, patchBetween } from "./write";

export interface PatchRequest extends ClaimRequest {
  /** Whether earlier values are recorded, and restored when a field is released. */
  readonly restores: boolean;
  /** The argument that holds the patch. */
  readonly from: Path;
  /** The object's name in messages, for a resource that patches several. */
  readonly within?: string | undefined;
  /** The advice on how this resource can keep an atomic list's other items. */
  readonly listAdvice: string;
  readonly remembered?: Remembered | undefined;
  /** The host cannot mark secrets, so warnings quote no value. */
  readonly hidesValues?: boolean;
}

export interface PatchPlan extends Findings {
  readonly changes: readonly Change[];
  /** The patch to send. It fails if the object has changed since it was read. */
  readonly write?: Patch | undefined;
  /** Whether the write changes any of the patch's fields, as opposed to only claims or released fields. */
  readonly patches?: boolean;
  readonly startsRollout?: boolean;
  /** The annotation, as it is after the write. */
  readonly ledger?: Ledger;
  /** The earlier values that the write restores or drops from the ledger. */
  readonly released?: readonly Original[];
  /** The released fields that someone else has changed, which are left as they are. */
  readonly left?: readonly FieldPath[];
}

/** Plans one write that applies the patch, restores the fields that it no longer has, and records both. It is pure. */
export function planPatch(effect: Effect, request: PatchRequest): PatchPlan {
  if (effect.refusals.length > 0) return { changes: [], refusals: effect.refusals, warnings: [] };
  let stored: Ledger;
  try {
    stored = readLedger(effect.before);
  } catch (error) {
    return { changes: [], refusals: refusalsFrom(error), warnings: [] };
  }
  const known = withConfirmed(withRemembered(stored, effect.before, request.claim, request.remembered), request);
  const write: Write = {
    before: withoutLedger(effect.before),
    after: withoutLedger(effect.after ?? effect.before),
    schema: effect.schema,
    patched: effect.fields.map(({ path }) => path),
  };
  const { before, after, patched } = write;

  // The claims after this write decide which earlier values are kept and which are restored.
  const settlement = settleFields(known, effect, request);
  const others = settlement.owners.filter((record) => !isOwnClaim(record, request.claim));
  const kept = neededOriginals(known.originals, settlement.owners, patched).filter(
    (each) => request.restores || !heldCredential(each) || isClaimed(others, each.path),
  );
  const unneeded = request.restores ? known.originals.filter((each) => !kept.includes(each)) : [];
  const doubtful = inDoubt(unneeded, before);
  const released = unneeded.filter((each) => !doubtful.includes(each));

  // Where a released field and a patched one overlap, only the server can say what patching the restored object gives.
  // So this write only restores, and the next plan applies the patch.
  const restoresFirst = released.some(({ path }) =>
    patched.some((field) => isWithin(field, path) || isWithin(path, field)),
  );
  const merged = restoresFirst ? before : inEarlierOrder(before, after, patched);
  const { object: desired, restored, left } = restore(merged, released);
  const carried = [...kept, ...leftToDefaults(kept, restored)];
  const originals = restoresFirst
    ? carried
    : originalsAfter(carried, known, effect, { ...write, after: merged }, request);

  const rolls = [...effect.differing.map(({ path }) => path), ...restored].some((path) => startsRollout(before, path));
  const own = rolls ? ownRecord(settlement.owners, request.claim) : undefined;
  const generation = (before.metadata.generation ?? 0) + 1;
  const owners = settlement.owners.map((record) => (record === own ? { ...record, generation } : record));
  const ledger = plainJson({ ...stored, owners, originals });

  const common = { from: request.from, within: request.within, secret: request.secret };
  const changes = [
    ...fieldChanges(effect, known, common),
    ...restoreChanges(restored, before, desired, common),
    ...(request.restores ? leaveChanges(settlement.leftToOthers, known, common) : []),
  ];
  if (changes.length === 0 && !isDeepStrictEqual(ledger, stored)) {
    const subject = patched.length > 0 ? "who owns the fields" : "that the fields are no longer claimed";
    changes.push({ action: "record", subject, within: request.within });
  }

  // The user's own patch is sent whenever it gives the desired object.
  const suffices = effect.differing.length > 0 && isDeepStrictEqual(desired, after);
  const findings = [settlement, ignoredFields(effect, known)];
  return {
    changes,
    refusals: [
      ...findings.flatMap(({ refusals }) => refusals),
      ...repeatedItems(effect, request.restores),
      ...oversizedLedger(desired, ledger),
    ],
    warnings: [
      ...findings.flatMap(({ warnings }) => warnings),
      ...droppedItems(effect, known, request.listAdvice),
      ...recordingWarnings(originals, stored, request.claim),
      ...doubtful.filter(({ role }) => role === "field").map((each) => notRestoredWarning(each, request)),
      ...left.map((path) => `${pathInWords(path)} is left as it is, because someone has changed it since.`),
    ],
    write:
      changes.length > 0
        ? conditionalPatch(suffices ? effect.patch : patchBetween(before, desired), before, ledger)
        : undefined,
    patches: effect.differing.length > 0 && !restoresFirst,
    startsRollout: rolls,
    ledger,
    released,
    left,
  };
}

/** Records the earlier value of each changing field, or forgets it if the field is never to be restored. */
function originalsAfter(
  kept: readonly Original[],
  { owners }: Ledger,
  { differing, before }: Effect,
  write: Write,
  { restores }: PatchRequest,
): Original[] {
  const restorable = differing.filter((field) => restores && !holdsSecret(owners, before, field));
  const final = differing.filter((field) => !restorable.includes(field));
  const remembered = kept.filter(({ path }) => !final.some((field) => isWithin(path, field.path)));
  const changing = restorable.map(({ path }) => path);
  return withOriginals(remembered, changing, write, owners);
}

/** What a user must know of the earlier values that this write adds to the annotation. */
function recordingWarnings(originals: readonly Original[], stored: Ledger, { owner }: Claimant): string[] {
  const added = originals.filter(({ path }) => !stored.originals.some((each) => isSamePath(each.path, path)));
  const rebuilt = added.filter((each) => each.rebuilt).map(({ path }) => pathInWords(path));
  const lost =
    `The annotation ${LEDGER_ANNOTATION} was lost, and with it any other owner's claim on ${listOfFew(rebuilt, 10)}, ` +
    `which will therefore not be restored. If no other owner declares that, apply once with takeOverFrom: [${JSON.stringify(owner)}]`;
  const readable = ({ path }: Original): string =>
    `The earlier value of ${pathInWords(path)} looks like a credential, and stays readable in the annotation ` +
    `${LEDGER_ANNOTATION} so that it can be restored. To remove it, set restoreOnDelete: false.`;
  return [...(rebuilt.length > 0 ? [lost] : []), ...added.filter(heldCredential).map(readable)];
}

function notRestoredWarning({ path, before }: Original, { hidesValues }: PatchRequest): string {
  const value = before === undefined ? "unset" : JSON.stringify(hidesValues ? MASK : maskCredentials(before, path));
  return (
    `${pathInWords(path)} is left as it is, because the annotation ${LEDGER_ANNOTATION} was lost, and another owner ` +
    `may declare it too. If none does, restore it yourself: it was ${value}.`
  );
}

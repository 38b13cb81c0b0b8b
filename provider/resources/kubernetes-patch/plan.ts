import { isDeepStrictEqual } from "node:util";
import { plainJson } from "../../core/values";
import type { KubeObject } from "../../kubernetes/objects";
import { type Effect, effectInWords, type Patch } from "../../kubernetes/patch/effect";
import { isWithin, pathInWords } from "../../kubernetes/patch/path";
import { type Claimant, holdsSecret, ownersAfter } from "./claims";
import { type Ledger, type Original, readLedger, withoutLedger } from "./ledger";
import { type Change, leftToDefaults, stillNeeded, withOriginals } from "./originals";
import { restore } from "./restore";
import { guarded, inEarlierOrder, patchBetween } from "./write";

export interface PatchRequest extends Claimant {
  readonly patch: Patch;
  readonly restoreOnDelete: boolean;
  /** Hides values in the plan's words only. `hideValues` keeps their digests out of the annotation too. */
  readonly secretsUnmarked: boolean;
}

export interface PatchPlan {
  readonly changes: readonly string[];
  readonly warnings: readonly string[];
  /** It fails if the object has changed since it was read. */
  readonly write: Patch | undefined;
  /** The write only restores. The patch itself must then be planned again, against the result. */
  readonly restoresFirst: boolean;
}

/** The effect of no patch, which is what a release asks for. */
export function noEffect(object: KubeObject): Effect {
  return { fields: [], before: object, after: object, differing: [] };
}

/** Pure. Throws if another owner has decided one of the fields differently. */
export function planPatch(effect: Effect, request: PatchRequest): PatchPlan {
  const stored = readLedger(effect.before);
  const change: Change = {
    before: withoutLedger(effect.before),
    after: withoutLedger(effect.after ?? effect.before),
    patched: effect.fields.map(({ path }) => path),
  };
  const { before, after, patched } = change;

  // Who claims what from now on decides which earlier values are kept, and which go back.
  const owners = ownersAfter(stored.owners, effect, request);
  const kept = stillNeeded(stored.originals, owners, patched);
  const released = request.restoreOnDelete ? stored.originals.filter((each) => !kept.includes(each)) : [];

  // Where a dropped field and a patched one overlap, only the server can say what patching the restored object gives.
  const restoresFirst = released.some(({ path }) =>
    patched.some((field) => isWithin(field, path) || isWithin(path, field)),
  );
  const merged = restoresFirst ? before : inEarlierOrder(before, after, patched);
  const { object: desired, restored, left } = restore(merged, released);
  const known = [...kept, ...leftToDefaults(kept, restored)];
  const originals = restoresFirst
    ? known
    : originalsAfter(known, stored, effect, { ...change, after: merged }, request);
  const ledger = plainJson({ ...stored, owners, originals });

  const hideValues =
    request.hideValues ||
    request.secretsUnmarked ||
    effect.differing.some((field) => holdsSecret(stored.owners, effect, field));
  const changes = [...effectInWords(effect, hideValues), ...restored.map((path) => `restore ${pathInWords(path)}`)];
  if (changes.length === 0 && !isDeepStrictEqual(ledger, stored)) changes.push("= record who owns the fields");

  // The user's own patch is sent whenever it gives the desired object.
  const suffices = effect.differing.length > 0 && isDeepStrictEqual(desired, after);
  const patch = suffices ? request.patch : patchBetween(before, desired);
  return {
    changes,
    warnings: left.map((path) => `${pathInWords(path)} is left as it is, because someone has changed it since.`),
    write: changes.length > 0 ? guarded(patch, before, ledger) : undefined,
    restoresFirst,
  };
}

/** Notes the earlier value of each changing field, or forgets it if the field is never to go back. */
function originalsAfter(
  kept: readonly Original[],
  stored: Ledger,
  effect: Effect,
  change: Change,
  { restoreOnDelete }: PatchRequest,
): Original[] {
  const restorable = effect.differing.filter((field) => restoreOnDelete && !holdsSecret(stored.owners, effect, field));
  const final = effect.differing.filter((field) => !restorable.includes(field));
  const remembered = kept.filter(({ path }) => !final.some((field) => isWithin(path, field.path)));
  const changing = restorable.map(({ path }) => path);
  return withOriginals(remembered, changing, change);
}

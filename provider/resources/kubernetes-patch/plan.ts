import { namespaceRefusals } from "../../cluster/target";
import type { Plan } from "../../core/legacy";
import type { Change, Goal, Refusal } from "../../core/plan";
import type { Outcome } from "../../core/run";
import { isBuiltIn, type Location, targetInWords, unknownKind } from "../../kubernetes/discovery";
import { ownRecord } from "../../kubernetes/patch/claims";
import type { Effect } from "../../kubernetes/patch/effect";
import { fingerprintOf, type PatchedField, resembles } from "../../kubernetes/patch/fields";
import { isClaimed, LEDGER_ANNOTATION, readLedger } from "../../kubernetes/patch/ledger";
import { undoneBy } from "../../kubernetes/patch/managers";
import { fieldAt, pathInWords } from "../../kubernetes/patch/path";
import { type PatchPlan, planPatch } from "../../kubernetes/patch/plan";
import { toRemember } from "../../kubernetes/patch/remembered";
import type { Live } from "./observe";
import { needsRollout } from "./rollout";
import { isSecretKind, type Outputs } from "./schema";
import { type Memory, type PatchIntent, rememberedOf } from "./state";

const MAX_PATCHES = 3;

export interface KubernetesPatchPlan extends Plan {
  /** Absent while the object is missing. */
  readonly object?: {
    readonly location: Location;
    readonly effect: Effect;
    readonly patch: PatchPlan;
    readonly awaitsRollout: boolean;
  };
}

export function plan({ found }: Live, goal: Goal, intent: PatchIntent): KubernetesPatchPlan {
  const { args, claim, prior, done } = intent;
  const name = targetInWords(args.target);
  const ambiguous = goal === "present" ? namespaceRefusals(found?.location, intent) : [];
  if (ambiguous.length > 0) return { changes: [], refusals: ambiguous };
  if (!found?.location || !found.effect) {
    if (goal === "absent" || (found?.location && args.ifMissing === "skip")) return { changes: [] };
    if (found && !found.location && isBuiltIn(args.target)) {
      return { changes: [], refusals: [{ message: unknownKind(args.target).message }] };
    }
    return { changes: [{ action: "patch", subject: name, reason: "once it exists" }] };
  }

  const { location, effect, unremembered = [] } = found;
  const patch = planPatch(effect, {
    claim,
    takeOverFrom: goal === "absent" ? [] : args.takeOverFrom,
    secret: hasSecretValues(intent),
    restores: args.restoreOnDelete,
    hidesValues: intent.secrets.unmarked,
    from: ["patch"],
    listAdvice: 'To keep what the list holds, set atomicLists: "add".',
    remembered: done?.writes ? undefined : rememberedOf(intent, effect.before),
  });
  if (patch.refusals.length > 0) return patch;

  const awaitsRollout = goal === "present" && needsRollout(effect, patch, intent);
  const changes: Change[] = [...patch.changes];
  if (awaitsRollout) changes.push({ action: "wait", subject: "the rollout" });
  if (goal === "present" && changes.length === 0 && !done && prior?.outputs.applied === false) {
    changes.push({ action: "record", subject: `that ${name} now exists, and holds the patch already` });
  }
  return {
    changes,
    refusals: undoneTooOften(effect, intent),
    warnings: [...patch.warnings, ...unrecordedWarnings(unremembered, effect, intent)],
    object: { location, effect, patch, awaitsRollout },
  };
}

export function outcome({ found }: Live, intent: PatchIntent): Outcome<Outputs, Memory> {
  const { clusterName, restoreOnDelete, waitForRollout } = intent.args;
  if (!found?.effect) return { outputs: { clusterName, applied: false } };
  const { before: object, fields } = found.effect;
  const ledger = readLedger(object);
  const memory = {
    settled: hasSecretValues(intent) ? undefined : fingerprintOf(object, fields),
    uid: object.metadata.uid,
    remembered: restoreOnDelete ? toRemember(ledger, intent.claim) : undefined,
    rolledOut: waitForRollout ? ownRecord(ledger.owners, intent.claim)?.generation : intent.prior?.memory?.rolledOut,
  };
  return { outputs: { clusterName, applied: true }, memory };
}

function hasSecretValues({ args, secrets }: PatchIntent): boolean {
  return isSecretKind(args.target) || secrets.covers("patch");
}

function undoneTooOften({ differing: [field], before }: Effect, { done }: PatchIntent): Refusal[] {
  if (!field || !done || done.patches < MAX_PATCHES) return [];
  const message =
    `stopped after ${done.patches} writes, because ${undoneBy(before, field.path)} each time. ` +
    "Make the change through whatever runs that manager, or stop it from setting the field.";
  return [{ message }];
}

/**
 * Warns of fields that hold the last apply's values, although neither the annotation nor the state has a record of
 * them.
 */
function unrecordedWarnings(applied: readonly PatchedField[], { before }: Effect, { claim }: PatchIntent): string[] {
  const { owners } = readLedger(before);
  if (ownRecord(owners, claim)) return [];
  const names = applied
    .filter(({ path, wanted, schema }) => !isClaimed(owners, path) && resembles(fieldAt(before, path), wanted, schema))
    .map(({ path }) => pathInWords(path));
  if (names.length === 0) return [];
  return [
    `No earlier value is recorded for ${names.join(", ")}, so none can be restored. ` +
      `Either the object held the patch from the start, or its annotation ${LEDGER_ANNOTATION} was lost.`,
  ];
}

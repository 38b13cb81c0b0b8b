import { z } from "zod";
import { readRecord } from "../../core/record";
import { digest } from "../../core/values";
import type { KubeObject } from "../../kubernetes/objects";
import { type FieldPath, withField } from "../../kubernetes/patch/path";

export const LEDGER_ANNOTATION = "eks-converge/patches";

const path = z.array(z.union([z.string(), z.object({ key: z.string(), value: z.union([z.string(), z.number()]) })]));

const original = z.looseObject({
  path,
  /** Absent for a field that was not there. */
  before: z.unknown().optional(),
  /** What the server stored. A field that now holds anything else has been changed by someone since. */
  written: z.unknown().optional(),
  /** Where in its list an item stood. */
  position: z.number().optional(),
});

const ledgerSchema = z.looseObject({
  version: z.literal(1),
  owners: z.array(
    z.looseObject({
      owner: z.string(),
      instance: z.string(),
      /** Ids of the fields that the owner's patch decides. */
      fields: z.array(z.string()),
      /** Ids of what changed only because of those: the maps and items made to hold them, and the server's defaults. */
      around: z.array(z.string()),
    }),
  ),
  originals: z.record(z.string(), original),
});

/** Who patched which fields of an object, and what they held before. It is written with the patch, or not at all. */
export type Ledger = z.output<typeof ledgerSchema>;
export type Original = z.output<typeof original>;
export type OwnerRecord = Ledger["owners"][number];

export function fieldId(field: FieldPath): string {
  return digest(JSON.stringify(field.map((step) => (typeof step === "string" ? step : [step.key, step.value]))));
}

export function readLedger({ metadata }: KubeObject): Ledger {
  const text = metadata.annotations?.[LEDGER_ANNOTATION];
  if (text === undefined) return { version: 1, owners: [], originals: {} };
  return readRecord(
    text,
    ledgerSchema,
    `the annotation ${LEDGER_ANNOTATION}`,
    "Remove it; earlier values are then forgotten.",
  );
}

/** The annotation's value in a patch, where `null` removes it. */
export function writeLedger(ledger: Ledger): string | null {
  return ledger.owners.length > 0 ? JSON.stringify(ledger) : null;
}

/** The object as it would be if it had no ledger, so that the ledger is never mistaken for a change. */
export function withoutLedger(object: KubeObject): KubeObject {
  const { [LEDGER_ANNOTATION]: _, ...others } = object.metadata.annotations ?? {};
  return withField(
    object,
    ["metadata", "annotations"],
    Object.keys(others).length > 0 ? others : undefined,
  ) as KubeObject;
}

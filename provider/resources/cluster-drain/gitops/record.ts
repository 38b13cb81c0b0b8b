import { z } from "zod";
import { orUserError, type UserError } from "../../../core/errors";
import { readRecord } from "../../../core/state";
import { type AnyObject, nameOf } from "../objects";

export const SUSPENSION_ANNOTATION = "eks-converge/suspension";

const fields = z.record(z.string(), z.unknown());

/** What a drain has changed on an object. It is written in the same request as the change. */
const suspension = z.looseObject({
  version: z.literal(1),
  /** Flux: `spec.suspend`, if it was spelt out. */
  suspend: z.literal(false).optional(),
  /** An Application: the `spec.syncPolicy.automated` that was removed. */
  automated: fields.optional(),
  /** An Application: the sync that was terminated, and if it was an automated one, the operation that starts it again. */
  sync: z.looseObject({ startedAt: z.string(), operation: fields.optional() }).optional(),
  /** An ApplicationSet: the Applications for which a rule was added to `spec.ignoreApplicationDifferences`. */
  applications: z.array(z.string()).optional(),
});

export type Suspension = z.output<typeof suspension>;

export function suspensionOf(object: AnyObject): Suspension | UserError | undefined {
  const { type, metadata } = object;
  const text = metadata.annotations?.[SUSPENSION_ANNOTATION];
  if (text === undefined) return undefined;
  const remove = `kubectl annotate ${type.plural}.${type.group} -n ${metadata.namespace} ${metadata.name} ${SUSPENSION_ANNOTATION}-`;
  const what = `the annotation ${SUSPENSION_ANNOTATION} of ${nameOf(object)}`;
  return orUserError(() =>
    readRecord(text, suspension, what, `Resume it by hand if it is to run, and then run \`${remove}\`.`),
  );
}

/**
 * No write covers both backends, so two runs could each remove a grant because the other backend has one. aws-auth has
 * the only conditional write, and so it decides which run may. Before a run deletes an access entry in favour of
 * aws-auth, it retires that entry in an annotation of aws-auth. No run relies on a retired entry. Whichever run writes
 * second therefore sees what the first has done, and keeps its grant.
 *
 * The record is never withdrawn, because a run that is paused may still hold an old reading of the entry.
 */
import { z } from "zod";
import { principalKey } from "../../../aws/arn";
import { readRecord } from "../../../core/state";
import { digest } from "../../../core/values";
import type { Entry } from "../access-entries/entry";
import type { ParsedAwsAuth } from "./parsed";

export const RETIRED_ANNOTATION = "eks-converge/retired-entries";

const schema = z.looseObject({
  version: z.literal(1),
  /** From a principal's digest to the creation time of its latest retired entry. An entry made later is not retired. */
  entries: z.record(z.string(), z.number()),
});

type EntryId = Pick<Entry, "principalArn" | "createdAt">;

function idOf({ principalArn }: EntryId): string {
  return digest(principalKey(principalArn));
}

function read({ configMap }: ParsedAwsAuth): z.output<typeof schema> {
  const text = configMap.metadata.annotations?.[RETIRED_ANNOTATION];
  if (text === undefined) return { version: 1, entries: {} };
  return readRecord(text, schema, `the annotation ${RETIRED_ANNOTATION}`, "Remove it while no mapping is running.");
}

export function isRetired(awsAuth: ParsedAwsAuth, entry: EntryId): boolean {
  return entry.createdAt <= (read(awsAuth).entries[idOf(entry)] ?? -Infinity);
}

export function withRetired(awsAuth: ParsedAwsAuth, retiring: readonly EntryId[]): ParsedAwsAuth {
  if (retiring.length === 0) return awsAuth;
  const record = read(awsAuth);
  for (const entry of retiring) record.entries[idOf(entry)] = entry.createdAt;
  return awsAuth.withAnnotation(RETIRED_ANNOTATION, JSON.stringify(record));
}

import type { Outcome } from "../../core/run";
import { digest } from "../../core/values";
import { diffEntries } from "./access-entries/diff";
import { listingDigest } from "./access-entries/read";
import { wantedEntries } from "./access-entries/spelling";
import type { LiveAccess } from "./live";
import type { Memory, Request } from "./request";
import type { Outputs } from "./schema";

/** Returns the outputs and memory to store once the plan is empty. */
export function outcomeOf({ entries }: LiveAccess, request: Request, clusterName: string): Outcome<Outputs, Memory> {
  // Entries of the owner's other instances are found only by reading every entry. While there are any, no digest of the
  // list is stored, so that each plan reads them all.
  const alone = diffEntries(entries, request, new Map()).otherInstances.length === 0;
  const listing = alone && entries.listed.length > 0 ? listingDigest(entries.listed) : undefined;
  if (request.backend === "configMap") {
    const principals = request.declared.map(({ mapping }) => mapping.principal);
    return { outputs: { clusterName, backend: "configMap", principals }, memory: { listing } };
  }
  const wanted = [...wantedEntries(entries, request).values()];
  const aliased = wanted.filter(({ declaredAs }) => declaredAs).map(({ principalArn }) => digest(principalArn));
  const principals = wanted.map(({ principalArn }) => principalArn);
  return { outputs: { clusterName, backend: "accessEntries", principals }, memory: { listing, aliased } };
}

import type { Outcome } from "../../core/run";
import { digest } from "../../core/values";
import { proofIfMade } from "./access-entries/claims";
import { diffEntries } from "./access-entries/diff";
import { listingDigest } from "./access-entries/read";
import { wantedEntries } from "./access-entries/spelling";
import { madeInAwsAuth } from "./config-map/claims";
import type { LiveAccess } from "./live";
import type { Memory, Request } from "./request";
import type { Outputs } from "./schema";

/** A host may have to carry the memory inside an error, which limits its size. */
const MOST_PROOFS = 500;

/** What to store once nothing is left to do. Pure. */
export function outcomeOf(
  { entries, awsAuth }: LiveAccess,
  request: Request,
  clusterName: string,
): Outcome<Outputs, Memory> {
  // Only a search finds the entries of the owner's other instances, so while there are any, every plan must search.
  const alone = diffEntries(entries, request, new Map()).otherInstances.length === 0;
  const listing = alone && entries.listed.length > 0 ? listingDigest(entries.listed) : undefined;
  if (request.backend === "configMap") {
    const principals = request.declared.map(({ mapping }) => mapping.principal);
    const made = awsAuth ? madeInAwsAuth(awsAuth, request).slice(0, MOST_PROOFS) : [];
    return { outputs: { clusterName, backend: "configMap", principals }, memory: { made, listing } };
  }
  const wanted = [...wantedEntries(entries, request).values()];
  const made = [...entries.read.values()].flatMap((entry) => proofIfMade(entry, request)).slice(0, MOST_PROOFS);
  const aliased = wanted.filter(({ declaredAs }) => declaredAs).map(({ principalArn }) => digest(principalArn));
  const principals = wanted.map(({ principalArn }) => principalArn);
  return { outputs: { clusterName, backend: "accessEntries", principals }, memory: { made, listing, aliased } };
}

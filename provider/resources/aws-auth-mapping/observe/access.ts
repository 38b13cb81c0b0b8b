import type { EksCluster } from "../../../cluster/access";
import { HOUR } from "../../../core/duration";
import { orUserError, UserError } from "../../../core/errors";
import { both } from "../../../core/paging";
import { AccessObstacle } from "../../../kubernetes/errors";
import { diffEntries } from "../access-entries/diff";
import { listingDigest, readEntries } from "../access-entries/read";
import { ParsedAwsAuth } from "../config-map/parsed";
import { AwsAuthStore } from "../config-map/store";
import { type LiveAccess, needsAwsAuth, Proposal } from "../proposal";
import type { Request } from "../request";
import { tryEndpoint } from "./endpoint";
import { readForGuards } from "./guards";

/** A new cluster's endpoint may not answer yet, and refuses a creator who is no administrator until it has an entry. */
const NEW_FOR = HOUR;

/**
 * Reads what the plan needs. That depends only on the request and on what is found, so a preview and an apply read the
 * same.
 */
export async function readAccess(eks: EksCluster, request: Request): Promise<LiveAccess> {
  const { edited, backend, written, releasesRest, memory } = request;
  // A killed run may have left access entries that the state does not name. Finding them takes a call for each entry in
  // the cluster, so it is skipped while the inputs, the list of entries and this resource's own entries are unchanged.
  const maySearch = releasesRest && written.count === 0;
  const searches = maySearch && (edited || !backend);
  const first = await readBackends(eks, request, searches);
  const proposal = propose(first, request);
  const writes = proposal?.decisions.some(({ action }) => action);
  const mayHaveChanged = (): boolean => writes || memory?.listing !== listingDigest(first.entries.listed);
  const unread = first.entries.listed.length > first.entries.read.size;
  const mustReadAgain = maySearch && !searches && unread && mayHaveChanged();
  const live = mustReadAgain ? await readBackends(eks, request, true) : first;
  const final = mustReadAgain ? propose(live, request) : proposal;
  return final ? readForGuards(eks, final) : live;
}

async function readBackends(eks: EksCluster, request: Request, search: boolean): Promise<LiveAccess> {
  const { aws, cluster } = eks;
  const { written } = request;
  const mode = cluster.authenticationMode;
  const read = (): Promise<ParsedAwsAuth> =>
    AwsAuthStore.of(eks)
      .read(aws.maxAgeMs)
      .catch((error: unknown) => {
        // A caller that was allowed to lock itself out cannot read its write back.
        if (error instanceof AccessObstacle && request.allowLockout && written.awsAuth)
          return new ParsedAwsAuth(written.awsAuth);
        throw error;
      });
  // An entry is deleted on the strength of aws-auth, so that is read last if any entry concerns this run.
  const mayHaveNoEntries = mode !== "API" && request.backend === "configMap" && request.formerBackend === "configMap";
  const [entries, early] = await both(readEntries(eks, request, search), mayHaveNoEntries ? read() : undefined);
  const live = { mode, entries, caller: { arn: aws.callerArn, refused: false }, awsAuth: undefined };
  if (mode === "API") return live;
  if (early && entries.read.size === 0) return { ...live, awsAuth: early };

  const diff = orUserError(() => diffEntries(entries, request, new Map()));
  const writesEntries = !(diff instanceof UserError) && diff.decisions.some(({ action }) => action);
  // Access entries are written first if aws-auth cannot be read, because they may be what keeps the caller out.
  if (needsAwsAuth(live, request) && (request.backend === "configMap" || !writesEntries)) {
    return { ...live, awsAuth: await read() };
  }
  if (request.backend && !request.edited && !writesEntries && written.count === 0) return live;
  const answer = await tryEndpoint(eks, read);
  if (!("problem" in answer)) return { ...live, awsAuth: answer.value };
  const isNewCluster = aws.now() - (cluster.createdAt ?? 0) < NEW_FOR;
  return { ...live, isNewCluster, awsAuthProblem: answer.problem, caller: { ...live.caller, refused: answer.refused } };
}

/** Returns `undefined` if no proposal can be made, in which case the plan says why. */
function propose(live: LiveAccess, request: Request): Proposal | undefined {
  const proposal = orUserError(() => new Proposal(live, request));
  return proposal instanceof UserError ? undefined : proposal;
}

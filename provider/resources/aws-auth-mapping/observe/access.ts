import { principalKey } from "../../../aws/arn";
import { findPrincipal } from "../../../aws/iam";
import type { EksCluster } from "../../../cluster/access";
import { DeniedError, orUserError, UserError } from "../../../core/errors";
import { AccessObstacle } from "../../../kubernetes/errors";
import { readEntry } from "../access-entries/client";
import { diffEntries } from "../access-entries/diff";
import type { Entries } from "../access-entries/entry";
import { listingDigest, readEach, readEntries } from "../access-entries/read";
import { Snapshot } from "../config-map/snapshot";
import { AwsAuthStore } from "../config-map/store";
import { changesAccess } from "../decision";
import { guardedBy, risksOf } from "../guards";
import type { LiveAccess } from "../live";
import { needsReview } from "../model/lockout";
import { needsAwsAuth, Proposal } from "../proposal";
import type { Request } from "../request";
import { type EndpointReader, tryEndpoint, unlessForbidden } from "./endpoint";
import { readNodeUse } from "./nodes";
import { reviewLockout } from "./rbac";

/**
 * Reads what the plan needs. That depends only on the request and on what is found, so a preview and an apply read the
 * same.
 */
export async function readAccess(eks: EksCluster, request: Request): Promise<LiveAccess> {
  const { edited, backend, done, only, memory } = request;
  // A killed run may have left access entries that the state does not name. Finding them takes a call for each entry in
  // the cluster, so it is skipped while the inputs, the list of entries and this resource's own entries are unchanged.
  const maySearch = !done?.found && !only;
  const searches = maySearch && (edited || !backend);
  const first = await readBackends(eks, request, await readEntries(eks, request, searches));
  const proposal = propose(first, request);
  const writes = proposal?.decisions.some(({ action }) => action);
  const mayHaveChanged = (): boolean => writes || memory?.listing !== listingDigest(first.entries.listed);
  const unread = first.entries.listed.length > first.entries.read.size;
  const mustReadAgain = maySearch && !searches && unread && mayHaveChanged();
  const live = mustReadAgain ? await readBackends(eks, request, await readEntries(eks, request, true)) : first;
  const final = mustReadAgain ? propose(live, request) : proposal;
  return final ? readForGuards(eks, final) : live;
}

async function readBackends(eks: EksCluster, request: Request, entries: Entries): Promise<LiveAccess> {
  const { aws, cluster } = eks;
  const { done } = request;
  const mode = cluster.authenticationMode;
  const live = { mode, entries, caller: { arn: aws.callerArn, refused: false }, awsAuth: undefined };
  if (mode === "API") return live;

  const read = (): Promise<Snapshot> =>
    AwsAuthStore.of(eks)
      .read(aws.maxAgeMs)
      .catch((error: unknown) => {
        // A caller that was allowed to lock itself out cannot read its write back.
        if (error instanceof AccessObstacle && request.allowLockout && done?.awsAuth) return new Snapshot(done.awsAuth);
        throw error;
      });
  const diff = orUserError(() => diffEntries(entries, request, new Map()));
  const writesEntries = !(diff instanceof UserError) && diff.decisions.some(({ action }) => action);
  // Access entries are written first if aws-auth cannot be read, because they may be what keeps the caller out.
  if (needsAwsAuth(live, request) && (request.backend === "configMap" || !writesEntries)) {
    return { ...live, awsAuth: await read() };
  }
  if (request.backend && !request.edited && !writesEntries && !done) return live;
  const answer = await tryEndpoint(eks, read);
  if (!("problem" in answer)) return { ...live, awsAuth: answer.value };
  return { ...live, awsAuthProblem: answer.problem, caller: { ...live.caller, refused: answer.refused } };
}

/** Returns `undefined` if no proposal can be made, in which case the plan says why. */
function propose(live: LiveAccess, request: Request): Proposal | undefined {
  const proposal = orUserError(() => new Proposal(live, request));
  return proposal instanceof UserError ? undefined : proposal;
}

async function readForGuards(eks: EksCluster, first: Proposal): Promise<LiveAccess> {
  const overriding = await readOverriding(eks, first);
  const live = { ...first.live, overriding };
  const risks = orUserError(() => risksOf(overriding.length > 0 ? new Proposal(live, first.request) : first));
  if (risks instanceof UserError) return live;
  const ask: EndpointReader = live.awsAuth ? unlessForbidden : (read) => tryEndpoint(eks, read);
  const lockouts = risks.lockouts.map(({ harm }) => harm).filter(needsReview);
  const nodes = risks.nodes.map(({ harm }) => harm);
  return {
    ...live,
    reviews: await Promise.all(lockouts.map((risk) => reviewLockout(eks.client, risk, ask))),
    nodes: nodes.length > 0 ? await readNodeUse(eks, nodes, ask) : undefined,
  };
}

/** Reads the access entries that a guarded principal would be left with once aws-auth has changed. */
async function readOverriding(
  { aws, cluster }: EksCluster,
  proposal: Proposal,
): Promise<NonNullable<LiveAccess["overriding"]>> {
  if (!proposal.awsAuth?.decisions.some(changesAccess)) return [];
  const { listed, read } = proposal.live.entries;
  const guarded = new Set(Object.values(guardedBy(proposal)).flat().map(principalKey));
  const inAwsAuth = proposal.before.onlyAwsAuth;
  const arns = listed.filter((arn) => guarded.has(principalKey(arn)) && inAwsAuth.of(arn));
  try {
    return await readEach(arns, async (arn) => {
      const entry = read.get(arn) ?? (await readEntry(aws, cluster.name, arn));
      return entry && { entry, inIam: await findPrincipal(aws, arn) };
    });
  } catch (error) {
    if (error instanceof DeniedError) return [];
    throw error;
  }
}

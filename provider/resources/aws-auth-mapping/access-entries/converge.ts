import { samePrincipal } from "../../../aws/arn";
import type { Aws } from "../../../aws/connection";
import { listAccessEntries, rolesInUse } from "../../../aws/eks";
import { SECOND } from "../../../core/duration";
import { DeniedError, Obstacle, UserError } from "../../../core/errors";
import type { Run } from "../../../core/resource";
import type { Args, Outputs } from "../schema";
import { principalKey, STANDARD } from "./access";
import { describeEntry, perform, readEntry } from "./client";
import type { Decision, Entry } from "./decide";
import { decide, type Entries, type EntriesRequest, planEntries, refuseConflicts } from "./plan";
import { mayBelongTo, tagName } from "./tags";

/** A scan only finds what earlier runs left, so the mappings of one run can share it. */
const SCAN_MAX_AGE = 60 * SECOND;

type MappingRun = Run<Args, Outputs>;

/** Reads the wanted principals' entries, and those that this owner has claims on. */
export async function readEntries(aws: Aws, run: MappingRun, wanted: Iterable<string>): Promise<Entries> {
  const { clusterName } = run.args;
  const { owner, instance } = run.claim;
  const keys = new Set([...wanted, ...(run.prior?.outputs.principals ?? []).map(principalKey)]);
  // A diff trusts the state for what the resource owns. Anything that writes also finds what a killed run left.
  const scan = !run.prior || run.operation === "apply" || run.operation === "destroy";
  const entries = new Map<string, Entry>();
  for (const arn of await listAccessEntries(aws, clusterName)) {
    const key = principalKey(arn);
    const tags = !keys.has(key) && scan ? (await describeEntry(aws, clusterName, arn, SCAN_MAX_AGE))?.tags : undefined;
    const entry =
      (keys.has(key) || mayBelongTo(tags ?? {}, tagName(owner), instance)) && (await readEntry(aws, clusterName, arn));
    if (entry) entries.set(key, entry);
  }
  return entries;
}

/** Brings the owner's entries in line with the request. Returns the wanted entries as they then are. */
export async function convergeEntries(aws: Aws, run: MappingRun, request: EntriesRequest): Promise<Entry[]> {
  const entries = await readEntries(aws, run, request.grants.keys());
  const planned = planEntries(entries, request);
  // Nodes that would be locked out are found before anything is written.
  for (const [key, decision] of planned) await keptForNodes(aws, run, request, key, entries.get(key), decision);
  const granted: Entry[] = [];
  for (const [key, { actions }] of planned) {
    const known = entries.get(key);
    const principalArn = known?.principalArn ?? request.grants.get(key)?.principalArn ?? "";
    const entry =
      actions.length === 0 ? known : await inTurn(aws, run, key, () => convergeOne(aws, run, request, principalArn));
    if (entry && request.grants.has(key)) granted.push(entry);
  }
  return granted;
}

/** Decides again after every round of writes, and ends when there is nothing left to do. */
async function convergeOne(
  aws: Aws,
  run: MappingRun,
  request: EntriesRequest,
  principalArn: string,
): Promise<Entry | undefined> {
  const { clusterName } = run.args;
  const key = principalKey(principalArn);
  let wrote = false;
  return run.wait.until<Entry | undefined>(`access entry of ${principalArn}`, async () => {
    const entry = await readEntry(aws, clusterName, principalArn);
    const proposed = decide(key, entry, request, undefined, wrote);
    const reason = await keptForNodes(aws, run, request, key, entry, proposed);
    const decision = reason ? decide(key, entry, request, reason, wrote) : proposed;
    refuseConflicts([decision], request);
    if (decision.actions.length === 0) return { done: entry };
    if (decision.warning) run.warn(decision.warning);
    const again = wrote;
    wrote = true;
    for (const action of decision.actions) await perform(aws, clusterName, principalArn, entry?.arn ?? "", action);
    // A second round means that EKS shows the first late, or that someone is undoing it. Neither is progress.
    if (again) throw new Obstacle("EKS does not show what was written");
    return { settling: "checking what was written" };
  });
}

/** Why a node role's entry must stay although it is let go. Throws if it is wanted in a form that nodes cannot use. */
async function keptForNodes(
  aws: Aws,
  run: MappingRun,
  request: EntriesRequest,
  key: string,
  entry: Entry | undefined,
  { actions }: Decision,
): Promise<string | undefined> {
  const losesNodes = entry && entry.type !== STANDARD && actions.some(({ to }) => to === "delete");
  if (!losesNodes || request.movedToAwsAuth.has(key)) return undefined;
  const reason = await rolesInUse(aws, run.args.clusterName).then(
    (inUse) => inUse.filter(({ roleArn }) => samePrincipal(roleArn, key)).map(({ usedBy }) => `${usedBy} uses it`)[0],
    (error: unknown) => {
      if (error instanceof DeniedError) return `nodes may be using it (${error.message})`;
      throw error;
    },
  );
  if (!reason || !request.grants.has(key)) return reason;
  if (request.allowLockout) return undefined;
  throw new UserError(
    `the entry of ${entry.principalArn} must be replaced to change its type, and ${reason}. Set allowLockout: true to go on.`,
  );
}

/** Mappings of one process that share a principal take turns, since an entry has no conditional write. */
function inTurn<T>(aws: Aws, run: MappingRun, key: string, work: () => Promise<T>): Promise<T> {
  const queue = aws.shared<{ last: Promise<unknown> }>(["entry-turn", run.args.clusterName, key], () => ({
    last: Promise.resolve(),
  }));
  const result = queue.last.then(work, work);
  queue.last = result.catch(() => {});
  return result;
}

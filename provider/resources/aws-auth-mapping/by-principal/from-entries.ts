import { samePrincipal } from "../../../aws/arn";
import type { Aws } from "../../../aws/connection";
import { type Cluster, listAccessEntries } from "../../../aws/eks";
import type { Run } from "../../../core/legacy";
import { perform, readEntry } from "../access-entries/client";
import { convergeEntries } from "../access-entries/converge";
import { claimsOn, type Entry } from "../access-entries/decision";
import { decide, type EntriesRequest } from "../access-entries/plan";
import { decideRelease } from "../access-entries/release";
import { NodeGuard } from "../access-entries/safety";
import { originTags, ownerTag, tagName } from "../access-entries/tags";
import type { Grant } from "../grants";
import { entriesRequest } from "../plan";
import type { Args } from "../schema";
import { guarded, type Part, stillThere } from "./outcome";

/** `left` are the principals that still have an entry. */
export async function removeFromEntries(
  aws: Aws,
  run: Run<Args>,
  cluster: Cluster,
  { principal }: Grant,
): Promise<Part & { readonly left: readonly string[] }> {
  const accessEntries = await listAccessEntries(aws, cluster.name);
  const live = { callerArn: aws.callerArn, cluster, accessEntries, entries: new Map() };
  const request = entriesRequest(live, run, undefined);
  const nodes = new NodeGuard(aws, cluster.name, request);
  const gone: string[] = [];
  const remains: string[] = [];

  for (const arn of accessEntries.filter((each) => samePrincipal(each, principal))) {
    const entry = await readEntry(aws, cluster.name, arn);
    if (!entry) continue;
    const others = claimsOn(entry, request).others.map(({ owner }) => owner);
    const takes = request.adopt && others.every((owner) => request.takeOverFrom.map(tagName).includes(owner));
    await refuseHarm(takes ? asOwn(entry, request) : entry, request, nodes);
    if (takes) {
      await run.wait.until<void>(`deleting the access entry of ${arn}`, async () => {
        if (await readEntry(aws, cluster.name, arn)) await perform(aws, cluster.name, arn, entry.arn, { to: "delete" });
        return { done: undefined };
      });
    }
    if (takes || (await convergeEntries(aws, run, new Map([[arn, entry]]), request)).deleted.includes(arn)) {
      gone.push(arn);
    } else remains.push(stillThere("Its access entry", others));
  }
  return { removed: gone.length > 0, remains, left: accessEntries.filter((arn) => !gone.includes(arn)) };
}

/** The entry as adopting it would leave it. It is about to be deleted, so this is never written. */
function asOwn(entry: Entry, { claim }: EntriesRequest): Entry {
  const origin = originTags({ version: 1, entry: "made", policies: {}, adopted: Object.keys(entry.policies) });
  return { ...entry, tags: { ...ownerTag({ owner: claim.owner, instance: "adopted" }, "any"), ...origin } };
}

async function refuseHarm(entry: Entry, request: EntriesRequest, nodes: NodeGuard): Promise<void> {
  const arn = entry.principalArn;
  const unguarded = decideRelease(entry, request, {});
  const keptBecause = await nodes.check(arn, entry, unguarded);
  const { warning } = decide(arn, entry, request, { keptBecause });
  if (warning && warning !== unguarded.warning) throw guarded(warning);
}

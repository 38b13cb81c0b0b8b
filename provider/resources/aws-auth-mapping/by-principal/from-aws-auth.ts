import { isDeepStrictEqual } from "node:util";
import type { Aws } from "../../../aws/connection";
import { hasEndpoint, notReady, viable } from "../../../cluster/status";
import { UserError } from "../../../core/errors";
import type { Run } from "../../../core/legacy";
import { ownersOf } from "../audit/listing";
import { loginOf } from "../config-map/hazards";
import { storeOf } from "../config-map/io";
import { type MergeRequest, merge } from "../config-map/merge";
import { mergeSafely } from "../config-map/safety";
import type { Snapshot } from "../config-map/snapshot";
import { type Grant, isIdOf, principalId } from "../grants";
import { untilDone } from "../observe";
import type { Args } from "../schema";
import { guarded, type Part, stillThere } from "./outcome";

/** Holds the one claim between two merges of the same write, so that the owner's other claims stay. */
const LEAVING = { owner: "\0leaving", instance: undefined };
const RELEASE: MergeRequest = {
  claim: LEAVING,
  grants: [],
  releasing: true,
  adopt: false,
  onConflict: "fail",
  takeOverFrom: [],
};

/** `accessEntries` are the principals that do not depend on aws-auth. */
export function removeFromAwsAuth(
  aws: Aws,
  run: Run<Args>,
  grant: Grant,
  accessEntries: readonly string[],
): Promise<Part> {
  const id = principalId(grant.key, grant.principal);
  // Kept across attempts: after a write whose reply was lost, the next finds nothing.
  let wasThere = false;
  return untilDone<Part>(aws, run, "releasing access", async (described) => {
    const cluster = viable(described, aws);
    if (!hasEndpoint(cluster)) return notReady(cluster);
    const store = storeOf(aws, cluster);
    const guards = { ...run.args, aws, client: store.client, accessEntries };
    let after: Snapshot | undefined;
    await store.update({
      async merge(current) {
        const list = current.read(grant.key);
        if (list instanceof UserError) throw list;
        wasThere ||= current.matches(grant.key, id).length > 0;
        const taken = take(current, run, grant, id);
        const { next, warnings } = await mergeSafely(taken, RELEASE, guards);
        const unguarded = merge(taken, RELEASE).next;
        if (!isDeepStrictEqual(next.configMap.data, unguarded.configMap.data)) throw guarded(warnings.join(" "));
        after = next;
        return next;
      },
      beforeWrite: () => run.beforeWrite(),
    });
    const remains = after ? remainsIn(after, run, grant, id) : [];
    return { done: { removed: wasThere && remains.length === 0, remains } };
  });
}

/** Passes the claim on the principal to `LEAVING`, and with `adopt` its entries too, without changing its login. */
function take(current: Snapshot, { args, claim }: Run<Args>, grant: Grant, id: string): Snapshot {
  const yielding = [claim.owner, ...(args.adopt ? args.takeOverFrom : [])];
  const { ledger } = current;
  const held = ledger.owners.filter(({ owner, claims }) => yielding.includes(owner) && id in claims);
  const rest = ledger.owners.flatMap((record) => {
    if (!held.includes(record)) return [record];
    const { [id]: _, ...claims } = record.claims;
    return Object.keys(claims).length > 0 ? [{ ...record, claims }] : [];
  });
  const content = held[0]?.claims[id];
  const owners = [...rest, { owner: LEAVING.owner, instance: "", claims: { [id]: content ?? "" } }];
  const passed = content === undefined ? current : current.with(new Map(), { ...ledger, owners });
  const effective = current.matches(grant.key, id).at(-1)?.entry;
  if (!args.adopt || !effective || rest.some(({ claims }) => id in claims)) return passed;
  const asItIs = { ...grant, username: effective.username, groups: effective.groups };
  return merge(passed, { ...RELEASE, releasing: false, adopt: true, grants: [asItIs] }).next;
}

function remainsIn(awsAuth: Snapshot, run: Run<Args>, { key, principal }: Grant, id: string): string[] {
  const entry = awsAuth.matches(key, id).at(-1)?.entry;
  if (entry) return [stillThere(`Its entry in aws-auth (${key} line ${entry.line})`, ownersOf(awsAuth, id))];
  const login = key === "mapAccounts" ? undefined : loginOf(awsAuth, principal);
  if (!login) return [];
  if (!isIdOf("mapAccounts", login.id)) return ["An sso entry, or one in another key of aws-auth, matches it."];
  run.warn(`${principal} can still log in, without groups, because its account is in mapAccounts.`);
  return [];
}

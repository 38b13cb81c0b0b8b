import { isRole, principalKey } from "../../aws/arn";
import { SECOND } from "../../core/duration";
import type { Change, Step } from "../../core/plan";
import type { Path } from "../../core/values";
import { type EntryDecision, SHARED_CLAIM_DELAY } from "./access-entries/entry";
import { hasOtherWriters } from "./config-map/advice";
import { changesAccess, type Decision } from "./decision";
import { changeValue, STANDARD, subjectOf } from "./model/access";
import type { Proposal } from "./proposal";
import type { Backend } from "./schema";

export const BACKEND_NAMES: Readonly<Record<Backend, string>> = {
  configMap: "aws-auth",
  accessEntries: "access entries",
};

/** A caller cannot test another principal's login, so new access gets this long before the old is removed. */
const PROPAGATION_DELAY: Readonly<Record<Backend, number>> = { accessEntries: 15 * SECOND, configMap: 5 * SECOND };
/** A tool that restores aws-auth needs a moment to react, so a map that has other writers is read back this late. */
export const RESTORE_DELAY = SECOND / 2;

const CREATES_AT_ONCE = 10;

/** Others write the same objects, so a write comes with its proposal, from which it can be merged again. */
export type Operation =
  | { readonly kind: "writeAwsAuth"; readonly proposal: Proposal }
  | { readonly kind: "writeEntry"; readonly proposal: Proposal; readonly decision: EntryDecision }
  /** Waits until EKS shows that these decisions have been carried out. */
  | { readonly kind: "awaitEntries"; readonly proposal: Proposal; readonly decisions: readonly EntryDecision[] }
  | { readonly kind: "awaitIam"; readonly proposal: Proposal; readonly arns: readonly string[] }
  | { readonly kind: "awaitCluster" }
  | { readonly kind: "pause"; readonly ms: number };

type Steps = Step<Operation>[];

/**
 * Access entries are granted, then aws-auth is written, and then access entries are released, each from a new plan. So
 * new access is read back before the old is removed, and the caller keeps its entry while it needs to reach aws-auth.
 */
export function stepsOf(proposal: Proposal): Steps {
  const { backend, written } = proposal.request;
  const pending = proposal.entries.decisions.filter(({ action }) => action);
  const { grants = [], releases = [] } = Object.groupBy(pending, ({ from }) => (from ? "grants" : "releases"));
  // EKS is eventually consistent, so an entry that seems to need the same write again may only be shown late.
  const repeats = pending.filter(({ principal, action }) => written.entries.get(principal) === action);
  const joinsOwners = grants.some(({ action, unowned }) => action === "share" && !unowned);
  const movesBack = backend === "configMap" && releases.length > 0;
  // Each wait is made once after each write.
  const wait = (name: string, operation: Operation): Steps => [
    { id: `${name} ${written.count}`, changes: [], operation, once: true, afterwards: "replan" },
  ];
  const pause = (name: string, ms: number): Steps => (ms > 0 ? wait(name, { kind: "pause", ms }) : []);
  const readBack = (writes: Steps, delay: number): Steps =>
    delay > 0 && writes.length > 0
      ? [...writes, ...pause("read back", delay)]
      : writes.map((step) => (step === writes.at(-1) ? { ...step, afterwards: "replan" } : step));
  const inAwsAuth = awsAuthSteps(proposal);
  const { awsAuth } = proposal.live;
  const mayBeRestored = backend === "configMap" && awsAuth && hasOtherWriters(awsAuth);
  return [
    ...(repeats.length > 0 ? wait("show entries", { kind: "awaitEntries", proposal, decisions: repeats }) : []),
    ...readBack(entrySteps(proposal, grants), joinsOwners ? SHARED_CLAIM_DELAY : 0),
    ...pause("entries take effect", inAwsAuth.length > 0 ? timeForEntries(proposal) : 0),
    ...readBack(inAwsAuth, mayBeRestored ? RESTORE_DELAY : 0),
    // aws-auth does not say when an entry was written, so one that an earlier run wrote counts as new.
    ...pause("aws-auth takes effect", movesBack ? PROPAGATION_DELAY.configMap : 0),
    ...entrySteps(proposal, releases),
  ];
}

function entrySteps(proposal: Proposal, decisions: readonly EntryDecision[]): Steps {
  return decisions.map((decision) => ({
    id: `entry ${decision.principal}`,
    changes: [changeOf(decision, proposal)],
    operation: { kind: "writeEntry", proposal, decision },
    // A new entry depends on no other. Changes and removals keep their order.
    concurrency: decision.action === "add" ? CREATES_AT_ONCE : undefined,
  }));
}

function awsAuthSteps(proposal: Proposal): Steps {
  const { awsAuth, retired } = proposal;
  const record = (subject: string): Change => ({ action: "record", subject, within: BACKEND_NAMES.configMap });
  const edits = (awsAuth?.decisions ?? []).flatMap((each) => (each.action ? changeOf(each, proposal) : []));
  const changes = [
    ...(awsAuth?.ledger && edits.length === 0 ? [record("who owns the entries")] : edits),
    ...retired.map(({ principalArn }) => record(`the end of the access entry of ${subjectOf(principalArn)}`)),
  ];
  return changes.length > 0 ? [{ id: "aws-auth", changes, operation: { kind: "writeAwsAuth", proposal } }] : [];
}

/** How long the access entries that take the place of aws-auth still need to take effect. */
function timeForEntries({ live, request, awsAuth }: Proposal): number {
  if (request.backend === "configMap") return 0;
  // A claim on an entry does not show in its time, and is given as long as a change.
  if (request.backend && request.written.entries.size > 0) return PROPAGATION_DELAY.accessEntries;
  const changed = (awsAuth?.decisions ?? []).filter(changesAccess);
  const ages = changed.map(({ principal }) => live.entries.ages?.get(principalKey(principal)) ?? Infinity);
  return PROPAGATION_DELAY.accessEntries - Math.min(...ages);
}

function changeOf(decision: Decision, { live, request }: Proposal): Change {
  const { action = "record", principal, source, before, after, reason, from } = decision;
  const backend = source === "accessEntries" ? source : "configMap";
  const namesBackend = request.backend ? backend !== request.backend : live.mode === "API_AND_CONFIG_MAP";
  const values =
    source === "mapAccounts" ? {} : { before: before && changeValue(before), after: after && changeValue(after) };
  const within = namesBackend ? BACKEND_NAMES[backend] : undefined;
  return { action, subject: subjectOf(principal), within, ...values, reason, from: from ?? listOf(decision) };
}

/**
 * A principal that is no longer declared has no path in the arguments. Its list's path is used instead, so that its
 * values are masked if that list holds a secret.
 */
function listOf({ principal, before }: Decision): Path {
  if (before && before.type !== STANDARD) return ["nodeRoles"];
  return [isRole(principal) ? "roleMappings" : "userMappings"];
}

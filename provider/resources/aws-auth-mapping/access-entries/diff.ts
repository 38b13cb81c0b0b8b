import { principalKey } from "../../../aws/arn";
import type { BackendDiff, Kept } from "../decision";
import { subjectOf } from "../model/access";
import type { Request } from "../request";
import { claimsOn, type EntryClaims } from "./claims";
import { type EntryGrant, wantedEntries } from "./declared";
import { NOT_IN_IAM, principalProblem } from "./eligibility";
import { type Entries, type Entry, type EntryDecision, inIam, isDead } from "./entry";
import { decideCreate, decideGrant, decideRecreatedRole } from "./grant";
import { decideRelease } from "./release";

export interface EntriesDiff extends BackendDiff<EntryDecision> {
  /** Decides again from a newer read of one entry. Returns `undefined` if another owner now claims it differently. */
  decideAgain(arn: string, entry: Entry | undefined): EntryDecision | undefined;
}

/** What would bring the access entries in line with the request, with grants before releases. Pure. */
export function diffEntries(entries: Entries, request: Request, kept: Kept): EntriesDiff {
  const wanted = wantedEntries(entries, request);
  const mappedElsewhere = new Set(request.backend === "accessEntries" ? [] : request.leaving.map(principalKey));

  const decide = (arn: string, entry: Entry | undefined): { claims: EntryClaims; decision?: EntryDecision } => {
    const [grant, key] = [wanted.get(arn), principalKey(arn)];
    const claims = claimsOn(entry, arn, grant, mappedElsewhere.has(key), request);
    if (claims.disputes.length > 0) return { claims };
    if (!entry) {
      const gone = { principal: arn, source: "accessEntries", calls: [], result: undefined } as const;
      return {
        claims,
        decision: grant ? checkedAgainstIam(decideCreate(grant, claims.ownTag), undefined, entries) : gone,
      };
    }
    if (!grant) return { claims, decision: decideRelease(entry, claims, request, kept.get(key)) };
    const intended = (isDead(entry, entries) ? decideRecreatedRole : decideGrant)(entry, grant, claims, request);
    const decision = checkedAgainstIam(intended, entry, entries);
    const guessed = decision.action && !inIam(arn, entries) ? unconfirmedArnWarning(grant) : undefined;
    return { claims, decision: { ...decision, warning: decision.warning ?? guessed } };
  };

  const all = [...new Set([...wanted.keys(), ...entries.read.keys()])].map((arn) => decide(arn, entries.read.get(arn)));
  return {
    decisions: all.flatMap(({ decision }) => decision ?? []),
    disputes: all.flatMap(({ claims }) => claims.disputes),
    otherInstances: all.flatMap(({ claims }) => claims.otherInstances.map(({ key }) => subjectOf(key))),
    decideAgain: (arn, entry) => decide(arn, entry).decision,
  };
}

/** A creation that EKS would refuse becomes a conflict, so that the plan names all of them before the first write. */
function checkedAgainstIam(decision: EntryDecision, entry: Entry | undefined, entries: Entries): EntryDecision {
  const { principal, source, from, calls } = decision;
  const create = calls.find((call) => call.to === "create");
  const problem = create && entries.iam && principalProblem(principal, create.access.type, entries.iam);
  if (!problem) return decision;
  const conflict = `${subjectOf(principal)} ${problem}.`;
  const notInIam = problem === NOT_IN_IAM;
  const namesake = inIam(principal, entries)?.arn ?? principal;
  const iamMayLag = !entry && (notInIam || (namesake !== principal && entries.read.has(namesake)));
  return { principal, source, from, calls: [], result: entry, conflict, notInIam, iamMayLag };
}

function unconfirmedArnWarning({ declaredAs, principalArn }: EntryGrant): string | undefined {
  const unconfirmed = `${declaredAs} is taken to be ${principalArn}, which has an access entry. IAM did not confirm that.`;
  return declaredAs && `${unconfirmed} Write the ARN as IAM shows it.`;
}

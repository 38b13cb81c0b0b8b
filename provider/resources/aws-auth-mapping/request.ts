import { principalKey } from "../../aws/arn";
import { type Claim, type Claimant, type Declaration, type Settlement, settleClaims } from "../../core/claims";
import type { Goal } from "../../core/plan";
import type { Intent } from "../../core/run";
import type { ConfigMap } from "../../kubernetes/objects";
import { usesAccessEntries } from "./backend";
import { type Declared, declaredBy } from "./declared";
import type { Args, Backend, Outputs } from "./schema";

/** What the last apply saw. It holds digests only. */
export interface Memory {
  /** Of each entry that this resource alone owned and would remove. It proves that once the record of owners is lost. */
  readonly made?: readonly string[];
  /** Of the list of principals that had an access entry. */
  readonly listing?: string | undefined;
  /** Of each access entry's ARN that the arguments spell without its path, or in another case. */
  readonly aliased?: readonly string[];
}

/** What a run has written so far. */
export interface Done {
  /** aws-auth as the write left it. It is not read again, because the caller may have just removed itself. */
  readonly awsAuth?: ConfigMap | undefined;
  /** The principals whose access entries were written. */
  readonly entries: ReadonlySet<string>;
  /** The access entries that were found to concern the run, so that they need not be searched for again. */
  readonly found?: readonly string[];
  readonly lastWriteAt?: number;
  /** The backends that an entry was removed from. */
  readonly removedFrom: readonly Backend[];
}

/** What a run wants of a cluster's access. */
export interface Request extends Pick<Args, "adopt" | "onConflict" | "allowLockout" | "takeOverFrom"> {
  readonly claimant: Claimant;
  /** Where the declared principals are to be mapped. Unset if nothing is. */
  readonly backend: Backend | undefined;
  readonly declared: readonly Declared[];
  /** The principals that the last apply mapped. */
  readonly former: readonly string[];
  readonly formerBackend: Backend | undefined;
  readonly memory: Memory | undefined;
  readonly edited: boolean;
  readonly done: Done | undefined;
  /** The backend that the arguments name, if they name one. */
  readonly namedBackend: Backend | undefined;
  /** Whether the arguments lead to access entries, even if nothing is to be mapped. */
  readonly prefersEntries: boolean;
  /** Set to take away this principal's access alone. The owner's other claims stay. */
  readonly only?: string;
}

/** `mode` is the cluster's authentication mode. */
export function requestOf(intent: Intent<Args, Outputs, Memory, Done>, goal: Goal, mode: string | undefined): Request {
  const { args, claim, prior, edited, done } = intent;
  const prefersEntries = usesAccessEntries(args, mode);
  const declared = declaredBy(args);
  const stored = prior?.outputs.principals ?? [];
  const common = {
    ...args,
    claimant: claim,
    formerBackend: prior?.outputs.backend,
    memory: prior?.memory,
    edited,
    done,
    namedBackend: args.backend === "auto" ? undefined : args.backend,
    prefersEntries,
  };
  if (goal === "present") {
    return { ...common, backend: prefersEntries ? "accessEntries" : "configMap", declared, former: stored };
  }
  // A destroy takes nothing over, or the delete that ends a replacement would release its successor's claims.
  const former = prior ? stored : declared.map(({ principal }) => principal);
  return { ...common, backend: undefined, declared: [], former, takeOverFrom: [], adopt: false };
}

/** Where the `former` principals are. Without a finished apply, only the arguments can say. */
export function mappedBefore({ formerBackend, prefersEntries }: Request): Backend {
  return formerBackend ?? (prefersEntries ? "accessEntries" : "configMap");
}

/** The principals whose entries the run looks at whoever claims them, by `principalKey`. */
export function concerned({ declared, former, only }: Request): Set<string> {
  return new Set([...declared.map(({ principal }) => principal), ...former, ...(only ? [only] : [])].map(principalKey));
}

/**
 * Settles one backend's claims. `vacated` are the keys of principals that are mapped elsewhere from now on, or
 * nowhere: what this run would take over there is released as its own claims are.
 */
export function settle(
  held: readonly Claim[],
  { claimant, takeOverFrom }: Request,
  declarations: readonly Declaration[],
  vacated: readonly string[],
): Settlement {
  const leaving = new Set(vacated);
  const inherited = ({ key, owner }: Claim): boolean =>
    leaving.has(key) && (takeOverFrom.includes(owner) || (claimant.creating && owner === claimant.owner));
  const taken = held.map((claim) =>
    inherited(claim) ? { ...claim, owner: claimant.owner, instance: claimant.instance ?? claim.instance } : claim,
  );
  return settleClaims(taken, claimant, declarations, takeOverFrom);
}

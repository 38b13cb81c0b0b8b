import { principalKey } from "../../aws/arn";
import { type Claim, type Claimant, type Declaration, type Settlement, settleClaims } from "../../core/claims";
import type { Intent } from "../../core/legacy";
import type { Goal } from "../../core/plan";
import type { ConfigMap } from "../../kubernetes/objects";
import { usesAccessEntries } from "./backend";
import { type Declared, declaredBy } from "./declared";
import type { Args, Backend, Outputs } from "./schema";

/** What the last apply saw, as digests. Hosts store it, so its fields must not be renamed. */
export interface Memory {
  /** A digest of the list of principals that had an access entry. */
  readonly listing?: string | undefined;
  /** A digest of each access entry's ARN that the arguments spell without its path, or in another case. */
  readonly aliased?: readonly string[];
}

/** What a run has written so far. */
export interface CompletedWrites {
  /** aws-auth as the write left it. */
  readonly awsAuth?: ConfigMap | undefined;
  /** The principals whose access entries were written. */
  readonly entries: ReadonlySet<string>;
  /** The access entries that were found to concern the run, so that they need not be searched for again. */
  readonly found?: readonly string[];
  readonly lastWriteAt?: number;
  /** The access that replaces what is to be released has had time to take effect. */
  readonly waited?: boolean;
  /** The backends that an entry was removed from. */
  readonly removedFrom: readonly Backend[];
}

/** The access that a run is asked to bring about. */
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
  readonly done: CompletedWrites | undefined;
  /** The backend that the arguments name, if they name one. */
  readonly namedBackend: Backend | undefined;
  /** Whether the arguments lead to access entries, even if nothing is to be mapped. */
  readonly prefersEntries: boolean;
  /** Set to take away this principal's access alone. The owner's other claims stay. */
  readonly only?: string;
}

/** `mode` is the cluster's authentication mode. */
export function requestOf(
  intent: Intent<Args, Outputs, Memory, CompletedWrites>,
  goal: Goal,
  mode: string | undefined,
): Request {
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

/** Returns the `principalKey` of each principal whose entries the run must read, whoever claims them. */
export function concerned({ declared, former, only }: Request): Set<string> {
  return new Set([...declared.map(({ principal }) => principal), ...former, ...(only ? [only] : [])].map(principalKey));
}

/**
 * Works out one backend's claims after this run. `releasedKeys` are the principals that will no longer be mapped in
 * this backend. Claims on them that this run would take over are released along with its own.
 */
export function settle(
  held: readonly Claim[],
  { claimant, takeOverFrom }: Request,
  declarations: readonly Declaration[],
  releasedKeys: readonly string[],
): Settlement {
  const leaving = new Set(releasedKeys);
  const inherited = ({ key, owner }: Claim): boolean =>
    leaving.has(key) && (takeOverFrom.includes(owner) || (claimant.creating && owner === claimant.owner));
  const taken = held.map((claim) =>
    inherited(claim) ? { ...claim, owner: claimant.owner, instance: claimant.instance ?? claim.instance } : claim,
  );
  return settleClaims(taken, claimant, declarations, takeOverFrom);
}

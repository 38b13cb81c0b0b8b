import type { Change } from "../../../provider/core/plan";
import type { State } from "../../../provider/core/state";
import type { Values } from "../../../provider/core/values";
import { OTHER_ACCOUNT } from "../../sandbox";
import { type Logins, policyArn } from "./cluster";
import { type Backend, GRANTS, type GrantName, type MappingArgs, PRINCIPALS, type Who } from "./history";
import { gives, names } from "./judge";

type Grants = MappingArgs["grants"];

export const principalsOf = (grants: Grants) => Object.keys(grants) as Who[];

/** A resource that some program declares, and what the contract lets the judge expect of it. */
export class Declared {
  state: State | undefined;
  /** What its last finished apply declared, less what others have taken over since. */
  applied: Grants = {};
  /** The part of that which nothing overrode then, and whose claim is still recorded in the cluster. */
  claimed: Grants = {};
  /** Those whose claims the cluster has lost, and whose entries nobody has written or adopted since. */
  readonly unrecorded = new Set<Who>();
  /** The owner and the backend of those claims. */
  owner?: string;
  backend?: Backend | "either";

  /** `firstName` is its name when it was created, which is its owner unless it declares one. */
  constructor(
    readonly firstName: string,
    public as: MappingArgs,
  ) {}

  inputs(clusterName: string): Values {
    const { grants, account, ...rest } = this.as;
    const all = Object.entries(grants).map(([who, grant]) => ({ arn: PRINCIPALS[who as Who], grant }));
    const of = (kind: string) => all.filter(({ arn, grant }) => arn.includes(`:${kind}/`) && grant !== "node");
    const identity = (grant: GrantName) => ({
      ...GRANTS[grant],
      policies: GRANTS[grant].policies.map((name) => ({ policyArn: policyArn(name) })),
    });
    return {
      clusterName,
      roleMappings: of("role").map(({ arn, grant }) => ({ roleArn: arn, ...identity(grant) })),
      userMappings: of("user").map(({ arn, grant }) => ({ userArn: arn, ...identity(grant) })),
      nodeRoles: all.filter(({ grant }) => grant === "node").map(({ arn }) => ({ roleArn: arn })),
      accounts: account ? [OTHER_ACCOUNT] : [],
      ...rest,
    };
  }

  finished(declared: Grants, logins: Logins): void {
    const given = Object.entries(declared).filter(([who, grant]) => gives(logins[who as Who], GRANTS[grant]));
    this.applied = { ...declared };
    this.claimed = Object.fromEntries(given);
    this.owner = this.state?.owner;
    this.backend = this.state?.outputs?.backend as Backend | undefined;
    for (const who of this.unrecorded) if (!declared[who]) this.unrecorded.delete(who);
  }

  /** Of a run that stopped halfway, only what it declared both before and after is sure. */
  stopped(declared: Grants): void {
    for (const who of principalsOf(this.applied)) if (declared[who] !== this.applied[who]) this.forget(who);
    this.backend = "either";
  }

  forget(who: Who): void {
    delete this.applied[who];
    delete this.claimed[who];
    this.unrecorded.delete(who);
  }
}

/** The resources of every program, by name. */
export class Stack extends Map<string, Declared> {
  /** The annotation, or the tags, are lost. */
  loseClaims(backend: Backend): void {
    for (const each of this.values()) {
      if (each.backend === backend) for (const who of principalsOf(each.claimed)) each.unrecorded.add(who);
      if (each.backend === backend || each.backend === "either") each.claimed = {};
    }
  }

  /** Another writer has replaced the principal's entry. In aws-auth, claims outlast that if it gives the same. */
  overwritten(who: Who, backend: Backend, grant: GrantName | undefined): void {
    for (const each of this.values()) {
      each.unrecorded.delete(who);
      const mayBeThere = each.backend === backend || each.backend === "either";
      if (mayBeThere && (backend === "accessEntries" || each.claimed[who] !== grant)) delete each.claimed[who];
    }
  }

  /** An entry that a run writes or adopts has an owner again. Without a plan, that may be any that the run declares. */
  recordAgain({ as }: Declared, plan?: readonly Change[]): void {
    const writes = (who: Who) => plan?.some(({ action, subject }) => /add|update/.test(action) && names(subject, who));
    for (const who of principalsOf(as.grants)) {
      if (as.adopt || (writes(who) ?? true)) for (const each of this.values()) each.unrecorded.delete(who);
    }
  }

  /** A create takes its owner's claims on what it declares, and `takeOverFrom` those of the owners named. */
  takeOver(resource: Declared, creating: boolean): void {
    const { as, state, firstName } = resource;
    const owner = as.owner ?? state?.owner ?? firstName;
    for (const other of this.values()) {
      if (other === resource || !other.owner) continue;
      const named = as.takeOverFrom?.includes(other.owner);
      if (!named && !(creating && other.owner === owner)) continue;
      // To name one's own owner is to say that its other resources no longer exist.
      const taken = named && other.owner === owner ? other.applied : as.grants;
      for (const who of principalsOf(taken)) other.forget(who);
    }
  }

  claimedByOthers(...resources: Declared[]): Grants[] {
    return [...this.values()].filter((each) => !resources.includes(each)).map(({ claimed }) => claimed);
  }
}

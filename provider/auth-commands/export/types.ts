import type { Values } from "../../core/values";
import type { IamFacts } from "../../resources/aws-auth-mapping/access-entries/entry";
import type { NodeUse } from "../../resources/aws-auth-mapping/model/nodes";
import type { Backend, LISTS } from "../../resources/aws-auth-mapping/schema";
import type { ClusterGrants } from "../audit/types";

export const FORMATS = ["yaml", "pulumi", "terraform"] as const;
export type Format = (typeof FORMATS)[number];

export interface ExportOptions {
  readonly clusterName: string;
  readonly format: Format;
  readonly backend: Backend | "auto";
  /** The prefix of each resource's `owner`. */
  readonly owner: string;
  readonly allowUsernameChanges: boolean;
}

/** Everything that an export reads from AWS and the cluster. */
export interface ExportFacts extends ClusterGrants {
  readonly region: string;
  readonly iam: IamFacts;
  /** The node roles that EKS maps by itself. */
  readonly managedRoles: NodeUse["roles"];
}

/** One principal, as an item of one of the mapping's lists. */
export interface Item {
  readonly list: (typeof LISTS)[number];
  readonly value: Values | string;
}

export interface Exported {
  readonly principal: string;
  readonly backend: Backend;
  readonly item: Item;
  /** The new access entry differs from the one in aws-auth, so the resource needs `onConflict: "overwrite"`. */
  readonly differsFromAwsAuth?: boolean;
  /** An earlier export's resource created or adopted the entry, so a destroy removes it. */
  readonly removedOnDestroy?: boolean;
  readonly warning?: string | undefined;
  readonly usernameChange?: UsernameChange | undefined;
}

/** `--json` prints `LeftOut`, `UsernameChange` and `Export`, so no field may be renamed. */
export interface LeftOut {
  readonly kind: "managed" | "owned" | "ineffective" | "undeclarable" | "unreadable" | "otherBackend" | "cannotMove";
  /** Empty if the entry names none. */
  readonly principal: string;
  /** Such as `mapRoles line 7` or `access entry`. */
  readonly place: string;
  readonly reason: string;
}

export interface UsernameChange {
  readonly principal: string;
  readonly from: string;
  readonly to: string;
}

export interface Export {
  readonly declaration: string;
  readonly leftOut: readonly LeftOut[];
  readonly usernameChanges: readonly UsernameChange[];
  readonly warnings: readonly string[];
}

/** An entry that is not exported. */
export interface Skipped extends Pick<LeftOut, "kind" | "reason"> {
  readonly usernameChange?: UsernameChange | undefined;
  /** It cannot move, and an earlier export's resource claims it, so it is still declared in aws-auth. */
  readonly keptInAwsAuth?: Exported;
  /** An earlier export's resource created or adopted the entry, so a declaration without it would revoke it. */
  readonly removedOnDestroy?: boolean | undefined;
}

export type Verdict = Exported | Skipped;

/** One `AwsAuthMapping` of a declaration. */
export interface MappingResource {
  readonly name: string;
  readonly comments: readonly string[];
  readonly inputs: Values;
  /** The resource that must be applied first. */
  readonly after?: string | undefined;
}

import type { Entry, IamFacts } from "../../resources/aws-auth-mapping/access-entries/entry";
import type { Snapshot } from "../../resources/aws-auth-mapping/config-map/snapshot";

/** Everything that grants access to a cluster. */
export interface ClusterGrants {
  readonly mode: string;
  readonly awsAuth: Snapshot | undefined;
  readonly entries: readonly Entry[];
  /** A check that needs one of the following is skipped without it. */
  readonly partition?: string | undefined;
  readonly iam?: IamFacts | undefined;
  readonly bound?: BoundSubjects | undefined;
}

/** The users and groups that role bindings name. */
export interface BoundSubjects {
  readonly users: ReadonlySet<string>;
  readonly groups: ReadonlySet<string>;
}

interface Row {
  readonly principal: string;
  readonly username: string;
  readonly groups: readonly string[];
  readonly owners: readonly string[];
}

type KeyKind = "unreadable" | "unknownKey" | "malformed" | "unknownField";
type ArnKind =
  "rolePath" | "userPath" | "sessionArn" | "arnKind" | "invalidArn" | "wildcard" | "partition" | "accountId";
type LoginKind = "placeholder" | "whitespace" | "template" | "username" | "group" | "node" | "grantsNothing";
type EffectKind = "shadowed" | "overridden" | "apiMode" | "missingPrincipal" | "deadEntry" | "ownership";

export interface Finding {
  readonly kind: KeyKind | ArnKind | LoginKind | EffectKind | "losesAccess" | "changesLogin";
  readonly key?: string;
  readonly line?: number;
  /** As the entry spells it. */
  readonly principal?: string | undefined;
  /** The problem and its fix. */
  readonly message: string;
  /** The fix alone. */
  readonly fix?: string;
  /** The entry works, or whether it does cannot be told. */
  readonly warning?: true;
}

/** `--json` prints these, so no field may be renamed. */
export interface Audit {
  readonly authenticationMode: string;
  readonly awsAuth: readonly (Row & { readonly key: string; readonly line: number })[];
  readonly accessEntries: readonly (Row & Pick<Entry, "type" | "policies">)[];
  readonly problems: readonly Finding[];
  readonly warnings: readonly Finding[];
}

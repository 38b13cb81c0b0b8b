import type { Entry } from "../access-entries/entry";
import type { Snapshot } from "../config-map/snapshot";

/** All that grants access to a cluster. */
export interface ClusterGrants {
  readonly mode: string;
  readonly awsAuth: Snapshot | undefined;
  readonly entries: readonly Entry[];
}

interface Row {
  readonly principal: string;
  readonly username: string;
  readonly groups: readonly string[];
  readonly owners: readonly string[];
}

export interface Finding {
  readonly kind: "unreadable" | "malformed" | "rolePath" | "shadowed" | "overridden" | "apiMode" | "ownership";
  readonly key?: string;
  readonly line?: number;
  readonly message: string;
}

/** `--json` prints these, so no field may be renamed. */
export interface Audit {
  readonly authenticationMode: string;
  readonly awsAuth: readonly (Row & { readonly key: string; readonly line: number })[];
  readonly accessEntries: readonly (Row & Pick<Entry, "type" | "policies">)[];
  readonly problems: readonly Finding[];
}

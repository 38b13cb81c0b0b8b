import type { ClusterName, Fix } from "../../causes/access";
import type { Access, Login } from "../../resources/aws-auth-mapping/model/access";
import type { ClusterGrants } from "../grants";

/** What could be read about one principal. Of the access entries, only its own are in `entries`. */
export interface PrincipalFacts extends Omit<ClusterGrants, "place"> {
  readonly cluster: ClusterName;
  /** The principal's ARN, which may name a session. For the caller's own role it is the caller's session. */
  readonly arn: string;
  /** The ARN that was asked about. Unlike `arn`, it keeps a role's path. */
  readonly givenArn: string;
  /** Every principal that has an access entry. */
  readonly listed: readonly string[];
  /** Why the access entries, or the principal's own, could not be read. */
  readonly entriesProblem?: string | undefined;
  readonly awsAuthProblem?: string | undefined;
  /** Advice, if the principal is the caller and the user has probably meant another identity. */
  readonly ignoredProfile?: string | undefined;
  /** What the cluster said when the caller logged in. Unset for any other principal. */
  readonly answer?: Login | "unauthorized" | { readonly problem: string } | undefined;
}

/** An entry as it is written. One that could not be read has only its place. */
export interface EntryRow extends Partial<Access> {
  /** `accessEntries`, or the key in aws-auth. */
  readonly source: string;
  readonly line?: number | undefined;
  readonly principal: string;
}

export interface NearestMiss extends EntryRow {
  /** Why it does not match. */
  readonly difference: string;
  /** The entry was evidently meant for this principal, so the fix may copy its username and groups. */
  readonly intended: boolean;
}

/** `--json` prints this, so no field may be renamed. */
export interface Verdict {
  readonly arn: string;
  readonly authenticationMode: string;
  /** With `noEntry` the principal cannot log in, unless `unknown` names an exception. */
  readonly outcome: "logsIn" | "refused" | "noEntry" | "unknown";
  /** Whether the cluster itself said so, which it does only for the caller. */
  readonly confirmed: boolean;
  /** A template stays in it if its value depends on the session. */
  readonly login?: Login | undefined;
  readonly decidedBy?: EntryRow | undefined;
  readonly overrides: readonly EntryRow[];
  readonly reason?: string | undefined;
  readonly nearestMiss?: NearestMiss | undefined;
  readonly fix?: Fix | undefined;
  /** What could not be read or told, in sentences. */
  readonly unknown: readonly string[];
}

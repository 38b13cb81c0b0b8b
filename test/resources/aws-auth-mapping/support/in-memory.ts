import type { ListKey } from "../../../../provider/aws-auth";
import type { Claimant } from "../../../../provider/core/claims";
import { changesOf, errorFor } from "../../../../provider/core/plan";
import { inWords } from "../../../../provider/core/render";
import type { Values } from "../../../../provider/core/values";
import type { ConfigMap } from "../../../../provider/kubernetes/objects";
import { NO_ENTRIES } from "../../../../provider/resources/aws-auth-mapping/access-entries/entry";
import { LEDGER_ANNOTATION } from "../../../../provider/resources/aws-auth-mapping/config-map/ledger";
import { ParsedAwsAuth } from "../../../../provider/resources/aws-auth-mapping/config-map/parsed";
import { planAccess } from "../../../../provider/resources/aws-auth-mapping/plan";
import { requestOf } from "../../../../provider/resources/aws-auth-mapping/request";
import { args } from "../../../../provider/resources/aws-auth-mapping/schema";

type Who = string | (Pick<Claimant, "owner" | "instance"> & { creating?: boolean });

export const arn = (name: string) => `arn:aws:iam::111122223333:role/${name}`;

/** Arguments that map one role to the username `u`. */
export const role = (name: string, ...groups: string[]) => ({
  roleMappings: [{ roleArn: arn(name), username: "u", groups }],
});

/** The same as a person would write it, which is not as the product does. */
export const byHand = (name: string, ...groups: string[]) =>
  `- username: u # by hand\n  rolearn: ${arn(name)}\n  groups: ${JSON.stringify(groups)}\n`;

/** An aws-auth in memory. Each plan starts from the stored text alone, as a new process would. */
export class Memory {
  configMap: ConfigMap;
  private readonly created = new Set<string | undefined>();

  constructor(data: Record<string, string> = {}, annotation?: string) {
    const annotations = annotation === undefined ? {} : { [LEDGER_ANNOTATION]: annotation };
    this.configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "aws-auth", annotations }, data };
  }

  get data() {
    return this.configMap.data!;
  }

  get annotation() {
    return this.configMap.metadata.annotations?.[LEDGER_ANNOTATION];
  }

  /** Each role's name and groups, in order. */
  get roles(): string[] {
    const entries = new ParsedAwsAuth(this.configMap).entries("mapRoles");
    return entries.map(({ principal, groups }) => `${principal.split(":role/")[1]}=${groups}`);
  }

  /** A name stands for an owner with one instance. */
  up(who: Who, inputs: Values) {
    return this.apply(who, inputs, false);
  }

  destroy(who: Who) {
    return this.apply(who, {}, true);
  }

  /** Someone else's write. */
  edit(change: (text: string) => string, key: ListKey = "mapRoles"): void {
    this.configMap = { ...this.configMap, data: { ...this.data, [key]: change(this.data[key] ?? "") } };
  }

  /** Throws the plan's refusals. An instance counts as being created until it has been applied here once. */
  private apply(who: Who, inputs: Values, releasing: boolean) {
    const named = typeof who === "string" ? { owner: who, instance: `${who}-1` } : who;
    const claim = { creating: !releasing && !this.created.has(named.instance), ...named };
    const intent = { args: args.parse({ clusterName: "main", ...inputs }), claim, edited: true, finished: [] } as never;
    const current = new ParsedAwsAuth(this.configMap);
    const caller = { arn: "arn:aws:iam::999988887777:user/creator", refused: false };
    const live = { mode: "CONFIG_MAP", caller, entries: NO_ENTRIES, awsAuth: current, nodes: { roles: [] } };
    const plan = planAccess(live, requestOf(intent, releasing ? "absent" : "present", live.mode));
    if (plan.refusals?.length) throw errorFor(plan.refusals);
    const next =
      plan.steps!.flatMap(({ operation }) =>
        operation.kind === "writeAwsAuth" ? operation.proposal.nextAwsAuth! : [],
      )[0] ?? current;
    this.configMap = next.configMap;
    if (named.instance) this.created.add(named.instance);
    return { changes: changesOf(plan.steps!).map(inWords), warnings: plan.warnings!, wrote: next !== current };
  }
}

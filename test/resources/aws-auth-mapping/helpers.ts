import type { ListKey } from "../../../provider/aws-auth";
import type { Claim } from "../../../provider/core/legacy";
import type { Values } from "../../../provider/core/values";
import type { ConfigMap } from "../../../provider/kubernetes/objects";
import { LEDGER_ANNOTATION } from "../../../provider/resources/aws-auth-mapping/config-map/ledger";
import { type Merged, merge } from "../../../provider/resources/aws-auth-mapping/config-map/merge";
import { mergeRequest } from "../../../provider/resources/aws-auth-mapping/config-map/plan";
import { Snapshot } from "../../../provider/resources/aws-auth-mapping/config-map/snapshot";
import { args } from "../../../provider/resources/aws-auth-mapping/schema";

export const arn = (name: string) => `arn:aws:iam::111122223333:role/${name}`;

/** Arguments that map one role to the username `u`. */
export const role = (name: string, ...groups: string[]) => ({
  roleMappings: [{ roleArn: arn(name), username: "u", groups }],
});

/** The same as a person would write it, which is not as the product does. */
export const byHand = (name: string, ...groups: string[]) =>
  `- username: u # by hand\n  rolearn: ${arn(name)}\n  groups: ${JSON.stringify(groups)}\n`;

/** An aws-auth in memory. Each merge starts from the stored text alone, as a new process would. */
export class Memory {
  configMap: ConfigMap;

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
    const entries = new Snapshot(this.configMap).entries("mapRoles");
    return entries.map(({ principal, groups }) => `${principal.split(":role/")[1]}=${groups}`);
  }

  /** A name stands for an owner with one instance. */
  up(who: string | Claim, inputs: Values) {
    return this.merge(who, inputs, false);
  }

  destroy(who: string | Claim) {
    return this.merge(who, {}, true);
  }

  /** Someone else's write. */
  edit(change: (text: string) => string, key: ListKey = "mapRoles"): void {
    this.configMap = { ...this.configMap, data: { ...this.data, [key]: change(this.data[key] ?? "") } };
  }

  private merge(who: string | Claim, inputs: Values, releasing: boolean): Merged & { wrote: boolean } {
    const claim = typeof who === "string" ? { owner: who, instance: `${who}-1` } : who;
    const intent = { args: args.parse({ clusterName: "main", ...inputs }), claim, prior: undefined };
    const current = new Snapshot(this.configMap);
    const merged = merge(current, mergeRequest(intent, releasing ? "destroy" : "grant"));
    this.configMap = merged.next.configMap;
    return { ...merged, wrote: merged.next !== current };
  }
}

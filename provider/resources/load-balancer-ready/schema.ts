import { z } from "zod";
import { argumentsWith, clusterName } from "../../aws/arguments";
import { target } from "../../cluster/target";
import type { Rule } from "../../core/resource";
import { kind } from "../../core/wording";

export const args = argumentsWith({
  clusterName,
  target: target.describe("The Service of type LoadBalancer, the Ingress or the Gateway."),
  healthyTargets: z
    .int()
    .min(0, "must not be negative")
    .default(0)
    .describe("How many of the balancer's instances or IP addresses must be healthy."),
});

const KINDS = /^(v1 Service|networking\.k8s\.io\/\w+ Ingress|gateway\.networking\.k8s\.io\/\w+ Gateway)$/;

export const targetHasBalancer: Rule<Args> = {
  reads: ["target"],
  check({ target }) {
    if (KINDS.test(`${target.apiVersion} ${target.kind}`)) return [];
    const message =
      'must be a Service of "v1", an Ingress of "networking.k8s.io/v1" or a Gateway of "gateway.networking.k8s.io/v1". ' +
      `For any other object, use ${kind("ObjectReady")}`;
    return [{ path: "target", message }];
  },
};

export const outputs = z.strictObject({
  clusterName: z.string().describe("The EKS cluster's name, once this is done. Pass it to whatever must wait."),
  hostname: z.string().describe("The balancer's DNS name, in lower case."),
  arn: z.string().describe("The balancer's ARN. It is empty for a classic one."),
  zoneId: z.string().describe("The id of the balancer's hosted zone, for a Route 53 alias."),
});

export type Args = z.output<typeof args>;
export type Outputs = z.output<typeof outputs>;

export interface Memory {
  /** The scheme that the object's annotation asked for when the balancer was last verified. It is empty without one. */
  readonly scheme: string;
}

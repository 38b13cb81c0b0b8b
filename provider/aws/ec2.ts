import type { EC2 } from "@aws-sdk/client-ec2";
import type { Aws } from "./connection";
import { PacedApi, type RateLimit } from "./paced-api";
import type { AwsService } from "./service";

export const ec2: AwsService<EC2> = {
  prefix: "ec2",
  create: (config) => new (require("@aws-sdk/client-ec2") as typeof import("@aws-sdk/client-ec2")).EC2(config),
};

/** EC2 has a bucket for each action. These stay just under its size and the rate at which it refills. */
function limitsOf(action: string): RateLimit[] {
  return [{ bucket: action, burst: 45, perSecond: action.startsWith("Describe") ? 18 : 4.5 }];
}

export function pacedEc2(aws: Aws): PacedApi<EC2> {
  return new PacedApi(aws, ec2, limitsOf);
}

/** A request may hold 200 filter values in all. */
export const VALUES_PER_FILTER = 100;
const LONGEST_FILTER_VALUE = 255;

/**
 * A filter value that matches these texts in order, with anything between them. One that would be too long for EC2
 * matches by its beginning, so the caller must filter again.
 */
export function filterValue(...texts: string[]): string {
  const value = texts.map((text) => text.replace(/[\\*?]/g, "\\$&")).join("*");
  if (value.length <= LONGEST_FILTER_VALUE) return value;
  // The cut must split neither an escape nor a surrogate pair.
  return `${value.slice(0, LONGEST_FILTER_VALUE - 1).replace(/[\\\ud800-\udfff]+$/, "")}*`;
}

/** An account may hide what a service manages, such as Auto Mode's nodes, and what is not listed passes for gone. */
export const WITH_MANAGED = { IncludeManagedResources: true } as const;

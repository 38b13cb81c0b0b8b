import type { EC2 } from "@aws-sdk/client-ec2";
import type { Aws } from "./connection";
import type { AwsService } from "./service";
import type { TagEdit } from "./tags";

export const ec2: AwsService<EC2> = {
  prefix: "ec2",
  create: (config) => new (require("@aws-sdk/client-ec2") as typeof import("@aws-sdk/client-ec2")).EC2(config),
  // EC2 has a token bucket for each action. These limits stay just under its size and its refill rate.
  buckets: (action) => ({ [action]: { burst: 45, perSecond: action.startsWith("Describe") ? 18 : 4.5 } }),
};

export function setEc2Tag(aws: Aws, Resources: string[], tag: TagEdit): Promise<unknown> {
  const input = { Resources, Tags: [tag] };
  return tag.Value === undefined
    ? aws.write(ec2, "DeleteTags", (api, options) => api.deleteTags(input, options))
    : aws.write(ec2, "CreateTags", (api, options) => api.createTags(input, options));
}

/** A request may hold 200 filter values in all, so one filter takes half. */
export const VALUES_PER_FILTER = 100;
const LONGEST_FILTER_VALUE = 255;

/**
 * A filter value that matches these strings in order, with anything between them. A value that would be too long for
 * EC2 is cut to a prefix, so the caller must filter again.
 */
export function filterValue(...texts: string[]): string {
  const value = texts.map((text) => text.replace(/[\\*?]/g, "\\$&")).join("*");
  if (value.length <= LONGEST_FILTER_VALUE) return value;
  // The cut must split neither an escape nor a surrogate pair.
  return `${value.slice(0, LONGEST_FILTER_VALUE - 1).replace(/[\\\ud800-\udfff]+$/, "")}*`;
}

/**
 * An account may hide what a service manages, such as Auto Mode's nodes. What is not listed would be taken for deleted,
 * so listings ask for it.
 */
export const WITH_MANAGED = { IncludeManagedResources: true } as const;

import type { EC2, Filter } from "@aws-sdk/client-ec2";
import { inBatches } from "../core/paging";
import type { Aws } from "./connection";
import type { AwsService } from "./service";
import type { TagEdit } from "./tags";

export const ec2: AwsService<EC2> = {
  prefix: "ec2",
  create: (config) => new (require("@aws-sdk/client-ec2") as typeof import("@aws-sdk/client-ec2")).EC2(config),
  // EC2 has a token bucket for each action. These limits stay just under its size and its refill rate.
  buckets: (action) => ({ [action]: { burst: 45, perSecond: action.startsWith("Describe") ? 18 : 4.5 } }),
};

/** Lists by one filter, in as many requests as its values take. No values, which would select everything, take none. */
export async function byFilter<Item>(
  Name: string,
  values: readonly string[],
  list: (Filters: Filter[]) => Promise<Item[]>,
): Promise<Item[]> {
  const batches = inBatches([...new Set(values)], VALUES_PER_FILTER);
  return (await Promise.all(batches.map((Values) => list([{ Name, Values }])))).flat();
}

export function setEc2Tag(aws: Aws, Resources: string[], tag: TagEdit): Promise<unknown> {
  return aws.write(ec2, tag.Value === undefined ? "DeleteTags" : "CreateTags", { Resources, Tags: [tag] });
}

/** Larger pages are allowed, but parsing one takes many times its size in memory. */
export const PAGES = { MaxResults: 500 } as const;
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
export const WITH_MANAGED = { ...PAGES, IncludeManagedResources: true } as const;

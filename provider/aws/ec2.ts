import type { EC2 } from "@aws-sdk/client-ec2";
import type { AwsService } from "./service";

export const ec2: AwsService<EC2> = {
  prefix: "ec2",
  create: (config) => new (require("@aws-sdk/client-ec2") as typeof import("@aws-sdk/client-ec2")).EC2(config),
};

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

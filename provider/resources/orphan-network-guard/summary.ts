import type { Summary } from "./schema";

const MOST_LISTED = 50;

export function summaryOf({ type, id, name }: Summary, reason?: string): Summary {
  return { type, id, name, ...(reason && { reason }) };
}

/** Such as `security group sg-0123 (k8s-elb-a1b2)`. The end of an ARN holds the name, and is enough to find it by. */
export function inWords({ type, id, name }: Summary): string {
  const shortId = id.replace(/^arn:.*:(loadbalancer|targetgroup)\//, "");
  return `${type.replaceAll("-", " ")} ${shortId}${shortId.includes(name) ? "" : ` (${name})`}`;
}

export function listed(summaries: readonly Summary[], most: number = MOST_LISTED): string {
  const lines = summaries.slice(0, most).map((each) => `  ${inWords(each)}${each.reason ? `: ${each.reason}` : ""}`);
  if (summaries.length > most) lines.push(`  and ${summaries.length - most} more`);
  return lines.join("\n");
}

import type { Claim } from "./legacy";

export interface Recorded {
  readonly owner: string;
  readonly instance: string;
}

/**
 * Whether a record on a shared object is the claimant's to change. An apply takes over from any instance of its owner.
 * A release touches only its own instance's record, because a replacement is created before the old one is deleted.
 */
export function isOwnRecord(record: Recorded, claim: Claim, releasing: boolean): boolean {
  if (claim.instance === undefined) return record.owner === claim.owner;
  return record.instance === claim.instance || (!releasing && record.owner === claim.owner);
}

/** A host without state keeps the recorded instance, so that running it again writes nothing. */
export function instanceToRecord(claim: Claim, recorded: Recorded | undefined): string {
  return claim.instance ?? recorded?.instance ?? "stateless";
}

/** Something that other owners declare differently. */
export interface Dispute {
  readonly about: string;
  readonly rivals: readonly string[];
}

/** Ends with one value of `takeOverFrom` that settles every dispute, so it keeps the names that are already given. */
export function disagreement(owner: string, disputes: readonly Dispute[], takeOverFrom: readonly string[]): string {
  const quoted = (names: readonly string[]): string =>
    [...new Set(names)].map((name) => JSON.stringify(name)).join(", ");
  const everyone = [...takeOverFrom, ...disputes.flatMap(({ rivals }) => rivals)];
  return [
    ...disputes.map(({ about, rivals }) => `${quoted([owner])} and ${quoted(rivals)} disagree about ${about}.`),
    `  Make them agree, or take over with takeOverFrom: [${quoted(everyone)}]`,
  ].join("\n");
}

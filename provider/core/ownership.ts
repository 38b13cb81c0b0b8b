import type { Claim } from "./resource";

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

export function disagreement(about: string, owner: string, rivals: readonly string[]): string {
  const names = [...new Set(rivals)];
  return (
    `${JSON.stringify(owner)} and ${names.map((name) => JSON.stringify(name)).join(", ")} disagree about ${about}.\n` +
    `  Make them agree, or take it over with takeOverFrom: ${JSON.stringify(names)}`
  );
}

import { z } from "zod";
import { UserError } from "../../../core/errors";

export const removal = z.strictObject({ principal: z.string(), removedFrom: z.array(z.string()) });
export type Removal = z.output<typeof removal>;

/** What came of a removal in one backend. */
export interface Part {
  readonly removed: boolean;
  /** Each way in which the principal can still log in. */
  readonly remains: readonly string[];
}

export function stillThere(place: string, owners: readonly string[]): string {
  if (owners.length === 0) return `${place} is not one that auth add made. Pass --adopt to take it and remove it.`;
  const quoted = owners.map((owner) => JSON.stringify(owner));
  const flags = quoted.map((owner) => `--take-over-from ${owner}`).join(" ");
  return `${place} is owned by ${quoted.join(", ")}. Remove it there, or pass --adopt ${flags}.`;
}

/** Unlike a destroy this keeps the claim, so that the same command works once the reason has gone. */
export function guarded(warning: string): UserError {
  return new UserError(warning.replace("this destroy", "this command"));
}

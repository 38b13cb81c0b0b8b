import type { z } from "zod";
import { UserError } from "./errors";
import { isRecord, parseJson } from "./values";

/** Opens JSON that a release of this package left on a shared object. Each such record is at version 1. */
export function readRecord<T>(text: string, schema: z.ZodType<T>, what: string, ifDamaged: string): T {
  const stored = parseJson(text);
  const parsed = schema.safeParse(stored);
  if (parsed.success) return parsed.data;
  const newer = isRecord(stored) && typeof stored.version === "number" && stored.version > 1;
  throw new UserError(
    newer ? `a newer eks-converge wrote ${what}. Upgrade the package.` : `${what} is damaged. ${ifDamaged}`,
  );
}

import { z } from "zod";
import type { Entry } from "../access-entries/decision";
import type { Snapshot } from "../config-map/snapshot";

export interface Found {
  readonly mode: string;
  readonly awsAuth: Snapshot | undefined;
  readonly entries: readonly Entry[];
}

const login = {
  principal: z.string(),
  username: z.string(),
  groups: z.array(z.string()),
  owners: z.array(z.string()),
};

const finding = z.strictObject({
  kind: z.enum(["unreadable", "malformed", "rolePath", "shadowed", "overridden", "apiMode", "ownership"]),
  key: z.string().optional(),
  line: z.number().optional(),
  message: z.string(),
});

export const audit = z.strictObject({
  authenticationMode: z.string(),
  awsAuth: z.array(z.strictObject({ key: z.string(), line: z.number(), ...login })),
  accessEntries: z.array(
    z.strictObject({ ...login, type: z.string(), policies: z.record(z.string(), z.array(z.string())) }),
  ),
  problems: z.array(finding),
});

export type Audit = z.output<typeof audit>;
export type Finding = z.output<typeof finding>;

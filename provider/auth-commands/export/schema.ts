import { z } from "zod";
import { text } from "../../core/arguments";
import type { Task } from "../../core/resource";
import { grantsArgs, grantsTask } from "../grants";

const args = z.strictObject({
  format: z
    .enum(["yaml", "pulumi", "terraform"])
    .default("yaml")
    .describe("A file for apply -f, a Pulumi program in TypeScript, or Terraform resources."),
  backend: z
    .enum(["auto", "configMap", "accessEntries"])
    .default("auto")
    .describe("`auto` declares each entry where it is. `accessEntries` also moves those of aws-auth."),
  allowUsernameChanges: z
    .boolean()
    .default(false)
    .describe("With --backend accessEntries, also move the principals whose username must change."),
  owner: text.default("exported").describe("The resources' owners are OWNER/aws-auth and OWNER/access-entries."),
  ...grantsArgs.shape,
});

export type ExportArgs = z.output<typeof args>;

export const exportTask: Task<ExportArgs> = {
  ...grantsTask,
  args,
  rules: [
    {
      reads: ["backend", "allowUsernameChanges"],
      check: ({ backend, allowUsernameChanges }) =>
        allowUsernameChanges && backend !== "accessEntries"
          ? [{ path: "allowUsernameChanges", message: "needs --backend accessEntries" }]
          : [],
    },
  ],
};

/** `--json` prints `LeftOut`, `UsernameChange` and `Export`, so no field may be renamed. */
export interface LeftOut {
  readonly kind: "managed" | "owned" | "ineffective" | "undeclarable" | "unreadable" | "otherBackend" | "cannotMove";
  /** Empty if the entry names none. */
  readonly principal: string;
  /** Such as `mapRoles line 7` or `access entry`. */
  readonly place: string;
  readonly reason: string;
}

export interface UsernameChange {
  readonly principal: string;
  readonly from: string;
  readonly to: string;
}

export interface Export {
  readonly declaration: string;
  readonly leftOut: readonly LeftOut[];
  readonly usernameChanges: readonly UsernameChange[];
  readonly warnings: readonly string[];
}

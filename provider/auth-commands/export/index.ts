import { z } from "zod";
import { awsArguments, clusterName } from "../../aws/arguments";
import { ClusterAccess } from "../../cluster/access";
import { commonArguments, text } from "../../core/arguments";
import type { Task } from "../../core/resource";
import type { Run } from "../../core/run";
import { lookUpPrincipals } from "../../resources/aws-auth-mapping/access-entries/read";
import { KEYS } from "../../resources/aws-auth-mapping/config-map/snapshot";
import { managedRoles } from "../../resources/aws-auth-mapping/observe/nodes";
import { subject } from "../../resources/aws-auth-mapping/schema";
import { readGrants } from "../audit";
import { exportOf } from "./declaration";
import { withLowerCasePrefix } from "./item";
import { type Export, FORMATS } from "./types";

const args = z.strictObject({
  clusterName,
  format: z
    .enum(FORMATS)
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
  ...awsArguments,
  ...commonArguments,
});

type Args = z.output<typeof args>;

export const exportTask: Task<Args> = {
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
  afterFailure: "Nothing was changed.",
  subject,
};

/** A declaration of who may log in, and what it leaves out. */
export async function exportAccess(run: Run<Args>): Promise<Export> {
  const grants = await readGrants(run);
  const moves = run.args.backend === "accessEntries" && grants.mode !== "API";
  const inAwsAuth = moves ? KEYS.flatMap((key) => grants.awsAuth?.entries(key) ?? []) : [];
  const principals = [
    ...grants.entries.map(({ principalArn }) => principalArn),
    ...inAwsAuth.map(({ principal }) => withLowerCasePrefix(principal)),
  ];
  const access = await ClusterAccess.openEks(run);
  const { managed, ...facts } = await access.retry("reading roles", async (eks) => ({
    region: eks.aws.region,
    managed: await managedRoles(eks),
    iam: await lookUpPrincipals(eks.aws, principals),
  }));
  // Sharing a managed role's entry changes no access, so the export goes on if these roles cannot be listed.
  if (managed.unknown) {
    run.warn(`The roles of managed node groups and Fargate profiles are not left out: ${managed.unknown}`);
  }
  return exportOf({ ...grants, ...facts, managedRoles: managed.roles }, run.args);
}

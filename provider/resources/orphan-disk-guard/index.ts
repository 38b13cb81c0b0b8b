import type { Resource } from "../../core/legacy";
import { CLOUDS } from "./clouds";
import { execute } from "./execute";
import type { Done, Live, Memory } from "./live";
import { observe } from "./observe";
import { type GuardPlan, outcome, plan } from "./plan";
import { type Args, args, type Outputs, outputs } from "./schema";
import { selectorRules } from "./selector";

export const orphanDiskGuard: Resource<Args, Outputs, Memory, Live, GuardPlan, Done> = {
  kind: "OrphanDiskGuard",
  description: "Finds leftover EBS volumes or GCE disks, and reports them, fails, or snapshots and deletes them.",
  args,
  rules: selectorRules,
  outputs,
  replaceOn: [],
  afterFailure: "Any disk that was deleted is named above; running again resumes.",
  subject: (given) => CLOUDS[given.cloud].subject(given),
  usesAws: ({ cloud }) => Object.entries(CLOUDS).every(([name, { usesAws }]) => usesAws || name !== cloud),
  runsUnobserved: ({ action, sweepOn }) => action !== "report" && sweepOn.includes("up"),
  observe,
  plan,
  execute,
  outcome,
};

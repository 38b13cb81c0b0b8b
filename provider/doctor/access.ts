import { readGrants } from "../auth-commands/audit";
import { reportOn } from "../auth-commands/audit/findings";
import { commandFor } from "./check";
import { counted, failure, warning } from "./report";
import type { LayerCheck } from "./runner";

/** The findings of `auth check` that need neither IAM nor the role bindings. */
export const accessCheck: LayerCheck<unknown> = {
  layer: "access",
  fix: "Run `eks-converge auth check` on this cluster. It has no time limit.",
  async run(check) {
    const grants = await readGrants(check.run);
    const command = commandFor(await check.aws(), "auth check", check.run.args.clusterName);
    const fix = `Correct or remove each entry that is named. \`${command}\` lists them all.`;
    const { problems, warnings } = reportOn(grants);
    const findings = [...problems, ...warnings];
    for (const { key, line, message, warning: isWarning } of findings) {
      const place = key ? `${key}${line === undefined ? "" : ` line ${line}`}: ` : "";
      // The switch to API mode leaves aws-auth as it was. EKS then ignores it, so nothing in it can break the cluster.
      const isIgnored = grants.mode === "API" && key !== undefined;
      check.add((isWarning || isIgnored ? warning : failure)(place + message, fix));
    }
    const read = [
      ...(grants.awsAuth ? ["aws-auth"] : []),
      ...(grants.mode === "CONFIG_MAP" ? [] : [counted(grants.entries.length, "access entry", "access entries")]),
    ];
    return { summary: `${counted(findings.length, "finding")} in ${read.join(" and ")}` };
  },
};

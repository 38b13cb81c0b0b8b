import { stringify } from "yaml";
import type { Resource } from "../core/resource";
import { pickBy, type Values } from "../core/values";
import { cloudFormationStackReady } from "../resources/cloudformation-stack-ready";
import { eksClusterReady } from "../resources/eks-cluster-ready";
import { eksClusterUpgrade } from "../resources/eks-cluster-upgrade";
import { nodeGroupHandover } from "../resources/node-group-handover";
import { orphanDiskGuard } from "../resources/orphan-disk-guard";
import { type Command, flagsOf } from "./command";
import { dryRunResult, planOf } from "./plans";
import { applyOnce } from "./stateless";

/** These outputs are too long to read, so only `--json` prints them. */
const UNPRINTED_OUTPUTS = ["kubeconfig", "certificateAuthority"];

export const waitCommand = (): Command => shortcut(eksClusterReady, { operand: "clusterName" });
export const waitStackCommand = (): Command => shortcut(cloudFormationStackReady, { operand: "stackName" });
export const upgradeCommand = (): Command =>
  writingShortcut(eksClusterUpgrade, { operand: "clusterName", aliases: { to: "version" } });
export const handoverCommand = (): Command =>
  writingShortcut(nodeGroupHandover, { operand: "clusterName", aliases: { to: "nodeGroups" } });
export const disksCommand = (): Command =>
  writingShortcut(orphanDiskGuard, { onlyReads: ({ action = "report" }) => action === "report" });

interface ShortcutOptions extends Pick<Command, "operand" | "aliases"> {
  /** Whether these flags make it a report, which fails at once on a wrong name or a refused login. */
  onlyReads?(values: Values): boolean;
}

/** A command that applies one resource, with its arguments as flags. */
function shortcut(resource: Resource, { onlyReads, ...naming }: ShortcutOptions): Command {
  return {
    ...naming,
    fields: flagsOf(resource),
    async run(values, terminal) {
      const outputs = await applyOnce(
        resource,
        { ...terminal.hostFor(), skipGrace: onlyReads?.(values) ?? false },
        values,
      );
      return { json: outputs, text: outputsInWords(outputs) };
    },
  };
}

function writingShortcut(resource: Resource, options: ShortcutOptions): Command {
  return {
    ...shortcut(resource, options),
    dryRun: async (values, terminal) => dryRunResult([await planOf(resource, terminal.hostFor(), values, "present")]),
  };
}

function outputsInWords(outputs: Values): string {
  const shown = pickBy(outputs, (_, name) => !UNPRINTED_OUTPUTS.includes(name));
  return stringify(shown, { lineWidth: 0, aliasDuplicateObjects: false }).trimEnd();
}

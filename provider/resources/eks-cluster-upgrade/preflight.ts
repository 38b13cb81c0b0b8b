import { isCompatible } from "./addon-path";
import type { ClusterNode, FailingInsight, Inventory } from "./live";
import type { Args } from "./schema";
import { compareVersions, minorOf, versionOf } from "./versions";

const MAX_SKEW = 3;
/** EKS publishes no Amazon Linux 2 images for later versions. */
const LAST_AL2_MINOR = 32;

export function isSelected(selection: Args["nodeGroups"] | Args["addons"], name: string): boolean {
  return !Array.isArray(selection) || selection.includes(name);
}

export function pinsOf({ addons }: Args): ReadonlyMap<string, string> {
  return new Map(typeof addons === "string" || Array.isArray(addons) ? [] : Object.entries(addons));
}

/** The Nodes that no selected node group will upgrade, and that are below `minor`. */
export function laggingOthers(
  { nodes, nodeGroups }: Pick<Inventory, "nodes" | "nodeGroups">,
  args: Args,
  minor: number,
): ClusterNode[] {
  const upgraded = nodeGroups.map(({ name }) => name).filter((name) => isSelected(args.nodeGroups, name));
  return nodes.filter((node) => !upgraded.includes(node.nodeGroup ?? "") && minorOf(node.kubeletVersion) < minor);
}

export function nodesInWords(nodes: readonly ClusterNode[]): string {
  const some = nodes.slice(0, 5).map(({ name, kubeletVersion }) => `${name} (${kubeletVersion})`);
  return some.join(", ") + (nodes.length > some.length ? ` and ${nodes.length - some.length} more` : "");
}

/** The failing insights about versions after `from`, up to the target. */
function insightsAhead({ insights }: Inventory, args: Args, from: number): FailingInsight[] {
  const target = minorOf(args.version);
  return insights.filter(
    ({ version }) => from < target && (!version || (minorOf(version) > from && minorOf(version) <= target)),
  );
}

function isIgnored({ id, name }: FailingInsight, { ignoreInsights }: Args): boolean {
  return ignoreInsights.includes(id) || ignoreInsights.includes(name);
}

/** Whether EKS must be told to go ahead. That overrides every insight, so all of them must be ignored ones. */
export function overridesInsights(live: Inventory, args: Args): boolean {
  const failing = insightsAhead(live, args, minorOf(live.cluster.version));
  return failing.length > 0 && failing.every((insight) => isIgnored(insight, args));
}

/** All that stands in the way of the whole upgrade. The control plane is at `from`, or already on its way there. */
export function obstaclesToUpgrade(live: Inventory, args: Args, from: number): string[] {
  return [
    ...missingNames(live, args),
    ...unmovableGroups(live, args),
    ...(from < minorOf(args.version) ? ahead(live, args, from) : []),
  ];
}

export function adviceOnUpgrade(live: Inventory, args: Args): string[] {
  const target = minorOf(args.version);
  const others = args.otherNodes === "warn" ? laggingOthers(live, args, target) : [];
  const unseen = !args.checkEndpoint && minorOf(live.cluster.version) < target;
  return [
    ...(others.length > 0
      ? [`These Nodes are not upgraded here, and are below ${args.version}: ${nodesInWords(others)}.`]
      : []),
    ...(unseen
      ? ["With checkEndpoint: false, the kubelets of Nodes outside managed node groups are not checked."]
      : []),
    ...live.addons
      .filter(({ name, version }) => compareVersions(pinsOf(args).get(name) ?? version, version) < 0)
      .map(({ name, version }) => `Add-on ${name} stays at ${version}, above its pin: add-ons never move down.`),
    ...live.nodeGroups
      .filter(
        ({ amiType, version }) => amiType.startsWith("AL2_") && target > Math.max(LAST_AL2_MINOR, minorOf(version)),
      )
      .map(
        ({ name }) => `Node group ${name} runs Amazon Linux 2, for which EKS has no images after 1.${LAST_AL2_MINOR}.`,
      ),
  ];
}

function missingNames(live: Inventory, args: Args): string[] {
  const missing = (what: string, wanted: readonly string[], present: readonly { name: string }[]): string[] => {
    const names = present.map(({ name }) => name);
    return wanted
      .filter((name) => !names.includes(name))
      .map((name) => `there is no ${what} "${name}". The cluster has: ${names.join(", ") || "none"}.`);
  };
  return [
    ...missing("node group", Array.isArray(args.nodeGroups) ? args.nodeGroups : [], live.nodeGroups),
    ...missing("add-on", Array.isArray(args.addons) ? args.addons : [...pinsOf(args).keys()], live.addons),
  ];
}

function unmovableGroups({ nodeGroups }: Inventory, args: Args): string[] {
  const leaveOut = 'leave it out of "nodeGroups"';
  return nodeGroups
    .filter(({ name, version }) => isSelected(args.nodeGroups, name) && minorOf(version) < minorOf(args.version))
    .flatMap(({ name, amiType, status }) => {
      if (status.endsWith("_FAILED")) return [`node group ${name} is ${status}. Replace it, or ${leaveOut}.`];
      if (amiType !== "CUSTOM") return [];
      return [
        `node group ${name} has a custom AMI, which moves only with a new launch template version. Do that yourself, and ${leaveOut}.`,
      ];
    });
}

function ahead(live: Inventory, args: Args, from: number): string[] {
  const target = minorOf(args.version);
  // Nodes that are waited for catch up at each version, so they need only survive the next one.
  const reach = args.otherNodes === "wait" ? from + 1 : target;
  const skewed = laggingOthers(live, args, reach - MAX_SKEW);
  const tooOld = `would be more than ${MAX_SKEW} minor versions behind`;
  const minors = Array.from({ length: target - from }, (_, step) => versionOf(from + 1 + step));
  return [
    ...insightsAhead(live, args, from)
      .filter((insight) => !isIgnored(insight, args))
      .map(
        ({ id, name, reason }) =>
          `the upgrade insight "${name}" is failing (${reason}). Fix it, or add "${id}" to ignoreInsights.`,
      ),
    ...live.nodeGroups
      .filter(({ name, version }) => !isSelected(args.nodeGroups, name) && minorOf(version) < target - MAX_SKEW)
      .map(
        ({ name, version }) =>
          `node group ${name} (${version}) ${tooOld} ${args.version}. Upgrade it first, or add it to "nodeGroups".`,
      ),
    ...(skewed.length > 0
      ? [
          `the kubelets of ${nodesInWords(skewed)} ${tooOld} ${versionOf(reach)}. Replace those Nodes first, or choose a lower target.`,
        ]
      : []),
    ...live.addons
      .filter(({ name }) => !isSelected(args.addons, name))
      .flatMap((addon) => {
        const version = minors.find((each) => !isCompatible(addon, addon.version, each));
        return version
          ? [`add-on ${addon.name} ${addon.version} does not run on Kubernetes ${version}. Add it to "addons".`]
          : [];
      }),
  ];
}

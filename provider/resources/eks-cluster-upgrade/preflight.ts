import { issueInWords } from "../../aws/eks";
import { type ClusterPlace, quotedEks } from "../../causes/commands";
import {
  addonIssueFix,
  clusterIssueFix,
  FAILED_ADDON_STATUSES,
  NODE_GROUP_FIXES,
  updateAddon,
} from "../../causes/health-issues";
import { byHost, flag, quotedArgument, setting } from "../../core/wording";
import {
  defaultOf,
  isCompatible,
  isListed,
  isTooNew,
  needsNewerPlatform,
  offeredFor,
  pinNotOffered,
  stepDown,
} from "./addon-path";
import type { Addon, Inventory, NodeGroup } from "./inventory";
import { type ClusterNode, endsWhenEmpty, isLagging, nodesInWords } from "./other-nodes";
import type { Args } from "./schema";
import { isWrite, type Move } from "./step";
import { compareVersions, minorOf, versionOf } from "./versions";

const MAX_SKEW = 3;
/** EKS publishes no Amazon Linux 2 images for later versions. */
const LAST_AL2_MINOR = 32;
/** EKS updates a node group despite these health issues, and refuses to with any other. */
const NON_BLOCKING_ISSUES = [
  "AsgInstanceLaunchFailures",
  "InstanceLimitExceeded",
  "InsufficientFreeAddresses",
  "ClusterUnreachable",
  "Ec2LaunchTemplateVersionMismatch",
];
/** A new cluster runs these, and EKS lists them only once they have been made add-ons. */
const DEFAULT_ADDONS = ["coredns", "kube-proxy", "vpc-cni"];

export function isSelected(selection: Args["nodeGroups"] | Args["addons"], name: string): boolean {
  return !Array.isArray(selection) || selection.includes(name);
}

export function pinsOf({ addons }: Args): ReadonlyMap<string, string> {
  return new Map(typeof addons === "string" || Array.isArray(addons) ? [] : Object.entries(addons));
}

/** The names of the selected node groups, in the order in which they are upgraded. */
export function upgradedGroups({ nodeGroups }: Inventory, args: Args): string[] {
  return args.nodeGroups === "all" ? nodeGroups.map(({ name }) => name) : [...new Set(args.nodeGroups)];
}

/** The Nodes that are below `minor`, and in none of the upgraded groups. */
export function laggingNodes(live: Inventory, args: Args, minor: number): ClusterNode[] {
  const goal = { to: versionOf(minor), upgradedGroups: upgradedGroups(live, args) };
  return live.nodes.filter((node) => isLagging(node, goal));
}

/** What EKS is known to refuse, apart from insights. The control plane is at `from`, or is being upgraded to it. */
export function upgradeProblems(live: Inventory, args: Args, from: number, moves: readonly Move[]): string[] {
  const [groups, addons] = [namesUpdatedBy(moves, "node group"), namesUpdatedBy(moves, "add-on")];
  return [
    ...live.nodeGroups.filter(({ name }) => groups.has(name)).flatMap((group) => whyNotUpgradable(group, args) ?? []),
    ...live.addons
      .filter(({ name, status }) => addons.has(name) && FAILED_ADDON_STATUSES.includes(status))
      .map(
        (addon) =>
          `add-on ${addon.name} is ${addon.status}, so EKS cannot update it. ${recreateAdvice(addon, placeOf(live, args))}`,
      ),
    ...pinnedBeforeInstall(live, args)
      .filter((addon) => !offeredFor(addon, args.version).includes(addon.pin))
      .map((addon) => pinNotOffered(addon, addon.pin, args.version)),
    ...(from < minorOf(args.version) ? [...healthProblems(live, args), ...versionSkewProblems(live, args, from)] : []),
  ];
}

/** A version that is no longer supported is an issue too, and an upgrade is its fix. */
function healthProblems(live: Inventory, args: Args): string[] {
  const [{ cluster }, { ignoreInsights }] = [live, args];
  return cluster.healthIssues
    .filter(({ code = "Unknown" }) => code !== "UnsupportedVersion" && !ignoreInsights.includes(code))
    .map(
      (issue) =>
        `the cluster has a health issue, on which an update of its control plane would fail: ${issueInWords(issue)}. ${clusterIssueFix(issue, placeOf(live, args), cluster.version)} ` +
        `If EKS is slow to notice the fix, add "${issue.code ?? "Unknown"}" to ${quotedArgument("ignoreInsights")}.`,
    );
}

/**
 * A pin may come before its add-on, as in `EksCluster`, which creates add-ons after the upgrade. A name that EKS does
 * not offer is left out here, and is refused as missing.
 */
function pinnedBeforeInstall({ uninstalled }: Inventory, args: Args) {
  const pins = pinsOf(args);
  return uninstalled.flatMap((addon) => {
    const pin = pins.get(addon.name);
    return pin && addon.releases.length > 0 ? [{ ...addon, pin }] : [];
  });
}

function namesUpdatedBy(moves: readonly Move[], kind: Move["kind"]): Set<string> {
  return new Set(moves.flatMap((move) => (isWrite(move) && move.kind === kind ? [move.name] : [])));
}

export function upgradeWarnings(live: Inventory, args: Args, moves: readonly Move[]): string[] {
  const target = minorOf(args.version);
  const others = args.otherNodes === "warn" ? laggingNodes(live, args, target) : [];
  const ahead = minorOf(live.cluster.version) < target;
  // Auto Mode's own nodes have the default add-ons built in.
  const onlyAutoMode = live.cluster.autoModeNodeRole !== undefined && live.nodeGroups.length === 0;
  const selfManaged = DEFAULT_ADDONS.filter(
    (name) => !onlyAutoMode && !live.addons.some((addon) => addon.name === name),
  );
  const [groups, addons] = [namesUpdatedBy(moves, "node group"), namesUpdatedBy(moves, "add-on")];
  const warnings = [
    others.length > 0 && `These Nodes are not upgraded here, and are below ${args.version}: ${nodesInWords(others)}.`,
    ahead &&
      !args.checkEndpoint &&
      `With ${setting("checkEndpoint", false)}, disruption budgets and the kubelets of Nodes outside managed node groups are not checked.`,
    ahead &&
      selfManaged.length > 0 &&
      `These are not EKS add-ons here, so if the cluster runs them they are self-managed and are left behind: ${selfManaged.join(", ")}. ` +
        `Upgrade them yourself, or make them add-ons in a separate run${byHost({ pulumi: ", as EksCluster's addons argument does", other: "" })}. Put ` +
        "your own settings in their configuration values first, since resolving conflicts with OVERWRITE drops them.",
    ...pinnedBeforeInstall(live, args).map(
      ({ name }) => `Add-on ${name} is not installed yet, so the upgrade has nothing to move to its pin.`,
    ),
    ...live.addons.flatMap(({ name, version, status, issueCode }) => [
      compareVersions(pinsOf(args).get(name) ?? version, version) < 0 &&
        `Add-on ${name} stays at ${version}, above its pin: add-ons never move down.`,
      ahead && !addons.has(name) && status === "DEGRADED" && `Add-on ${name} is DEGRADED, and is not updated here.`,
      !addons.has(name) &&
        FAILED_ADDON_STATUSES.includes(status) &&
        `Add-on ${name} is ${status}, and is not updated here. ${recreateAdvice({ name, status, issueCode }, placeOf(live, args))}`,
    ]),
    ...live.addons.flatMap((addon) => catalogueWarnings(addon, args, ahead)),
    ...tooNewWarnings(live, args),
    ...live.nodeGroups
      .filter((group) => !groups.has(group.name) && hasNoImageForTarget(group, args))
      .map(
        ({ name }) => `Node group ${name} runs Amazon Linux 2, for which EKS has no images after 1.${LAST_AL2_MINOR}.`,
      ),
  ];
  return warnings.filter((warning) => warning !== false);
}

function catalogueWarnings(addon: Addon, args: Args, ahead: boolean): (string | false)[] {
  const { name, version } = addon;
  const eksDefault = defaultOf(addon, args.version) ?? version;
  const wouldFollow = ahead && isSelected(args.addons, name) && !pinsOf(args).has(name);
  return [
    !isListed(addon, version) &&
      `Add-on ${name} is at ${version}, which EKS does not list, so whether that runs on Kubernetes ${args.version} is not known.`,
    wouldFollow &&
      compareVersions(eksDefault, version) > 0 &&
      needsNewerPlatform(addon, eksDefault, args.version) &&
      `Add-on ${name} does not move to EKS's default, ${eksDefault}, which needs a later platform version than the cluster gets.`,
  ];
}

/** A rollback of the control plane leaves add-ons and node groups as they are, and so perhaps beyond `args.version`. */
export function tooNewWarnings(live: Inventory, args: Args): string[] {
  return [
    ...live.addons
      .filter((addon) => isTooNew(addon, addon.version, args.version))
      .map((addon) => tooNewWarning(live, addon, args)),
    ...live.nodeGroups
      .filter(({ version }) => minorOf(version) > minorOf(args.version))
      .map(
        ({ name, version }) =>
          `Node group ${name} is at ${version}, ahead of the control plane, which Kubernetes does not support. ` +
          `Roll it back to ${args.version} in EKS, or replace it.`,
      ),
  ];
}

function placeOf({ cluster, region }: Inventory, { profile, assumeRoles }: Args): ClusterPlace {
  return { name: cluster.name, identity: { region, profile, assumeRoles } };
}

function recreateAdvice(addon: Pick<Addon, "name" | "status" | "issueCode">, cluster: ClusterPlace): string {
  const { name, issueCode: code } = addon;
  const describe = quotedEks(cluster, "describe-addon", flag("addonName", name));
  return `${describe} gives EKS's message. ${addonIssueFix({ code }, cluster, addon)}`;
}

function tooNewWarning(live: Inventory, addon: Addon, args: Args): string {
  const { name, version } = addon;
  const problem = `Add-on ${name} stays at ${version}, which is too new for Kubernetes ${args.version}.`;
  const lower = stepDown(addon, args.version);
  if (!lower) return problem;
  const update = updateAddon(placeOf(live, args), addon, "PRESERVE", flag("addonVersion", lower));
  const first = pinsOf(args).has(name) ? "lower its pin and " : "";
  return `${problem} To move it down with its settings, ${first}run ${update}.`;
}

function hasNoImageForTarget({ amiType, version }: NodeGroup, args: Args): boolean {
  return amiType.startsWith("AL2_") && minorOf(args.version) > Math.max(LAST_AL2_MINOR, minorOf(version));
}

export function missingNames(live: Inventory, args: Args): string[] {
  const missing = (what: string, wanted: readonly string[], present: readonly { name: string }[]): string[] => {
    const names = present.map(({ name }) => name);
    return wanted
      .filter((name) => !names.includes(name))
      .map((name) => `there is no ${what} "${name}". The cluster has: ${names.join(", ") || "none"}.`);
  };
  const expected = pinnedBeforeInstall(live, args).map(({ name }) => name);
  const pinned = [...pinsOf(args).keys()].filter((name) => !expected.includes(name));
  return [
    ...missing("node group", Array.isArray(args.nodeGroups) ? args.nodeGroups : [], live.nodeGroups),
    ...missing("add-on", Array.isArray(args.addons) ? args.addons : pinned, live.addons),
  ];
}

function whyNotUpgradable(group: NodeGroup, args: Args): string | undefined {
  const { name, amiType, status, issues } = group;
  const leaveOut = `leave it out of ${quotedArgument("nodeGroups")}`;
  const blocking = issues.filter((code) => !NON_BLOCKING_ISSUES.includes(code));
  if (status.endsWith("_FAILED"))
    return `node group ${name} is ${status}. Replace it in an earlier run, or ${leaveOut}.`;
  if (blocking.length > 0) {
    const fixes = blocking.flatMap((code) => NODE_GROUP_FIXES.get(code) ?? []);
    const problem = `node group ${name} has the health issue ${blocking.join(", ")}, so EKS refuses to update it. Fix that, or ${leaveOut}.`;
    return [problem, ...new Set(fixes)].join(" ");
  }
  if (hasNoImageForTarget(group, args)) {
    return `node group ${name} runs Amazon Linux 2, for which EKS has no images after 1.${LAST_AL2_MINOR}. Replace it with an AL2023 or Bottlerocket group in an earlier run than the one that goes past that version, or ${leaveOut}.`;
  }
  if (amiType !== "CUSTOM") return undefined;
  return `node group ${name} has a custom AMI, which moves only with a new launch template version. Do that yourself, and ${leaveOut}.`;
}

function versionSkewProblems(live: Inventory, args: Args, from: number): string[] {
  const target = minorOf(args.version);
  // Nodes that are replaced at each version only need a legal skew from the next one. One that is emptied may stay.
  const isReplaced = (node: ClusterNode): boolean =>
    args.otherNodes === "wait" || (args.otherNodes === "evict" && endsWhenEmpty(node));
  const staying = laggingNodes(live, args, target - MAX_SKEW).filter((node) => !isReplaced(node));
  const [skewed, reach] =
    staying.length > 0 ? [staying, target] : [laggingNodes(live, args, from + 1 - MAX_SKEW), from + 1];
  const tooOld = `would be more than ${MAX_SKEW} minor versions behind`;
  const minors = Array.from({ length: target - from }, (_, step) => versionOf(from + 1 + step));
  return [
    ...live.nodeGroups
      .filter(({ name, version }) => !isSelected(args.nodeGroups, name) && minorOf(version) < target - MAX_SKEW)
      .map(
        ({ name, version }) =>
          `node group ${name} (${version}) ${tooOld} ${args.version}. Upgrade it first, or add it to ${quotedArgument("nodeGroups")}.`,
      ),
    ...(skewed.length > 0
      ? [
          `the kubelets of ${nodesInWords(skewed)} ${tooOld} ${versionOf(reach)}. Replace those Nodes first, or choose a lower target.`,
        ]
      : []),
    ...live.addons
      .filter((addon) => !isSelected(args.addons, addon.name) && isListed(addon, addon.version))
      .flatMap((addon) => {
        const version = minors.find((each) => !isCompatible(addon, addon.version, each));
        return version
          ? [
              `add-on ${addon.name} ${addon.version} does not run on Kubernetes ${version}. Add it to ${quotedArgument("addons")}.`,
            ]
          : [];
      }),
  ];
}

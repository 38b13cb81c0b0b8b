import type * as sdk from "@aws-sdk/client-eks";
import { parse } from "yaml";
import type { ClusterState } from "./clusters";
import { type Catalogue, latestImageFor, minorOf } from "./eks-catalogue";
import { MAX_SKEW } from "./eks-insights";
import { found } from "./eks-page";
import type { Scope, StartedUpdate, Updates } from "./eks-updates";
import { AwsError } from "./service";

/** EKS refuses to update a node group that has any other health issue. */
const UPDATABLE_DESPITE =
  /^(AsgInstanceLaunchFailures|InstanceLimitExceeded|InsufficientFreeAddresses|ClusterUnreachable|Ec2LaunchTemplateVersionMismatch)$/;
const ONE_MINOR_AT_A_TIME = ["vpc-cni", "eks-pod-identity-agent"];
const ROLLBACK_WINDOW = 7 * 24 * 3_600_000;

const invalid = (message: string) => new AwsError(400, "InvalidParameterException", message);
const inUse = (message: string) => new AwsError(409, "ResourceInUseException", message);

export function nodegroupOf(cluster: ClusterState, name: string | undefined) {
  const group = cluster.nodegroups.find(({ nodegroupName }) => nodegroupName === name);
  return found(group, `node group found for name: ${name}`);
}

export function addonOf(cluster: ClusterState, name: string | undefined) {
  const addon = cluster.addons.find(({ addonName }) => addonName === name);
  return found(addon, `addon: ${name} found in cluster: ${cluster.name}`);
}

/** The three version calls and their rules. A test that calls one directly plays someone else. */
export class Upgrades {
  /** AWS does not always refuse an upgrade for a failing insight. */
  enforceInsights = false;
  /** The control plane shows its new version while the update is still running. */
  versionShowsEarly = false;
  /** Until this time every call gets a 409, with no update in sight. */
  busyUntil = 0;

  constructor(
    private readonly updates: Updates,
    private readonly catalogue: Catalogue,
    private readonly now: () => number,
  ) {}

  controlPlane(cluster: ClusterState, input: Omit<sdk.UpdateClusterVersionRequest, "name">, byApi = false) {
    const scope: Scope = { cluster, part: "control plane", name: "" };
    const replayed = this.admit(scope, cluster.status, input.clientRequestToken);
    if (replayed) return replayed;
    const { version: from } = cluster;
    const { version: to = "" } = input;
    if (!this.catalogue.clusterVersions.includes(to)) throw invalid(`unsupported Kubernetes version ${to}`);
    if (to === from) throw invalid(`Cluster is already at the desired version ${to}`);
    if (Math.abs(minorOf(to) - minorOf(from)) > 1) {
      throw invalid(`Unsupported Kubernetes minor version update from ${from} to ${to}`);
    }
    const rollback = minorOf(to) < minorOf(from);
    const tooOld = cluster.nodegroups.find(({ version = from }) => minorOf(to) - minorOf(version) > MAX_SKEW);
    if (tooOld) throw invalid(`Nodegroup ${tooOld.nodegroupName} must be updated before the cluster version`);
    const failing = cluster.insights.some(
      ({ category, kubernetesVersion = to, insightStatus }) =>
        category === "UPGRADE_READINESS" && kubernetesVersion === to && insightStatus?.status === "ERROR",
    );
    if (failing && this.enforceInsights && !input.force) {
      throw new AwsError(400, "InvalidStateException", "Cluster has upgrade readiness insights in ERROR state");
    }

    const { platformVersion } = this.catalogue;
    // A group given no version shows the cluster's, and must not seem to move with it.
    for (const group of cluster.nodegroups) group.version ??= from;
    const params: sdk.UpdateParam[] = [
      { type: "Version", value: to },
      { type: "PlatformVersion", value: platformVersion },
    ];
    const errors = cluster.health?.issues
      ?.filter(({ code }) => code === "InsufficientFreeAddresses")
      .map(
        ({ message, resourceIds }): sdk.ErrorDetail => ({
          errorCode: "IpNotAvailable",
          errorMessage: message,
          resourceIds,
        }),
      );
    return this.updates.begin(
      {
        ...scope,
        from,
        to,
        input,
        byApi,
        params,
        errors: errors?.length ? errors : undefined,
        type: rollback ? "VersionRollback" : "VersionUpdate",
      },
      {
        show: () => Object.assign(cluster, { status: "UPDATING", version: this.versionShowsEarly ? to : from }),
        end: (succeeded) =>
          Object.assign(cluster, { status: "ACTIVE", version: from }, succeeded && { version: to, platformVersion }),
      },
    );
  }

  nodeGroup(cluster: ClusterState, input: Omit<sdk.UpdateNodegroupVersionRequest, "clusterName">, byApi = false) {
    const group = nodegroupOf(cluster, input.nodegroupName);
    const scope: Scope = { cluster, part: "node group", name: group.nodegroupName! };
    const replayed = this.admit(scope, group.status, input.clientRequestToken);
    if (replayed) return replayed;
    const { version: from = cluster.version } = group;
    const { version: to = cluster.version } = input;
    if (group.health?.issues?.some(({ code = "" }) => !UPDATABLE_DESPITE.test(code))) {
      throw new AwsError(
        400,
        "InvalidRequestException",
        "Nodegroup health has issues other than those that allow an update",
      );
    }
    if (group.amiType === "CUSTOM" && (input.version || !input.launchTemplate)) {
      throw invalid("You cannot specify the field kubernetesVersion when using custom AMIs.");
    }
    if (!this.catalogue.clusterVersions.includes(to)) throw invalid(`unsupported Kubernetes version ${to}`);
    if (minorOf(to) > minorOf(cluster.version)) {
      throw invalid(`Requested Nodegroup Kubernetes version ${to} is newer than the cluster's, ${cluster.version}`);
    }
    // The user guide has people roll their managed node groups back themselves, within 7 days of an upgrade.
    const mayRollBack = this.updates.started.some(
      (each) => each.cluster === cluster && each.from === to && this.now() - each.endsAt < ROLLBACK_WINDOW,
    );
    if (minorOf(to) < minorOf(from) && !mayRollBack)
      throw invalid(`Nodegroup cannot be downgraded from ${from} to ${to}`);
    if (group.amiType?.startsWith("AL2_") && minorOf(to) > 32) {
      throw invalid(`AMI Type ${group.amiType} is only supported for kubernetes versions 1.32 or earlier`);
    }
    const { releaseVersion = latestImageFor(to) } = input;
    if (!group.amiType?.startsWith("BOTTLEROCKET") && minorOf(releaseVersion) !== minorOf(to)) {
      throw invalid(`Requested release version ${releaseVersion} is not valid for kubernetes version ${to}.`);
    }

    const stuck: sdk.ErrorDetail = {
      errorCode: "PodEvictionFailure",
      errorMessage: "Reached max retries while trying to evict pods from nodes in node group",
      resourceIds: group.undrainableNodes,
    };
    const errors = group.undrainableNodes && !input.force ? [stuck] : undefined;
    const params: sdk.UpdateParam[] = [
      { type: "Version", value: to },
      { type: "ReleaseVersion", value: releaseVersion },
    ];
    return this.updates.begin(
      { ...scope, from, to, input, byApi, errors, params, type: "VersionUpdate" },
      {
        show: () => Object.assign(group, { status: "UPDATING" }),
        end: (succeeded, at) =>
          Object.assign(
            group,
            { status: "ACTIVE", version: from, modifiedAt: new Date(at) },
            succeeded && { version: to, releaseVersion },
          ),
      },
    );
  }

  addon(cluster: ClusterState, input: Omit<sdk.UpdateAddonRequest, "clusterName">, byApi = false) {
    const addon = addonOf(cluster, input.addonName);
    const name = addon.addonName!;
    const scope: Scope = { cluster, part: "add-on", name };
    const replayed = this.admit(scope, addon.status, input.clientRequestToken);
    if (replayed) return replayed;
    const from = addon.addonVersion!;
    const { addonVersion: to = from, resolveConflicts = "NONE", podIdentityAssociations } = input;
    const release = this.catalogue.find(name, to);
    if (!release?.compatibleWith.includes(cluster.version)) throw invalid("Addon version specified is not supported");
    if (Number((cluster.platformVersion ?? "eks.1").slice("eks.".length)) < (release.lowestPlatform ?? 0)) {
      throw invalid("Addon version specified is not supported for the cluster platform version");
    }
    const values = release.settings && parse(input.configurationValues ?? addon.configurationValues ?? "");
    const unknown = Object.keys(values ?? {}).find((key) => !release.settings!.includes(key));
    if (unknown) {
      throw invalid(
        `ConfigurationValue provided in request is not supported: Json schema validation failed with error: [$.${unknown}: is not defined in the schema and the schema does not allow additional properties]`,
      );
    }
    if (ONE_MINOR_AT_A_TIME.includes(name) && Math.abs(minorOf(to) - minorOf(from)) > 1) {
      throw invalid(`Updating ${name} can only go up or down 1 minor version at a time`);
    }

    const conflict: sdk.ErrorDetail = {
      errorCode: "ConfigurationConflict",
      errorMessage: "Conflicts found when trying to apply. Will not continue due to resolve conflicts mode.",
      resourceIds: [],
    };
    const errors = addon.editedInCluster && resolveConflicts === "NONE" ? [conflict] : undefined;
    if (resolveConflicts === "OVERWRITE") {
      addon.editedInCluster = false;
      addon.health &&= { issues: addon.health.issues?.filter(({ code }) => code !== conflict.errorCode) };
    }
    addon.configurationValues = input.configurationValues ?? addon.configurationValues;
    // The API reference: with no role given, the add-on uses the node's.
    addon.serviceAccountRoleArn = input.serviceAccountRoleArn;
    addon.podIdentityAssociations =
      podIdentityAssociations?.map(({ serviceAccount }) => `${cluster.arn}/${serviceAccount}`) ??
      addon.podIdentityAssociations;
    const params: sdk.UpdateParam[] = [
      { type: "AddonVersion", value: to },
      { type: "ResolveConflicts", value: resolveConflicts },
    ];
    const show = (status: sdk.AddonStatus, at: number) =>
      Object.assign(addon, { status, addonVersion: to, modifiedAt: new Date(at) });
    return this.updates.begin(
      { ...scope, from, to, input, byApi, errors, params, type: "AddonUpdate" },
      {
        show: () => show("UPDATING", this.now()),
        end: (succeeded, at) =>
          show(succeeded ? (addon.health?.issues?.length ? "DEGRADED" : "ACTIVE") : "UPDATE_FAILED", at),
      },
    );
  }

  /** Throws unless the part can be updated now. A token seen before gives its update, however that ended. */
  private admit(scope: Scope, status = "ACTIVE", token: string | undefined): StartedUpdate | undefined {
    this.updates.advance();
    if (token !== undefined && (token.length < 33 || token.length > 126)) {
      throw invalid("The client request token parameter must be between 33 and 126 characters.");
    }
    const earlier = token && this.updates.startedIn(scope).find(({ input }) => input.clientRequestToken === token);
    if (earlier) return earlier;
    const { cluster, part } = scope;
    const running = [...this.updates.of(scope), ...cluster.updates].find((each) => each.status === "InProgress");
    if (running) throw inUse(`Cannot update the ${part}, because update ${running.id} is in progress`);
    if (this.now() < this.busyUntil) throw inUse(`Cluster ${cluster.name} currently has an update in progress`);
    if (cluster.status !== "ACTIVE") throw inUse(`Cluster ${cluster.name} is ${cluster.status}`);
    if (!["ACTIVE", "DEGRADED", "UPDATE_FAILED"].includes(status)) throw inUse(`The ${part} is ${status}`);
    return undefined;
  }
}

import type { Aws } from "../../aws/connection";
import { type Cluster, eks } from "../../aws/eks";
import { isRefusedByAws } from "../../aws/errors";
import { MINUTE } from "../../core/duration";
import type { AddonRelease } from "./inventory";
import { compareVersions } from "./versions";

/** What EKS offers changes rarely, and is the same for every cluster. */
const MAX_AGE = 30 * MINUTE;

/** The cluster's platform version at each Kubernetes version, where that is known. */
export type Platforms = ReadonlyMap<string, string | undefined>;

/** The Kubernetes versions that EKS offers, each with the platform version that an upgrade to it gives a cluster. */
export async function offeredVersions(aws: Aws): Promise<Platforms> {
  try {
    const offered = await aws.list(eks, "DescribeClusterVersions", {}, (page) => page.clusterVersions ?? [], MAX_AGE);
    return new Map(
      offered.map(({ clusterVersion = "", defaultPlatformVersion }) => [clusterVersion, defaultPlatformVersion]),
    );
  } catch (error) {
    if (!isRefusedByAws(error)) throw error;
    // Many IAM policies predate that call. Every version of EKS has a kube-proxy, so its releases show the versions too.
    const releases = await releasesOf(aws, "kube-proxy", new Map());
    return new Map(releases.flatMap(({ compatibleWith }) => compatibleWith.map((version) => [version, undefined])));
  }
}

/** During an upgrade EKS may show the new version beside the old platform version, so the cluster's own is left out. */
export function platformsOf({ version, platformVersion }: Cluster, isUpdating: boolean, offered: Platforms): Platforms {
  return new Map([...offered, [version, isUpdating ? undefined : platformVersion]]);
}

export async function releasesOf(aws: Aws, addonName: string, platforms: Platforms): Promise<AddonRelease[]> {
  const addons = await aws.list(eks, "DescribeAddonVersions", { addonName }, (page) => page.addons ?? [], MAX_AGE);
  const versions = addons.flatMap(({ addonVersions = [] }) => addonVersions);
  return versions.map(({ addonVersion = "", compatibilities = [] }) => {
    const where = (holds: (each: (typeof compatibilities)[number]) => unknown): string[] =>
      compatibilities.filter(holds).map(({ clusterVersion = "" }) => clusterVersion);
    return {
      version: addonVersion,
      compatibleWith: where(() => true),
      defaultFor: where(({ defaultVersion }) => defaultVersion),
      needsNewerPlatformOn: where((each) => !supports(each.platformVersions, platforms.get(each.clusterVersion ?? ""))),
    };
  });
}

/** EKS writes "*", or "eks.5+" for that platform version and later ones. What is not known or understood passes. */
function supports(supported: readonly string[] = [], platform: string | undefined): boolean {
  if (!platform || supported.length === 0) return true;
  return supported.some((each) => {
    if (!/^eks\.\d+\+?$/.test(each)) return true;
    return each.endsWith("+") ? compareVersions(platform, each) >= 0 : platform === each;
  });
}

/** The JSON Schema of a release's configuration values, as text. It is empty if the release has none. */
export function configurationSchemaOf(aws: Aws, addonName: string, addonVersion: string): Promise<string> {
  const input = { addonName, addonVersion };
  return aws.read(eks, "DescribeAddonConfiguration", input, (reply) => reply.configurationSchema ?? "", MAX_AGE);
}

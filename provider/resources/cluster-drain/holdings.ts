import { Aws } from "../../aws/connection";
import { isOfCluster, losesForeignTags, madeFor } from "../../aws/drain-mark";
import { listInstanceVolumes, listLaunchTemplates } from "../../aws/ec2-instances";
import { listGroups, listInterfacesBy, readEc2Tags } from "../../aws/ec2-network";
import {
  hasDeletionProtection,
  interfaceDescription,
  listAllBalancers,
  listTargetGroups,
  tagsOfExisting,
} from "../../aws/elb";
import { isNotFound, retryIfVanished } from "../../aws/errors";
import { OWNERSHIP_TAG, type Tags } from "../../aws/tags";
import { ignore } from "../../core/errors";
import { indexBy } from "../../core/values";
import type { Drainable } from "./objects";
import { holdsBalancer, hostnamesOf, isAutoMode, stackOf } from "./signatures";
import type { DrainRun, Holding, Holdings } from "./state";

type Found = readonly [object: Drainable, holding: Holding];

/**
 * What the objects hold in AWS. A controller deletes a load balancer or an instance whatever was set on it outside
 * Kubernetes, so the drain has to check for itself.
 */
export async function readHoldings(run: DrainRun, objects: readonly Drainable[]): Promise<Holdings> {
  const { clusterName } = run.args;
  if (!clusterName) return new Map();
  const aws = await Aws.connect(run);
  const readers = [balancersOf, targetGroupsOf, instancesOf, templatesOf, volumesOf];
  const found = (await Promise.all(readers.map((read) => read(aws, objects, clusterName)))).flat();
  const byUid = Map.groupBy(found, ([{ metadata }]) => metadata.uid);
  return new Map([...byUid].map(([uid, pairs]) => [uid, pairs.map(([, holding]) => holding)]));
}

/** The objects' holdings with the tags that they have now. It lists nothing, so it is cheap enough for each delete. */
export async function readTagsAgain(run: DrainRun, objects: readonly Drainable[], known: Holdings): Promise<Holdings> {
  const entries = objects.map(({ metadata: { uid } }) => [uid, known.get(uid) ?? []] as const);
  const all = entries.flatMap(([, holdings]) => holdings);
  if (all.length === 0) return new Map();
  const aws = await Aws.connect(run);
  const inElb = await tagsOfExisting(aws, idsOf(all.filter(isInElb)));
  const tags = new Map([...inElb, ...(await readEc2Tags(aws, idsOf(all.filter((each) => !isInElb(each)))))]);
  const updated = (holding: Holding): Holding => ({ ...holding, tags: tags.get(holding.id) ?? holding.tags });
  return new Map(entries.map(([uid, holdings]) => [uid, holdings.map(updated)]));
}

/** The ids of the objects' load balancers that have deletion protection. */
export async function readProtected(
  run: DrainRun,
  objects: readonly Drainable[],
  holdings: Holdings,
): Promise<string[]> {
  const held = objects.flatMap(({ metadata }) => holdings.get(metadata.uid) ?? []);
  const ids = idsOf(held.filter(({ type }) => type === "load balancer"));
  if (ids.length === 0) return [];
  const aws = await Aws.connect(run);
  const answers = await Promise.all(ids.map((id) => hasDeletionProtection(aws, id).catch(ignore(isNotFound))));
  return ids.filter((_, at) => answers[at]);
}

export function isInElb({ type }: Holding): boolean {
  return type === "load balancer" || type === "target group";
}

function idsOf(items: readonly { readonly id: string }[]): string[] {
  return [...new Set(items.map(({ id }) => id))];
}

/** A status names only one of an object's balancers, and none while a reconcile fails, so tags find them too. */
async function balancersOf(aws: Aws, objects: readonly Drainable[], cluster: string): Promise<Found[]> {
  const holders = objects.filter(holdsBalancer);
  if (holders.length === 0) return [];
  const listed = await listAllBalancers(aws);
  const tagsById = await tagsOfExisting(aws, idsOf(listed));
  const byName = indexBy(holders, (object) => [stackOf(object), ...hostnamesOf(object)]);
  const balancers = listed.flatMap((balancer) => {
    const tags = tagsById.get(balancer.id);
    if (!tags) return [];
    const names = [balancer.hostname, isOfCluster(tags, cluster) ? madeFor(tags) : undefined];
    const owners = new Set(names.flatMap((name) => (name && byName.get(name)) || []));
    return owners.size > 0 ? { ...balancer, tags, owners } : [];
  });

  const vpcIds = new Set(balancers.flatMap(({ id, vpcId }) => (id.startsWith("arn:") && vpcId) || []));
  const groupIds = balancers.flatMap((balancer) => balancer.groupIds);
  const [interfaces, groups, ...targetGroups] = await Promise.all([
    listInterfacesBy(aws, "description", balancers.map(interfaceDescription)),
    listGroups(aws, "group-id", groupIds),
    ...[...vpcIds].map((vpcId) => listTargetGroups(aws, vpcId).catch(retryIfVanished)),
  ]);
  const interfacesByDescription = Map.groupBy(interfaces, ({ description }) => description);
  const groupsById = Map.groupBy(
    groups.filter(({ tags }) => isOfCluster(tags, cluster)),
    ({ id }) => id,
  );
  const targetGroupsByBalancer = indexBy(targetGroups.flat(), ({ balancerIds }) => balancerIds);
  return balancers.flatMap((balancer) => {
    const { id, hostname, tags } = balancer;
    const ownInterfaces = interfacesByDescription.get(interfaceDescription(balancer)) ?? [];
    const holdings: Holding[] = [
      { type: "load balancer", id, hostname, tags },
      // The load balancer controller never tags interfaces, so those of its balancers carry a second copy of the mark.
      ...ownInterfaces.map(asHolding("network interface", !losesForeignTags(tags))),
      ...balancer.groupIds.flatMap((groupId) => groupsById.get(groupId) ?? []).map(asHolding("security group")),
      ...(targetGroupsByBalancer.get(id) ?? []).map(asHolding("target group")),
    ];
    return [...balancer.owners].flatMap((object) => holdings.map((holding): Found => [object, holding]));
  });
}

function asHolding(type: Holding["type"], isPart = true): (item: Pick<Holding, "id" | "tags">) => Holding {
  return ({ id, tags }) => ({ type, id, tags, isPart });
}

async function targetGroupsOf(aws: Aws, objects: readonly Drainable[]): Promise<Found[]> {
  // A binding may name a target group of another account or region, which these credentials cannot read.
  const arnOf = ({ spec }: Drainable): string | undefined =>
    spec?.targetGroupARN?.includes(`:${aws.region}:${aws.account}:targetgroup/`) ? spec.targetGroupARN : undefined;
  return pair(objects, "target group", arnOf, (arns) => tagsOfExisting(aws, arns));
}

async function instancesOf(aws: Aws, objects: readonly Drainable[]): Promise<Found[]> {
  const idOf = (object: Drainable): string | undefined =>
    isAutoMode(object) ? undefined : /^aws:.*\/(i-\w+)$/.exec(object.status?.providerID ?? "")?.[1];
  const instances = await pair(objects, "instance", idOf, (ids) => readEc2Tags(aws, ids));
  const ids = instances.map(([, { id }]) => id);
  const attached = await listInterfacesBy(aws, "attachment.instance-id", ids);
  const interfaces = Map.groupBy(attached, (eni) => eni.deleteOnTermination && eni.instanceId);
  const volumes = Map.groupBy(await listInstanceVolumes(aws, ids), ({ instanceId }) => instanceId);
  return instances.flatMap(([object, instance]) => {
    const ofInterfaces = interfaces.get(instance.id)?.map(asHolding("network interface")) ?? [];
    const ofVolumes = volumes.get(instance.id)?.map(asHolding("volume")) ?? [];
    return [instance, ...ofInterfaces, ...ofVolumes].map((holding): Found => [object, holding]);
  });
}

async function templatesOf(aws: Aws, objects: readonly Drainable[], cluster: string): Promise<Found[]> {
  const classes = objects.filter(({ type }) => type.kind === "EC2NodeClass");
  const templates = classes.length > 0 ? await listLaunchTemplates(aws, OWNERSHIP_TAG + cluster) : [];
  return classes.flatMap((object) =>
    templates
      .filter(({ tags }) => tags["karpenter.k8s.aws/ec2nodeclass"] === object.metadata.name)
      .map(({ id, tags }): Found => [object, { type: "launch template", id, tags }]),
  );
}

async function volumesOf(aws: Aws, objects: readonly Drainable[]): Promise<Found[]> {
  const idOf = ({ spec }: Drainable): string | undefined => /^vol-\w+$/.exec(spec?.csi?.volumeHandle ?? "")?.[0];
  return pair(objects, "volume", idOf, (ids) => readEc2Tags(aws, ids));
}

/** Pairs each object with the one resource that it names, if that exists. */
async function pair(
  objects: readonly Drainable[],
  type: Holding["type"],
  idOf: (object: Drainable) => string | undefined,
  readTags: (ids: string[]) => Promise<ReadonlyMap<string | undefined, Tags>>,
): Promise<Found[]> {
  const tagsById = await readTags([...new Set(objects.flatMap((object) => idOf(object) ?? []))]);
  return objects.flatMap((object): Found[] => {
    const id = idOf(object) ?? "";
    const tags = tagsById.get(id);
    return tags ? [[object, { type, id, tags }]] : [];
  });
}

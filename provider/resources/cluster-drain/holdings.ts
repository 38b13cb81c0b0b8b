import { Aws } from "../../aws/connection";
import { isOfCluster, losesForeignTags, madeFor } from "../../aws/drain-mark";
import { listInstances, listLaunchTemplates } from "../../aws/ec2-instances";
import { listInterfacesDescribedAs } from "../../aws/ec2-network";
import { hasDeletionProtection, interfaceDescription, listAllBalancers, tagsOfExisting } from "../../aws/elb";
import { isNotFound } from "../../aws/errors";
import type { Tags } from "../../aws/tags";
import type { Drainable } from "./objects";
import { hasBalancerFinalizer, hostnamesOf, isAutoMode, stackOf } from "./relations";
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
  const readers = [balancersOf, targetGroupsOf, instancesOf, templatesOf];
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
  const tags = await tagsOfExisting(aws, idsOf(all, "load balancer", "target group"));
  for (const instance of await listInstances(aws, "instance-id", idsOf(all, "instance")))
    tags.set(instance.id, instance.tags);
  const updated = (holding: Holding): Holding => ({ ...holding, tags: tags.get(holding.id) ?? holding.tags });
  return new Map(entries.map(([uid, holdings]) => [uid, holdings.map(updated)]));
}

/** The ids of the objects' load balancers that have deletion protection. */
export async function readProtected(
  run: DrainRun,
  objects: readonly Drainable[],
  holdings: Holdings,
): Promise<string[]> {
  const ids = idsOf(
    objects.flatMap(({ metadata }) => holdings.get(metadata.uid) ?? []),
    "load balancer",
  );
  if (ids.length === 0) return [];
  const aws = await Aws.connect(run);
  const isProtected = (id: string): Promise<boolean> =>
    hasDeletionProtection(aws, id).catch((error: unknown) => {
      if (isNotFound(error)) return false;
      throw error;
    });
  const answers = await Promise.all(ids.map(isProtected));
  return ids.filter((_, at) => answers[at]);
}

function idsOf(holdings: readonly Holding[], ...types: Holding["type"][]): string[] {
  return [...new Set(holdings.filter(({ type }) => types.includes(type)).map(({ id }) => id))];
}

/**
 * A status names only one of an object's balancers, and none while a reconcile fails, so they are also found by their
 * tags. The interfaces of the load balancer controller's are included, because it never touches their tags.
 */
async function balancersOf(aws: Aws, objects: readonly Drainable[], cluster: string): Promise<Found[]> {
  const holders = objects.filter(hasBalancerFinalizer);
  if (holders.length === 0) return [];
  const listed = await listAllBalancers(aws);
  const tagsById = await tagsOfExisting(
    aws,
    listed.map(({ id }) => id),
  );
  const byName = Map.groupBy(
    holders.flatMap((object) => [stackOf(object), ...hostnamesOf(object)].map((name) => ({ name, object }))),
    ({ name }): string | undefined => name,
  );
  const balancers = listed.flatMap(({ id, hostname }): Found[] => {
    const tags = tagsById.get(id);
    if (!tags) return [];
    const names = [hostname, isOfCluster(tags, cluster) ? madeFor(tags) : undefined];
    const owners = new Set(names.flatMap((name) => byName.get(name) ?? []).map(({ object }) => object));
    return [...owners].map((object) => [object, { type: "load balancer", id, hostname, tags }]);
  });

  const exposed = balancers.filter(([, { tags }]) => losesForeignTags(tags));
  const byDescription = Map.groupBy(exposed, ([, balancer]) => interfaceDescription(balancer));
  const interfaces = (await listInterfacesDescribedAs(aws, [...byDescription.keys()])).flatMap(
    ({ id, tags, description }) =>
      (byDescription.get(description) ?? []).map(
        ([object]): Found => [object, { type: "network interface", id, tags }],
      ),
  );
  return [...balancers, ...interfaces];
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
  return pair(objects, "instance", idOf, async (ids) => {
    const instances = await listInstances(aws, "instance-id", ids);
    return new Map(instances.map(({ id, tags }) => [id, tags]));
  });
}

async function templatesOf(aws: Aws, objects: readonly Drainable[], cluster: string): Promise<Found[]> {
  const classes = objects.filter(({ type }) => type.kind === "EC2NodeClass");
  const templates = classes.length > 0 ? await listLaunchTemplates(aws, `kubernetes.io/cluster/${cluster}`) : [];
  return classes.flatMap((object) =>
    templates
      .filter(({ tags }) => tags["karpenter.k8s.aws/ec2nodeclass"] === object.metadata.name)
      .map(({ id, tags }): Found => [object, { type: "launch template", id, tags }]),
  );
}

/** Pairs each object with the one resource that it names, if that exists. */
async function pair(
  objects: readonly Drainable[],
  type: Holding["type"],
  idOf: (object: Drainable) => string | undefined,
  readTags: (ids: string[]) => Promise<ReadonlyMap<string, Tags>>,
): Promise<Found[]> {
  const tagsById = await readTags([...new Set(objects.flatMap((object) => idOf(object) ?? []))]);
  return objects.flatMap((object): Found[] => {
    const id = idOf(object) ?? "";
    const tags = tagsById.get(id);
    return tags ? [[object, { type, id, tags }]] : [];
  });
}

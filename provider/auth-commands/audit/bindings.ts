import type { EksCluster } from "../../cluster/access";
import { COMMAND_LIMIT, type ReadResult, tryEndpoint } from "../../resources/aws-auth-mapping/observe/endpoint";
import type { BoundSubjects } from "./types";

interface Binding {
  readonly subjects?: readonly { readonly kind: string; readonly name: string }[];
}

/** The users and groups that any role binding names, in any namespace. */
export function readBoundSubjects(eks: EksCluster): Promise<ReadResult<BoundSubjects>> {
  const read = async (): Promise<BoundSubjects> => {
    const list = (plural: string): Promise<Binding[]> =>
      eks.client.list<Binding>(`/apis/rbac.authorization.k8s.io/v1/${plural}`);
    const bindings = await Promise.all([list("clusterrolebindings"), list("rolebindings")]);
    const subjects = bindings.flat().flatMap((binding) => binding.subjects ?? []);
    const named = (kind: string): Set<string> =>
      new Set(subjects.filter((each) => each.kind === kind).map(({ name }) => name));
    return { users: named("User"), groups: named("Group") };
  };
  return tryEndpoint(eks, read, COMMAND_LIMIT);
}

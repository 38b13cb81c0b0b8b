import { isDeepStrictEqual } from "node:util";
import { awsAuthMapping } from "../../../provider/resources/aws-auth-mapping";
import { role } from "../../pulumi/support/programs";
import type { Place, Row } from "./row";

const VIEW = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy";

const logsInAs = async ({ cluster }: Place, roleArn: string, groups: string[]) =>
  isDeepStrictEqual((await cluster.whoAmI(roleArn))?.groups, groups);

function mappingRow(backend: string, more: object, rest: Partial<Row> & Pick<Row, "drift">): Row {
  const [dev, ops] = [role(`dev-${backend}`), role(`ops-${backend}`)];
  const mapping = { roleArn: dev, username: "dev", groups: ["devs"], ...more };
  return {
    resource: awsAuthMapping,
    variant: `through ${backend}`,
    cluster: () => ({}),
    setUp: ({ world }) => world.sandbox.kubernetes.admin.setAwsAuth({ mapRoles: "[]" }),
    inputs: ({ name }) => ({ clusterName: name, backend, roleMappings: [mapping] }),
    creates: new RegExp(`\\+ role ${dev}`),
    holds: (place) => logsInAs(place, dev, ["devs"]),
    destroy: { says: new RegExp(`- role ${dev}`), done: async ({ cluster }) => !(await cluster.whoAmI(dev)) },
    withSecret: (_, username) => ({ roleMappings: [{ ...mapping, username }] }),
    ownership: {
      rival: { roleMappings: [{ ...mapping, groups: ["rivals"] }] },
      other: { roleMappings: [{ roleArn: ops, groups: ["ops"] }] },
      otherHolds: (place) => logsInAs(place, ops, ["ops"]),
    },
    ...rest,
  };
}

const entryOf = ({ cluster }: Place) => cluster.accessEntries.find(({ username }) => username === "dev");

export const mappingRows = [
  mappingRow(
    "configMap",
    {},
    {
      logsIn: {},
      writes: [[/^[-+~] role /, /^PUT \/api\/v1\/namespaces\/kube-system\/configmaps\/aws-auth\?/]],
      obstructions: [
        {
          what: "a key that does not parse",
          cause: ({ world }) => world.sandbox.kubernetes.admin.setAwsAuth({ mapRoles: "- [" }),
          says: /mapRoles/,
        },
      ],
      drift: ({ world }) =>
        world.sandbox.kubernetes.admin.editAwsAuth(({ mapRoles = "" }) => ({
          mapRoles: mapRoles.replace("devs", "x"),
        })),
      effects: ({ world }) => world.sandbox.kubernetes.admin.getAwsAuth(),
      refusal: { cause: ({ cluster }) => Object.assign(cluster, { authenticationMode: "API" }), says: /\bAPI\b/ },
    },
  ),
  mappingRow(
    "accessEntries",
    { policies: [{ policyArn: VIEW }] },
    {
      drift: (place) => Object.assign(entryOf(place)!, { kubernetesGroups: [] }),
      writes: [
        [/^\+ role /, /^eks:(CreateAccessEntry|AssociateAccessPolicy|TagResource)$/],
        [/^~ role /, /^eks:UpdateAccessEntry$/],
        [/^- role /, /^eks:DeleteAccessEntry$/],
      ],
      obstructions: [
        {
          what: "a mode without access entries",
          cause: ({ cluster }) => Object.assign(cluster, { authenticationMode: "CONFIG_MAP" }),
          says: /CONFIG_MAP/,
        },
      ],
      effects: (place) => entryOf(place)?.policies?.map(({ policyArn }) => policyArn),
    },
  ),
];

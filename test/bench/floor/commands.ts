import { RESTORE_DELAY } from "../../../provider/resources/aws-auth-mapping/steps";
import { MAIN } from "../../cli/support/command-line";
import {
  CONNECTED,
  DISCOVERED,
  EKS,
  type Job,
  LOGIN,
  labelPatches,
  numbered,
  PROBE,
  pages,
  roleArn,
  together,
} from "./job";

const TEAM_MAY_VIEW = {
  metadata: { name: "team" },
  roleRef: { kind: "ClusterRole", name: "view" },
  subjects: [{ kind: "Group", name: "team" }],
};

/** A command on a cluster that has `size` access entries, and as many roles in aws-auth. */
function authCommand(words: string, trips: Job["trips"], flags = ""): Job {
  return {
    name: `auth ${words}`,
    size: [20, "entries"],
    isCommand: true,
    cluster: ({ aws }, size) => ({
      authenticationMode: "API_AND_CONFIG_MAP",
      accessEntries: numbered("entry", size).map((name) => ({
        principalArn: aws.iam.addRole(name).arn,
        kubernetesGroups: ["team"],
      })),
    }),
    async prepare({ sandbox, name }, size) {
      const { aws, kubernetes } = sandbox;
      aws.iam.addRole("newcomer");
      await kubernetes.admin.request("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", TEAM_MAY_VIEW);
      const roles = numbered("mapped", size).map((role) => ({
        rolearn: aws.iam.addRole(role).arn,
        username: role,
        groups: ["team"],
      }));
      await kubernetes.admin.setAwsAuth({ mapRoles: JSON.stringify(roles) });
      const command = (verb: string) => `auth ${verb} ${name} ${flags}`.trim();
      if (words === "remove") await sandbox.run(process.execPath, [MAIN, ...command("add").split(" ")]);
      return { command: command(words) };
    },
    tidy: ({ kubernetes }) => kubernetes.admin.setAwsAuth(undefined),
    trips,
  };
}

/** EKS shows an entry's groups, and its policies, only one entry at a time. */
const readingAll = (size: number) => EKS + pages(size) + together(2 * size);
const NEWCOMER = `--role-arn ${roleArn("newcomer")}`;

export const COMMANDS: Job[] = [
  {
    name: "plan",
    size: [5, "label patches"],
    isCommand: true,
    prepare: async (place, size) => ({ ...(await labelPatches(place, size)), command: "plan -f -" }),
    trips: (size) => DISCOVERED + 2 * together(size),
  },
  authCommand("list", readingAll),
  // It also lists IAM's roles and the node groups.
  authCommand("check", (size) => readingAll(size) + 2),
  authCommand("export", (size) => readingAll(size) + 2),
  // The caller's entry and its policies, aws-auth, and a review of the login.
  authCommand("whoami", () => CONNECTED + 2 + 2),
  // Look for an entry that overrides it, read, write, read back. Others write this map, so the last follows a wait.
  { ...authCommand("add", () => CONNECTED + 4, NEWCOMER), waitMs: () => RESTORE_DELAY },
  // It also asks whether nodes use the role.
  authCommand("remove", () => CONNECTED + 6, NEWCOMER),
  {
    name: "doctor",
    size: [3, "node groups"],
    isCommand: true,
    cluster: ({ aws }, size) => aws.eks.at("1.34", numbered("group", size)),
    prepare: ({ name }) => ({ command: `doctor ${name}` }),
    // Each layer is tried by itself: TCP, TLS and readyz on a new connection, then the login. The rest are listings.
    trips: (size) => EKS + 2 * PROBE + 2 + together(size),
  },
  { name: "token", isCommand: true, prepare: ({ name }) => ({ command: `token ${name}` }), trips: () => LOGIN },
];

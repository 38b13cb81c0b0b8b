import { z } from "zod";

/** kubectl reads `name: 2024` as a string. */
const label = z.union([z.string(), z.number().transform(String)]);
const optional = label.nullish();
/** kubectl's parser is YAML 1.1, in which `yes` and `on` are true. */
const flag = z
  .union([z.boolean(), z.stringbool({ truthy: ["y", "yes", "on"], falsy: ["n", "no", "off", "true", "false"] })])
  .nullish();

const named = <Body extends z.ZodRawShape>(body: Body) => z.array(z.object({ name: label, ...body })).nullish();

/** These follow client-go's `tools/clientcmd/api`. Like kubectl, they ignore fields that they do not know. */
const cluster = z.object({
  server: optional,
  "tls-server-name": optional,
  "insecure-skip-tls-verify": flag,
  "certificate-authority": optional,
  "certificate-authority-data": optional,
  "proxy-url": optional,
  "disable-compression": flag,
  extensions: named({ extension: z.unknown().optional() }),
});

const exec = z.object({
  command: z.string().min(1),
  args: z.array(label).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.coerce.string().nullish() })).nullish(),
  apiVersion: optional,
  installHint: optional,
  provideClusterInfo: flag,
  interactiveMode: optional,
});

const user = z.object({
  "client-certificate": optional,
  "client-certificate-data": optional,
  "client-key": optional,
  "client-key-data": optional,
  token: optional,
  tokenFile: optional,
  as: optional,
  "as-uid": optional,
  "as-groups": z.array(label).nullish(),
  "as-user-extra": z.record(z.string(), z.array(label)).nullish(),
  username: optional,
  password: optional,
  "auth-provider": z
    .object({ name: z.string(), config: z.record(z.string(), z.coerce.string().nullish()).nullish() })
    .nullish(),
  exec: exec.nullish(),
});

export const kubeconfigSchema = z.object({
  "current-context": optional,
  contexts: named({
    context: z.object({ cluster: optional, user: optional, namespace: z.coerce.string().nullish() }).nullish(),
  }),
  clusters: named({ cluster: cluster.nullish() }),
  users: named({ user: user.nullish() }),
});

export type ClusterEntry = Readonly<z.output<typeof cluster>>;
export type UserEntry = Readonly<z.output<typeof user>>;
export type ExecEntry = Readonly<z.output<typeof exec>>;
export type AuthProviderEntry = NonNullable<UserEntry["auth-provider"]>;

/** The one context of a kubeconfig that is used. */
export interface KubeContext {
  readonly name: string;
  readonly namespace?: string | undefined;
  readonly server: URL;
  readonly cluster: ClusterEntry;
  readonly user: UserEntry;
}

import { parseDocument } from "yaml";
import { z } from "zod";
import { codeOf } from "../../core/errors";
import { parseJson, pickBy } from "../../core/values";
import { runPlugin } from "./plugin-process";
import type { ExecEntry, KubeContext } from "./schema";
import { PluginRedactor } from "./secrets";
import { type ClientCertificate, readPem } from "./tls";

const CLUSTER_EXTENSION = "client.authentication.k8s.io/exec";
const MAX_MESSAGE_LENGTH = 4000;

const execCredential = z.object({
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  }),
});

/** What a plugin or an auth provider has issued. */
export interface IssuedCredential {
  readonly token?: string | undefined;
  readonly client?: ClientCertificate | undefined;
  readonly expiresAt: number;
}

export type CredentialIssuer = (signal: AbortSignal) => Promise<IssuedCredential>;

/** Runs an exec plugin as client-go does without a terminal. `show` gets what it prints on stderr. */
export function execIssuer(exec: ExecEntry, context: KubeContext, show: (message: string) => void): CredentialIssuer {
  const redactor = new PluginRedactor(context);
  // Redacting comes before truncating, because half of a secret would not be recognised.
  const redact = (text: string): string => redactor.redact(text).slice(-MAX_MESSAGE_LENGTH);
  const relay = (text: string): void => {
    if (redact(text)) show(`The kubeconfig's exec plugin says: ${redact(text)}`);
  };

  return async (signal) => {
    const env = {
      ...process.env,
      ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value ?? ""])),
      KUBERNETES_EXEC_INFO: JSON.stringify(await execInfo(exec, context)),
    };
    const { command, args } = exec;
    const exit = await runPlugin({ command, args: args ?? [], env }, relay, signal).catch((error: unknown) => {
      if (signal.aborted) throw error;
      // Node's own message may quote the arguments, so only its code is shown.
      const why = codeOf(error) === "ENOENT" ? "is missing" : `cannot be run (${codeOf(error)})`;
      const [program, ...words] = command.trim().split(/\s+/);
      const hint = words.length > 0 ? 'If "command" holds arguments, move them to "args"' : exec.installHint;
      throw new Error(`its exec plugin "${program}" ${why}${hint ? `. ${redact(hint)}` : ""}`);
    });
    const status = execCredential.safeParse(parseOutput(exit.stdout)).data?.status;
    const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status ?? {};
    redactor.add([token?.trim(), key]);

    if (exit.status !== 0 || !(token || cert || key)) {
      const problem = exit.status === 0 ? "did not print an ExecCredential" : `failed (exit ${exit.status})`;
      const said = redact(exit.stderr) && `: ${redact(exit.stderr)}`;
      const input =
        exec.interactiveMode === "Always" ? '. It has no input: "interactiveMode: Always" is not supported' : "";
      throw new Error(`its exec plugin ${problem}${said}${input}`);
    }
    if (!cert !== !key) throw new Error("its exec plugin gave a client certificate or a key, but not both");
    relay(exit.unshown);
    return {
      token: token?.trim(),
      client: cert && key ? { cert, key } : undefined,
      expiresAt: Date.parse(expirationTimestamp ?? "") || Infinity,
    };
  };
}

/** client-go takes YAML as well as JSON. A parser's message would quote the output, so none is kept. */
function parseOutput(stdout: string): unknown {
  try {
    return parseJson(stdout) ?? parseDocument(stdout, { logLevel: "silent" }).toJS();
  } catch {
    return undefined;
  }
}

async function execInfo({ apiVersion, provideClusterInfo }: ExecEntry, { cluster }: KubeContext): Promise<unknown> {
  const info = { kind: "ExecCredential", apiVersion };
  if (!provideClusterInfo) return { ...info, spec: { interactive: false } };
  const { extensions, "certificate-authority": _, ...fields } = cluster;
  const ca = await readPem(cluster, "certificate-authority");
  const given = { ...fields, "certificate-authority-data": ca && Buffer.from(ca).toString("base64") };
  const config = extensions?.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null;
  return { ...info, spec: { cluster: { ...pickBy<unknown>(given, Boolean), config }, interactive: false } };
}

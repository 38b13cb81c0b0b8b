import { type Agent, request } from "node:https";
import { agentTrusting, readBody } from "../net";

export interface Reply {
  status: number;
  /** Parsed, if it is JSON. */
  body: any;
}

const CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps";
export const AWS_AUTH = `${CONFIG_MAPS}/aws-auth`;

type Data = Record<string, string>;

function expectSuccess(reply: Reply): any {
  if (reply.status >= 300) throw new Error(`Kubernetes answered ${reply.status}: ${JSON.stringify(reply.body)}`);
  return reply.body;
}

/** Talks straight to the API server, so that no fault of a balancer gets in a test's own way. */
export class KubernetesClient {
  /** It then sends nothing more, since the server may have been lent to another test file. */
  closed = false;
  private readonly agent: Agent;

  constructor(
    readonly url: string,
    ca: string,
    private readonly token: string,
  ) {
    this.agent = agentTrusting(ca);
  }

  /** Resolves whatever the status. A PATCH is a merge patch unless `contentType` says otherwise. */
  request(method: string, path: string, body?: unknown, contentType?: string): Promise<Reply> {
    if (this.closed) return Promise.reject(new Error("The client has been closed"));
    const payload = typeof body === "string" ? body : JSON.stringify(body);
    const headers = {
      // Node leaves it out of a DELETE, whose body would then be read as the next request.
      "content-length": Buffer.byteLength(payload ?? ""),
      authorization: `Bearer ${this.token}`,
      "content-type": contentType ?? (method === "PATCH" ? "application/merge-patch+json" : "application/json"),
      "user-agent": "sandbox",
    };
    return new Promise((resolve, reject) => {
      const signal = AbortSignal.timeout(30_000);
      request(this.url + path, { method, headers, signal, agent: this.agent }, (response) => {
        const json = response.headers["content-type"]?.includes("json");
        readBody(response)
          .then((text) => resolve({ status: response.statusCode!, body: json ? JSON.parse(text) : text }))
          .catch(reject);
      })
        .on("error", reject)
        .end(payload);
    });
  }

  /**
   * Calls back for each object in a collection and then for each change, until the watch fails. It holds no process. The
   * server ends a watch that falls behind, and that one is resumed, so that no change is missed.
   */
  async watch(path: string, onEvent: (event: { type: string; object: any }) => void): Promise<void> {
    const headers = { authorization: `Bearer ${this.token}`, "user-agent": "sandbox" };
    let version = 0;
    for (let resumable = true; resumable && !this.closed; ) {
      resumable = false;
      await new Promise((resolve) => {
        request(`${this.url}${path}?watch=1&resourceVersion=${version}`, { headers, agent: this.agent }, (response) => {
          let rest = "";
          response.setEncoding("utf8").on("data", (text) => {
            const lines = (rest + text).split("\n");
            rest = lines.pop()!;
            for (const event of response.statusCode === 200 ? lines.map((line) => JSON.parse(line)) : []) {
              resumable = event.type !== "ERROR";
              // The first events are the present objects, in no order.
              if (resumable) version = Math.max(version, Number(event.object.metadata.resourceVersion));
              onEvent(event);
            }
          });
        })
          .on("socket", (socket) => socket.unref())
          .on("error", () => {})
          .on("close", resolve)
          .end();
      });
    }
  }

  /** The whole ConfigMap, if there is one. */
  async getAwsAuthObject(): Promise<any> {
    const reply = await this.request("GET", AWS_AUTH);
    return reply.status === 404 ? undefined : expectSuccess(reply);
  }

  /** The ConfigMap's `data`, if there is one. */
  async getAwsAuth(): Promise<Data | undefined> {
    const map = await this.getAwsAuthObject();
    return map && (map.data ?? {});
  }

  /** Starts afresh: a new ConfigMap with this `data` and no annotations, or none at all. */
  async setAwsAuth(data: Data | undefined): Promise<void> {
    const deleted = await this.request("DELETE", AWS_AUTH);
    if (deleted.status !== 404) expectSuccess(deleted);
    if (data) expectSuccess(await this.request("POST", CONFIG_MAPS, { metadata: { name: "aws-auth" }, data }));
  }

  /** Edits `data` as a careful other writer would: it keeps the metadata, and tries again after a conflict. */
  async editAwsAuth(edit: (data: Data) => Data): Promise<void> {
    for (;;) {
      const map = await this.getAwsAuthObject();
      const next = { metadata: { name: "aws-auth" }, ...map, data: edit(map?.data ?? {}) };
      const reply = await (map ? this.request("PUT", AWS_AUTH, next) : this.request("POST", CONFIG_MAPS, next));
      if (reply.status !== 409) return void expectSuccess(reply);
    }
  }

  /** Appends the entry that EKS writes when a managed node group is created. */
  addNodeRole(roleArn: string): Promise<void> {
    const entry = [
      "- groups:",
      "  - system:bootstrappers",
      "  - system:nodes",
      `  rolearn: ${roleArn}`,
      "  username: system:node:{{EC2PrivateDNSName}}\n",
    ].join("\n");
    return this.editAwsAuth((data) => {
      const before = (data.mapRoles ?? "").replace(/^\s*\[\]\s*$/, "").replace(/(?<=[^\n])$/, "\n");
      return { ...data, mapRoles: before + entry };
    });
  }

  close(): void {
    this.closed = true;
    this.agent.destroy();
  }
}

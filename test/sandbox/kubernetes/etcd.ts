import { request } from "node:http";
import { join } from "node:path";
import { readBody } from "../net";

// etcd takes these for the names of sockets in its working directory, so it needs no port.
export const ETCD_SOCKET = "etcd:1";
const PEER = "unix://etcd:2";

export const ETCD_FLAGS = {
  "data-dir": "etcd-data",
  "listen-client-urls": `unix://${ETCD_SOCKET}`,
  "advertise-client-urls": `unix://${ETCD_SOCKET}`,
  "listen-peer-urls": PEER,
  "initial-advertise-peer-urls": PEER,
  "initial-cluster": `default=${PEER}`,
  "unsafe-no-fsync": true,
  "heartbeat-interval": 100,
  "election-timeout": 500,
};

/** Every Kubernetes object by its key. Both are in base64, as etcd sends them. */
export type Contents = Map<string, string>;

function call(directory: string, method: string, body: object): Promise<any> {
  return new Promise((resolve, reject) => {
    const socketPath = join(directory, ETCD_SOCKET);
    const signal = AbortSignal.timeout(30_000);
    request({ socketPath, method: "POST", path: `/v3/kv/${method}`, agent: false, signal }, (response) => {
      readBody(response)
        .then((text) => (response.statusCode === 200 ? resolve(JSON.parse(text)) : reject(new Error(`etcd: ${text}`))))
        .catch(reject);
    })
      .on("error", reject)
      .end(JSON.stringify(body));
  });
}

export async function readContents(directory: string): Promise<Contents> {
  const { kvs } = await call(directory, "range", { key: btoa("/registry/"), range_end: btoa("/registry0") });
  return new Map(kvs.map(({ key, value }: Record<string, string>) => [key, value]));
}

/** The most that etcd takes in one transaction. */
const BATCH = 128;

/**
 * Puts `wanted` back behind the API server, so that no finalizer or webhook has a say. The server's watches show it
 * ordinary changes.
 */
export async function restoreContents(directory: string, wanted: Contents): Promise<void> {
  const found = await readContents(directory);
  const changes = [
    ...[...found.keys()].filter((key) => !wanted.has(key)).map((key) => ({ request_delete_range: { key } })),
    ...[...wanted]
      .filter(([key, value]) => found.get(key) !== value)
      .map(([key, value]) => ({ request_put: { key, value } })),
  ];
  for (let at = 0; at < changes.length; at += BATCH)
    await call(directory, "txn", { success: changes.slice(at, at + BATCH) });
}

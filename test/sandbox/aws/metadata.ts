import { createServer } from "node:http";
import type { Environment } from "../environment";
import { listen } from "../net";
import type { Iam, Role } from "./iam";

const ROLES_PATH = "/latest/meta-data/iam/security-credentials/";
const INSTANCE_TOKEN = "instance-token";
const CONTAINER_TOKEN = "container-token";

/** The container credentials endpoint and the instance metadata service (version 2 only), on loopback. */
export async function startMetadata(iam: Iam, roles: { container: Role; instance: Role }) {
  const credentialsOf = (role: Role) => {
    const { accessKeyId, secretAccessKey, sessionToken, expiration } = iam.startSession(role).credentials;
    const keys = { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, Token: sessionToken };
    return JSON.stringify({ Code: "Success", ...keys, Expiration: expiration });
  };
  const server = createServer(({ method, url, headers }, response) => {
    const reply = (status: number, body = "") => void response.writeHead(status).end(body);
    if (url === "/container") {
      return headers.authorization === CONTAINER_TOKEN ? reply(200, credentialsOf(roles.container)) : reply(401);
    }
    if (method === "PUT" && url === "/latest/api/token") return reply(200, INSTANCE_TOKEN);
    if (headers["x-aws-ec2-metadata-token"] !== INSTANCE_TOKEN) return reply(401);
    if (url === ROLES_PATH) return reply(200, roles.instance.name);
    return url === ROLES_PATH + roles.instance.name ? reply(200, credentialsOf(roles.instance)) : reply(404);
  });
  const { port, stop } = await listen(server);
  const containerEnv: Environment = {
    AWS_CONTAINER_CREDENTIALS_FULL_URI: `http://127.0.0.1:${port}/container`,
    AWS_CONTAINER_AUTHORIZATION_TOKEN: CONTAINER_TOKEN,
  };
  // The service is turned on only together with its address, so that no client asks the real one.
  const instanceEnv: Environment = {
    AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://127.0.0.1:${port}`,
    AWS_EC2_METADATA_DISABLED: "false",
  };
  return { containerEnv, instanceEnv, stop };
}

import { MINUTE } from "../core/duration";
import { Obstacle, UserError } from "../core/errors";
import { isRecord, parseJson } from "../core/values";
import type { Endpoint, KubeReply } from "./transport";

/** A new mapping or access entry takes a moment to apply, and a new cluster refuses everyone at first. */
const LOGIN_GRACE = { kind: "kubernetes-login", ms: 2 * MINUTE };
/** These share their status with what may pass, but are about the request itself. */
const REFUSED_BY_POLICY = /admission webhook .* denied|ValidatingAdmissionPolicy|violates PodSecurity/;
const MALFORMED_PATCH =
  /merge key|unknown patch type|unable to find api field|invalid patch format|list element types/i;

/** The API server understood the request and refused it. */
export class KubeError extends UserError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A 401 or a 403. */
export class AccessObstacle extends Obstacle {
  constructor(
    readonly status: number,
    endpoint: Endpoint,
    reason: string,
  ) {
    super(`login: HTTP ${status} ${reason}`, { advice: endpoint.advise("login"), grace: LOGIN_GRACE });
  }
}

/** Sorts a reply that is not a success into what may pass and what will not. `what` names the request. */
export function classifyKubeReply({ status, text }: KubeReply, what: string, endpoint: Endpoint): Error {
  const body = parseJson(text);
  const reason = isRecord(body) && body.kind === "Status" ? String(body.message ?? body.reason) : undefined;
  const refusal = new KubeError(status, `${what} was refused: ${reason}`);
  if (status === 403 && REFUSED_BY_POLICY.test(reason ?? "")) return refusal;
  if (status === 500 && MALFORMED_PATCH.test(reason ?? "")) return refusal;
  if (status === 401 || status === 403) return new AccessObstacle(status, endpoint, reason ?? "refused");
  // A 404 from a proxy or a balancer must never be taken for "the object is not there".
  if (reason === undefined) return new Obstacle(`${what}: HTTP ${status} with a reply that is not from Kubernetes`);
  if (status >= 500 || [408, 409, 410, 429].includes(status)) return new Obstacle(`${what}: HTTP ${status} ${reason}`);
  return refusal;
}

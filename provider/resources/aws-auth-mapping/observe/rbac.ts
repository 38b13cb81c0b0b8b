import type { KubeClient } from "../../../kubernetes/client";
import type { Login } from "../model/access";
import type { LockoutRisk, Review } from "../model/lockout";
import type { Ask } from "./endpoint";

const REVIEWS = "/apis/authorization.k8s.io/v1";
/** Being an administrator, and being able to undo the change. */
const ABILITIES = [
  { verb: "*", group: "*", resource: "*" },
  { verb: "update", group: "", resource: "configmaps", namespace: "kube-system", name: "aws-auth" },
];

/** Asks RBAC, since other groups than `system:masters` can be bound to `cluster-admin`. A review stores nothing. */
export async function reviewLockout(client: KubeClient, risk: LockoutRisk, ask: Ask): Promise<Review> {
  const { admin, after, throughAccount } = risk;
  const allows = async (resourceAttributes: object, login?: Login): Promise<boolean> => {
    const path = `${REVIEWS}/${login ? "" : "self"}subjectaccessreviews`;
    const subject = login && { user: login.username, groups: [...login.groups, "system:authenticated"] };
    const body = { spec: { resourceAttributes, ...subject } };
    const review = await client.request<{ status?: { allowed?: boolean } }>({ method: "POST", path, body });
    return review.status?.allowed === true;
  };
  const answer = await ask(async () => {
    for (const ability of ABILITIES) {
      if (!admin && !(await allows(ability))) continue;
      if (throughAccount ? await allows(ability, throughAccount) : !after || !(await allows(ability, after)))
        return "loses";
    }
    return "keeps";
  });
  return { risk, outcome: "problem" in answer ? { unknown: answer.problem } : answer.value };
}

import { Obstacle } from "../core/errors";
import { absent, type Location, targetInWords } from "../kubernetes/discovery";
import { KubeError } from "../kubernetes/errors";
import type { KubeObject } from "../kubernetes/objects";
import { type Patch, sendPatch } from "../kubernetes/patch/send";
import type { ClusterAccess } from "./access";

/**
 * Sends a planned write once. It holds the `resourceVersion` that was read, so sending it again could only conflict. An
 * obstacle is therefore thrown to the caller, which plans again.
 */
export async function writePatch(access: ClusterAccess, location: Location, patch: Patch): Promise<KubeObject> {
  const result = await access.retry(`patching ${targetInWords(location.target)}`, async (client) => {
    return sendPatch(client, location, patch, access.run).catch((error: unknown) => {
      if (error instanceof KubeError && error.status === 404) return absent(location.target);
      if (error instanceof Obstacle) return error;
      throw error;
    });
  });
  if (result instanceof Obstacle) throw result;
  return result;
}

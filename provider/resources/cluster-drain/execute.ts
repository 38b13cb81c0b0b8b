import { ClusterAccess } from "../../cluster/access";
import { remove } from "./delete";
import { mark } from "./marks";
import { ClusterApi } from "./objects";
import { readCluster } from "./observe";
import { checkPermissions } from "./permissions";
import type { DrainRun, Memory, Operation } from "./state";
import { pollWave } from "./wait";

const CHECKING = "checking the rights to drain";

export async function execute(operation: Operation, run: DrainRun): Promise<Memory | undefined> {
  const access = await ClusterAccess.open(run);
  switch (operation.kind) {
    case "check": {
      const api = new ClusterApi(access, CHECKING);
      if (run.goal === "present") await access.retry("waiting for the cluster", async () => undefined);
      await run.wait.retry(CHECKING, () => checkPermissions(api, operation.kinds, run.args.forceEviction));
      return { incarnation: (await readCluster(api, run)).incarnation };
    }
    case "mark":
      return mark(operation, run);
    case "delete":
      return remove(operation, access, run);
    case "wait": {
      const phase = `waiting for ${operation.wave[0]?.type.wave} to be removed`;
      return run.wait.until(phase, () => pollWave(new ClusterApi(access, phase), operation, run));
    }
  }
}

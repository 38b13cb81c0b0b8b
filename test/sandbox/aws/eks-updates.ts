import { randomUUID } from "node:crypto";
import type { ErrorDetail, Update } from "@aws-sdk/client-eks";
import type { ClusterState } from "./clusters";

export type Part = "control plane" | "node group" | "add-on";

/** What an update is of. The name is empty for a control plane. */
export interface Scope {
  cluster: ClusterState;
  part: Part;
  name: string;
}

export interface StartedUpdate extends Scope {
  from: string;
  to: string;
  /** As EKS shows it. */
  update: Update;
  /** The request as it came, and whether that was over the API rather than from the test. */
  input: Record<string, unknown>;
  byApi: boolean;
  /** When it will end, or did. `Infinity` holds it until `finish` or `fail`. */
  endsAt: number;
  /** Assign some to make it fail when its time comes. */
  errors?: ErrorDetail[];
  finish(): void;
  fail(errors?: ErrorDetail[]): void;
}

/** What an update does to its part. */
export interface Effects {
  /** Its status turns to UPDATING, which comes late. */
  show(): void;
  end(succeeded: boolean, at: number): void;
}

export type Beginning = Omit<StartedUpdate, "update" | "endsAt" | "finish" | "fail"> & Pick<Update, "type" | "params">;

const UNKNOWN_FAILURE: ErrorDetail[] = [{ errorCode: "Unknown", errorMessage: "Internal failure", resourceIds: [] }];

/** Updates that run on the injected clock. They catch up with it at each request, and at `advance`. */
export class Updates {
  /** For updates started from now on. */
  durationMs: Record<Part, number> = { "control plane": 600_000, "node group": 1_200_000, "add-on": 60_000 };
  /** How long a part still says ACTIVE after its update has begun. */
  showsAfterMs = 20_000;
  /** Every update that was started, oldest first. Replays and refusals start none. */
  readonly started: StartedUpdate[] = [];
  /** Called as each begins. It may set `endsAt` or `errors`. */
  onStart?: (started: StartedUpdate) => void;
  private readonly running = new Map<StartedUpdate, Effects & { showsAt: number }>();

  constructor(private readonly now: () => number) {}

  /** The same for every part. `Infinity` holds them. */
  take(ms: number): void {
    this.durationMs = { "control plane": ms, "node group": ms, "add-on": ms };
  }

  /** Such as `node group web 1.32`, for each update started. */
  inWords(cluster?: ClusterState): string[] {
    return this.started
      .filter((each) => each.cluster === (cluster ?? each.cluster))
      .map(({ part, name, to }) => [part, name, to].filter(Boolean).join(" "));
  }

  startedIn({ cluster, part, name }: Scope): StartedUpdate[] {
    return this.started.filter((each) => each.cluster === cluster && each.part === part && each.name === name);
  }

  /** A control plane's listing leaves out the updates of its node groups and add-ons. */
  of(scope: Scope): Update[] {
    return scope.part === "control plane" ? scope.cluster.updates : this.startedIn(scope).map(({ update }) => update);
  }

  begin({ type, params, ...fields }: Beginning, effects: Effects): StartedUpdate {
    const now = this.now();
    const started: StartedUpdate = {
      ...fields,
      update: { id: randomUUID(), status: "InProgress", type, params, createdAt: new Date(now), errors: [] },
      endsAt: now + this.durationMs[fields.part],
      finish: () => {
        started.endsAt = Math.min(started.endsAt, this.now());
        this.advance();
      },
      fail(errors = UNKNOWN_FAILURE) {
        started.errors = errors;
        started.finish();
      },
    };
    if (started.part === "control plane") started.cluster.updates.push(started.update);
    this.started.push(started);
    this.running.set(started, { ...effects, showsAt: now + this.showsAfterMs });
    this.onStart?.(started);
    return started;
  }

  advance(): void {
    const now = this.now();
    for (const [started, effects] of this.running) {
      const { update, errors, endsAt } = started;
      // A test may also end one by assigning its status, as for Cancelled.
      if (update.status === "InProgress" && now >= endsAt) {
        Object.assign(update, { status: errors ? "Failed" : "Successful", errors: errors ?? [] });
      }
      if (update.status !== "InProgress") {
        this.running.delete(started);
        effects.end(update.status === "Successful", Math.min(endsAt, now));
      } else if (now >= effects.showsAt) {
        effects.showsAt = Infinity;
        effects.show();
      }
    }
  }
}

import { once } from "node:events";
import { createRequire } from "node:module";
import { connect } from "node:net";
import { SECOND } from "../core/duration";
import { codeOf, UserError } from "../core/errors";
import { printable } from "../core/text";
import { digest } from "../core/values";

type EngineGrpc = typeof import("@pulumi/pulumi/proto/engine_grpc_pb");
type EngineProto = typeof import("@pulumi/pulumi/proto/engine_pb");
type Severity = "INFO" | "WARNING";

const HEARTBEAT = SECOND;
const LOG_DEADLINE = 2 * SECOND;

/** Text that the engine may print. It reads <{%…%}> as a colour code, so that sequence is broken up. */
export function forEngine(text: string): string {
  return printable(text).replaceAll("<{%", "<{ %");
}

/** The provider process's connection to the engine. Pulumi offers none to dynamic providers, so it makes its own. */
export class Engine {
  private readonly stopped = new AbortController();
  private readonly address = process.argv.findLast((argument) => /^[\w.]+:\d+$/.test(argument));
  private rpc: { readonly client: InstanceType<EngineGrpc["EngineClient"]>; readonly proto: EngineProto } | undefined;
  private logged: Promise<void> = Promise.resolve();
  /** By URN, a promise that settles once the latest non-ephemeral message has been sent. */
  private readonly lastPersistent = new Map<string, Promise<void>>();
  private readonly said = new Set<string>();
  private readonly showingStatus = new Set<string>();

  readonly signal: AbortSignal = this.stopped.signal;

  constructor() {
    // A provider outlives a killed engine, and would go on writing with nobody to record it, so it exits.
    setInterval(() => this.confirmAlive().catch(() => process.exit(1)), HEARTBEAT).unref();
  }

  async confirmAlive(): Promise<void> {
    const [host, port] = this.address?.split(":") ?? [];
    if (!port) return;
    const socket = connect({ host, port: Number(port) });
    await once(socket, "connect").catch((error: unknown) => {
      if (codeOf(error) === "ECONNREFUSED") this.stopped.abort(new UserError("the Pulumi engine has stopped"));
    });
    socket.destroy();
    this.signal.throwIfAborted();
  }

  /** Shows the text under the resource. An ephemeral one is the status on its row, until the next replaces it. */
  log(urn: string, severity: Severity, message: string, ephemeral: boolean): void {
    const text = forEngine(message);
    if (ephemeral) this.showingStatus.add(urn);
    this.logged = this.logged
      .then(() => this.send(urn, severity, text, ephemeral))
      .catch(() => console.error(`${urn.split("::").at(-1)}: ${severity === "WARNING" ? "warning: " : ""}${text}`));
    if (!ephemeral) this.lastPersistent.set(urn, this.logged);
  }

  /** One command may refresh, diff and update a resource, and each of those finds the same things to say. */
  logOnce(urn: string, severity: Severity, message: string): void {
    const key = digest(`${urn} ${message}`);
    if (!this.said.has(key)) this.log(urn, severity, message, false);
    this.said.add(key);
  }

  /** Says what an operation that is under way will do. It stays in the log of one that fails, so it must not read as done. */
  logPlan(urn: string, changes: readonly string[]): void {
    this.logOnce(urn, "INFO", changes.map((change) => `planned: ${change}`).join("\n"));
    this.showingStatus.add(urn);
  }

  /** A note says what was done, so the row may end on it. */
  logNote(urn: string, message: string): void {
    this.log(urn, "INFO", message, false);
    this.showingStatus.delete(urn);
  }

  /** Replaces the last status, which would otherwise stay on the row beside "created". */
  endStatus(urn: string): void {
    if (this.showingStatus.has(urn)) this.log(urn, "INFO", "done", true);
    this.showingStatus.delete(urn);
  }

  /**
   * Waits until all messages, or one resource's non-ephemeral ones, are sent. The engine drops any that arrive after a
   * step has ended.
   */
  async flush(urn?: string): Promise<void> {
    await (urn === undefined ? this.logged : this.lastPersistent.get(urn));
  }

  private send(urn: string, severity: Severity, text: string, ephemeral: boolean): Promise<void> {
    this.rpc ??= this.createClient();
    const { client, proto } = this.rpc;
    const request = new proto.LogRequest();
    request.setUrn(urn);
    request.setSeverity(proto.LogSeverity[severity]);
    request.setMessage(text);
    request.setEphemeral(ephemeral);
    return new Promise((resolve, reject) => {
      const options = { deadline: Date.now() + LOG_DEADLINE };
      client.log(request, options as never, (error: unknown) => (error ? reject(error) : resolve()));
    });
  }

  private createClient(): NonNullable<Engine["rpc"]> {
    if (!this.address) throw new Error("The engine's address is unknown");
    // This process is Pulumi's own, so the modules are loaded from its copy of the SDK, where they are already in
    // memory.
    const load = createRequire(require.main?.filename ?? __filename);
    const { EngineClient } = load("../../proto/engine_grpc_pb") as EngineGrpc;
    const grpc = load("@grpc/grpc-js") as typeof import("@grpc/grpc-js");
    const client = new EngineClient(this.address, grpc.credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
    return { client, proto: load("../../proto/engine_pb") as EngineProto };
  }
}

import { type Entry, type EntryList, type ListKey, readList } from "../../../aws-auth";
import { UserError } from "../../../core/errors";
import type { ConfigMap } from "../../../kubernetes/objects";
import { principalId } from "../grants";
import { LEDGER_ANNOTATION, type Ledger, readLedger, writeLedger } from "./ledger";
import { refuseOverfull } from "./limits";

export const KEYS: readonly ListKey[] = ["mapRoles", "mapUsers", "mapAccounts"];

export interface Match {
  readonly index: number;
  readonly entry: Entry;
}

const ABSENT: ConfigMap = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "aws-auth", namespace: "kube-system" },
};

/** One version of aws-auth. Each part is parsed at most once, however many mappings look at it. */
export class Snapshot {
  private readonly indexes = new Map<ListKey, Map<string, Match[]>>();

  constructor(
    readonly configMap: ConfigMap = ABSENT,
    private readonly lists: Map<ListKey, EntryList | UserError> = new Map(),
    private parsedLedger?: Ledger,
  ) {}

  get ledger(): Ledger {
    this.parsedLedger ??= readLedger(this.configMap.metadata.annotations?.[LEDGER_ANNOTATION]);
    return this.parsedLedger;
  }

  /** The key's entries, or why the authenticator cannot read them. */
  read(key: ListKey): EntryList | UserError {
    const list = this.lists.get(key) ?? readOrExplain(key, this.configMap.data?.[key] ?? "");
    this.lists.set(key, list);
    return list;
  }

  /** A principal's entries, in order. The last is the one that counts. */
  matches(key: ListKey, id: string): readonly Match[] {
    let index = this.indexes.get(key);
    if (!index) {
      const all = this.entries(key).map((entry, at) => ({ index: at, entry }));
      index = Map.groupBy(all, ({ entry }) => principalId(key, entry.principal));
      this.indexes.set(key, index);
    }
    return index.get(id) ?? [];
  }

  /** What the authenticator sees, which is nothing in a key that it cannot read. */
  entries(key: ListKey): readonly Entry[] {
    const list = this.read(key);
    return list instanceof UserError ? [] : list.entries;
  }

  /** The next version. `null` removes a key. */
  with(edited: ReadonlyMap<ListKey, EntryList | null>, ledger: Ledger): Snapshot {
    const data = { ...this.configMap.data };
    const lists = new Map(this.lists);
    for (const [key, list] of edited) {
      if (list) data[key] = list.text;
      else delete data[key];
      lists.set(key, list ?? readList(key, ""));
    }
    const { [LEDGER_ANNOTATION]: _, ...others } = this.configMap.metadata.annotations ?? {};
    const annotation = writeLedger(ledger);
    const annotations = annotation === undefined ? others : { ...others, [LEDGER_ANNOTATION]: annotation };
    const configMap = { ...this.configMap, metadata: { ...this.configMap.metadata, annotations }, data };
    refuseOverfull(configMap);
    return new Snapshot(configMap, lists, ledger);
  }

  /** The map as the server now has it, keeping whatever has been parsed and has not changed. */
  refreshed(configMap: ConfigMap | undefined): Snapshot {
    if (configMap?.metadata.resourceVersion === undefined) return new Snapshot();
    const same = [...this.lists].filter(([key]) => configMap.data?.[key] === this.configMap.data?.[key]);
    return new Snapshot(configMap, new Map(same));
  }
}

function readOrExplain(key: ListKey, text: string): EntryList | UserError {
  try {
    return readList(key, text);
  } catch (error) {
    if (error instanceof UserError) return error;
    throw error;
  }
}

import type { Environment } from "./environment";
import { Child } from "./processes";

/** moto on loopback: someone else's reading of EC2, as a check on the stand-in's. */
export async function startMoto(env: Environment): Promise<{ url: string; stop(): Promise<void> }> {
  const child = new Child("moto_server", ["--host", "127.0.0.1", "--port", "0"], {
    // Its stock images come with over a thousand snapshots, and take seconds to load.
    env: { ...env, MOTO_EC2_LOAD_DEFAULT_AMIS: "false", PYTHONUNBUFFERED: "1" },
  });
  try {
    const [, url] = await child.waitForOutput(/Running on (http:\/\/127\.0\.0\.1:\d+)\s/);
    return { url: url!, stop: () => child.stop() };
  } catch (error) {
    await child.stop();
    throw error;
  }
}

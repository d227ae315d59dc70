// Serves the Worker on workerd, on loopback, with a local D1 and R2.
// Usage: node worker.mjs STATE_DIR --port PORT, in the folder that holds its registry/ and miniflare.
import { createRequire } from "node:module";
import { join } from "node:path";

const { Miniflare } = createRequire(join(process.cwd(), "package.json"))("miniflare");
const [state, , port] = process.argv.slice(2);

const worker = new Miniflare({
  modules: true,
  modulesRules: [{ type: "ESModule", include: ["**/*.js"] }],
  scriptPath: "registry/src/worker.js",
  compatibilityDate: "2026-01-01",
  cf: false, // or it would ask Cloudflare for a sample request
  host: "127.0.0.1",
  port: Number(port),
  d1Databases: ["DB"],
  d1Persist: join(state, "d1"),
  r2Buckets: ["BUNDLES"],
  r2Persist: join(state, "r2"),
});
process.on("SIGTERM", () => worker.dispose().then(() => process.exit()));
await worker.ready;

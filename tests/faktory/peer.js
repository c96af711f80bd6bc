// Pushes jobs with faktory-worker, prints what the server said, then works until TERM.
import { appendFileSync } from "node:fs";
import faktory from "faktory-worker";

const client = await faktory.connect();
const added = await client.job("add", 1, 2).push();
const broken = await client.push({ jobtype: "explode", retry: 0 });
const rejected = await client.pushBulk([
  client.job("add", 3, 4),
  { jid: "short", jobtype: "add" },
]);
const { faktory: totals } = await client.info();
await client.close();
console.log(JSON.stringify({ added, broken, rejected: Object.keys(rejected), totals }));

const record = (name, line) => appendFileSync(`${process.env.OUT}/${name}`, `${line}\n`);
faktory.register("add", (a, b) => record("sums", a + b));
faktory.register("Greet", (greeting, name) => record("greetings", `${greeting}, ${name}`));
faktory.register("explode", () => {
  throw Object.assign(new Error("no fuel"), { code: "EFUEL" });
});
await faktory.work({ concurrency: 2 });

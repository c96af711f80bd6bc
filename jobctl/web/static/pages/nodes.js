import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { badge, card, empty, heading, jobLink, table, when } from "../lib/widgets.js";

const FIELDS = [
  ["Node", (node) => h("bdi.name", {}, node.name)],
  ["State", (node) => (node.up ? badge("succeeded", "up") : badge("failed", "down"))],
  ["Last heartbeat", (node) => when(node.last_heartbeat), "wide"],
  ["Jobs", (node) => number(node.jobs.length), "numeric"],
  ["Running", (node) => number(node.running), "numeric"],
];
const DIFFERENCES = [
  ["Job", (each) => jobLink(each.job)],
  ["Nodes", (each) => each.nodes.join(", ")],
  ["Keys that differ", (each) => h("code", {}, each.keys.join(", "))],
];

export default () => ({
  title: "Nodes",
  async render() {
    const nodes = await get("api/nodes");
    const differing = new Map(nodes.flatMap((node) => node.disagreements).map((each) => [each.job, each]));
    return [
      heading("Nodes", `${number(nodes.filter((node) => node.up).length)} of ${counted(nodes.length, "node")} up`),
      h("section.card.flush", {},
        nodes.length ? table(FIELDS, nodes, (node) => node.name) : empty("No daemon has used this state yet.")),
      differing.size > 0 && card("Jobs that nodes define differently", number(differing.size),
        table(DIFFERENCES, [...differing.values()].slice(0, 100), (each) => each.job)),
    ];
  },
});
